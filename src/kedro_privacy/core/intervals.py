"""Intervals for shares, and for any statistic of rows that come in clusters."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg import hadamard

from kedro_privacy.core.results import Interval

# Every interval is the conventional 95% one.
ALPHA = 0.05
_GROUPS = 32
"""Clusters are dealt into this many groups, which gives an interval 31 degrees of freedom."""
_SIGNS = hadamard(_GROUPS)[1:] * (-1) ** np.arange(1, _GROUPS)[:, None]
"""A row a half. Any two groups meet in equally many, and each group is in about half of them."""
_SKEW_FACTOR = 3.0
"""A sample shows too little of a long tail's skew, most of all where its interval would miss. In
simulation with log-normal features of 1.0 to 1.5 sigmas, 1 covers 84 to 91%, and 3 covers 94% or
more. With normal features it widens an interval by a tenth."""


def wilson(share: float, rows: float, freedom: float = math.inf) -> Interval:
    """Wilson's score interval, which keeps its width at a share of 0 or 1."""
    z = stats.t.ppf(1 - ALPHA / 2, freedom)
    centre = (share + z**2 / (2 * rows)) / (1 + z**2 / rows)
    half = z * math.sqrt(share * (1 - share) / rows + z**2 / (4 * rows**2)) / (1 + z**2 / rows)
    low, high = max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))
    return Interval(estimate=share, low=low, high=high)


def clustered_share(hits: np.ndarray, clusters: np.ndarray) -> Interval:
    """The share of hits, at the sample size that their clustering leaves (Korn and Graubard)."""
    share, rows = float(hits.mean()), len(hits)
    codes = np.unique(clusters, return_inverse=True)[1]
    count = int(codes.max()) + 1
    if count < 2:
        return Interval(estimate=share, low=0.0, high=1.0)
    residuals = np.bincount(codes, weights=hits - share)
    variance = count / (count - 1) * float(residuals @ residuals) / rows**2
    if share in (0.0, 1.0):
        # Nothing shows how alike a cluster's rows are, so each cluster counts once.
        return wilson(share, count)
    effective = min(rows, share * (1 - share) / variance) if variance else rows
    return wilson(share, effective, count - 1)


@lru_cache(maxsize=256)
def z_for(alpha: float) -> float:
    return float(stats.norm.isf(alpha / 2))


def mean_of(
    rows: float, total: Any, squares: Any, least: Any, most: Any, alpha: float = ALPHA
) -> tuple[Any, Any, Any]:
    """The mean of values between two ends, and its interval, from their sum and sum of squares.

    z²/2 imagined rows at each end keep it wide where an end is rare (Agresti and Coull).
    """
    z = z_for(alpha)
    count = rows + z**2
    centre = (total + z**2 / 2 * (least + most)) / count
    spread = (squares + z**2 / 2 * (least**2 + most**2)) / count - centre**2
    half = z * np.sqrt(np.maximum(spread, 0) / count)
    estimate = total / rows if rows else total * math.nan
    return estimate, np.fmin(centre - half, estimate), np.fmax(centre + half, estimate)


def ratio_of(
    counts: np.ndarray,
    top: np.ndarray,
    bottom: np.ndarray,
    alpha: float = ALPHA,
    noise: float = 0.0,
) -> Interval:
    """A ratio of two means that lies from 0 to 1, by Fieller's method.

    `counts` rows have each pair of values. The interval holds every r for which the mean of
    `top - r * bottom` may be 0, so it stays right where the bottom is nearly 0. Without a
    positive bottom the estimate is NaN. `noise` is the variance that was added to each count.
    """
    rows, below = counts.sum(), float(counts @ bottom)
    estimate = float(np.clip(counts @ top / below, 0, 1)) if below > 1e-9 else math.nan
    if rows <= 0:
        return Interval(estimate=estimate, low=0.0, high=1.0)
    z = z_for(alpha)
    padded = counts.astype(float)
    # z²/2 imagined rows of the kind that raises the ratio most, and of that which lowers it most.
    for end in (np.argmax, np.argmin):
        padded[end(top - bottom / 2)] += z**2 / 2
    kept, pair = np.maximum(padded, 0), np.array([top, bottom])
    mean, usual = pair @ padded, pair @ kept
    spread = (pair * (kept + noise)) @ pair.T - np.outer(usual, usual) / kept.sum()
    (c, half_b), (_, a) = np.outer(mean, mean) - z**2 * spread
    if a <= 0 or mean[1] <= 0:
        return Interval(estimate=estimate, low=0.0, high=1.0)
    root = math.sqrt(max(half_b**2 - a * c, 0))
    low, high = np.clip([(half_b - root) / a, (half_b + root) / a], 0, 1)
    return Interval(estimate=estimate, low=np.fmin(low, estimate), high=np.fmax(high, estimate))


