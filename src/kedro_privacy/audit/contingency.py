"""Counts with their noise: adding it, and reading rates back through it."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from kedro_privacy.audit.release import AuditRelease, Layout
from kedro_privacy.core.intervals import ratio_of, z_for
from kedro_privacy.core.results import Interval
from kedro_privacy.ldp import channels
from kedro_privacy.ldp.secure_random import SecureRandom


def noised_counts(
    cells: np.ndarray, size: int, epsilon: float, trust: str, generator: SecureRandom
) -> np.ndarray:
    if trust == "local":
        channel = channels.window(size, 1, Fraction(epsilon))
        return np.bincount(channel.sample(cells, generator), minlength=size)
    # Changing one row moves two counts.
    noise = channels.two_sided_geometric(Fraction(epsilon) / 2, size, generator)
    return np.bincount(cells, minlength=size) + noise


@dataclass(frozen=True)
class NoisyContingencyTable:
    """Counts by group, label and prediction, and the rates that can be read through their noise."""

    layout: Layout
    counts: np.ndarray
    """By group, label and prediction, as released."""
    rows: float
    epsilon: float | None
    trust: str = "local"
    clustering: float = 1.0

    @classmethod
    def of(cls, release: AuditRelease) -> "NoisyContingencyTable":
        guarantee = release.guarantee
        epsilon, trust = (guarantee.epsilon, guarantee.trust) if guarantee else (None, "local")
        counts = np.reshape(release.counts, release.layout.shape)
        return cls(release.layout, counts, release.rows, epsilon, trust, release.clustering)

    @property
    def estimated(self) -> np.ndarray:
        """The true counts, without bias."""
        gain, offset = self._inverse
        return gain * self.counts - offset * self.rows

    def expected(self, rows: float, epsilon: float | None) -> "NoisyContingencyTable":
        """What so many rows like these would give on average, at this epsilon."""
        shares = np.maximum(self.estimated, 0) + 1e-300
        other = replace(self, rows=rows, epsilon=epsilon)
        gain, offset = other._inverse
        return replace(other, counts=(shares / shares.sum() + offset) * rows / gain)

    def rate(
        self, groups: np.ndarray, top: np.ndarray, bottom: np.ndarray, alpha: float
    ) -> Interval:
        """Within `groups`, `top`'s sum over `bottom`'s. Both weigh label by prediction."""
        inside, (gain, offset) = self.counts[groups].sum(axis=0).ravel(), self._inverse
        counts = np.append(inside, max(self.rows - inside.sum(), 0)) / self.clustering
        top, bottom = (
            gain * np.append(each, 0) - offset * len(groups) * each.sum() for each in (top, bottom)
        )
        noise = 0.0
        if self.epsilon is not None and self.trust == "central":
            fall = math.exp(-min(self.epsilon / 2, 28))
            # Laplace tails are heavier than normal ones.
            heavier = max(math.log(alpha) ** 2 / 2 / z_for(alpha) ** 2, 1)
            noise = heavier * len(groups) * 2 * fall / (1 - fall) ** 2 / self.clustering**2
        found = ratio_of(counts, top, bottom, alpha, noise)
        if self.epsilon is None and math.isnan(found.estimate):
            return Interval(estimate=math.nan, low=0.0, high=1.0)
        return found

    @property
    def _inverse(self) -> tuple[float, float]:
        if self.epsilon is None or self.trust == "central":
            return 1.0, 0.0
        channel = channels.window(self.layout.cells, 1, Fraction(self.epsilon))
        return channel.total / channel.mass, channel.floor / channel.mass