@dataclass(frozen=True)
class HalfSamples:
    """Balanced halves of the clusters, as in surveys' balanced repeated replication.

    A statistic varies over halves about as it would over fresh samples. Unlike a bootstrap,
    no row is repeated, so any scorer can be used; unlike a jackknife, medians work.
    """

    groups: np.ndarray
    """Each row's group. The rows of a cluster share one."""
    members: np.ndarray
    """For each half, which groups it holds."""
    clusters: int

    @classmethod
    def draw(cls, clusters: np.ndarray, seed: int) -> "HalfSamples":
        codes = np.unique(clusters, return_inverse=True)[1]
        count = int(codes.max()) + 1
        rng = np.random.default_rng(seed)
        if count < _GROUPS:
            return cls(
                codes, np.array([rng.permutation(count) < count // 2 for _ in _SIGNS]), count
            )
        return cls((rng.permutation(count) % _GROUPS)[codes], _SIGNS > 0, count)

    def take(self, rows: np.ndarray) -> "HalfSamples":
        """The same halves of some of the rows, so that statistics of several parts can be added."""
        return replace(self, groups=self.groups[rows])

    @property
    def halves(self) -> list[np.ndarray]:
        return [np.flatnonzero(half[self.groups]) for half in self.members]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """The sum over all rows, then over each half."""
        sums = np.bincount(self.groups, values, self.members.shape[1])
        return np.concatenate([[sums.sum()], self.members @ sums])

    def replicate(self, statistic: Callable[[np.ndarray], float]) -> np.ndarray:
        """The statistic on all rows, then on each half: NaN where a half cannot give it."""
        values = [statistic(np.arange(len(self.groups)))]
        for half in self.halves:
            try:
                values.append(statistic(half))
            except ValueError:
                values.append(math.nan)
        return np.array(values, dtype=float)

    def interval(
        self, values: np.ndarray, unseen: float = 0.0, alpha: float = ALPHA, long_tail: bool = True
    ) -> Interval:
        return half_sample_interval(values, self.clusters, unseen, alpha, long_tail)


def half_sample_interval(
    values: np.ndarray,
    clusters: int,
    unseen: float = 0.0,
    alpha: float = ALPHA,
    long_tail: bool = True,
) -> Interval:
    """The interval for what `HalfSamples` gave, or for any function of such arrays.

    `unseen` is how far the truth may lie off although every half agrees. `long_tail` allows for
    a few rows that weigh far more than the rest, which none can in an accuracy or an AUC.
    """
    estimate, deviations = float(values[0]), values[1:] - values[0]
    known = np.isfinite(deviations)
    if clusters < 2 or known.sum() < 0.9 * len(_SIGNS):
        return Interval(estimate=estimate, low=-math.inf, high=math.inf)
    error = math.sqrt(np.mean(deviations[known] ** 2))
    freedom = _GROUPS - 1 if clusters >= _GROUPS else 1 / (1 / (clusters - 1) + 1 / known.sum())
    below = above = t = _t_for(alpha, freedom)
    if clusters >= _GROUPS and error > 0 and long_tail:
        # Each group's part in the estimate, which balanced halves give away.
        parts = np.where(known, deviations, 0) @ _SIGNS / _GROUPS
        skew = float(np.sum(parts**3) / max(np.sum(parts**2), 1e-300) ** 1.5)
        below, above = _longer_tail(t, -skew), _longer_tail(t, skew)
    return Interval(
        estimate=estimate,
        low=estimate - math.hypot(below * error, unseen),
        high=estimate + math.hypot(above * error, unseen),
    )


def _longer_tail(t: float, skew: float) -> float:
    """How many standard errors an interval must reach on the side towards which data is skewed.

    Where a few rows carry an estimate, a sample that lacks them is both low and falsely precise.
    This inverts Hall's transformation (1992). The other side is left as it is.
    """
    a = _SKEW_FACTOR * skew / 6
    if a < 1e-6:
        return t
    return max(t, float(1 - np.cbrt(1 - 6 * a * (t + a))) / (2 * a))


@lru_cache(maxsize=256)
def _t_for(alpha: float, freedom: float) -> float:
    return float(stats.t.ppf(1 - alpha / 2, freedom))
