"""One column's way through a mechanism: cells to levels, levels to outputs, outputs to values."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.ldp import channels
from kedro_privacy.ldp.channels import Channel
from kedro_privacy.ldp.secure_random import SecureRandom
from kedro_privacy.tables import reading
from kedro_privacy.tables.domains import Categorical, Date, Domain, Numeric
from kedro_privacy.tables.reading import Reading


@dataclass(frozen=True)
class CategoryNoise:
    """Randomised response. Outputs are the categories' codes, and one more for missing."""

    domain: Categorical
    channel: Channel

    @property
    def gap(self) -> int:
        """The output that stands for missing."""
        return len(self.domain.categories)

    def read(self, column: pd.Series) -> Reading:
        return reading.codes(column, self.domain)

    def sample(self, values: np.ndarray, generator: SecureRandom) -> np.ndarray:
        return self.channel.sample(values, generator)

    def values(self, outputs: np.ndarray, gaps: bool) -> Any:
        """Its type follows from the schema alone, never from the data."""
        categories = self.domain.categories
        if gaps or self.domain.missing or isinstance(categories[0], str):
            codes = np.array([*range(self.gap), -1], np.min_scalar_type(-self.gap - 1))[outputs]
            return pd.Categorical.from_codes(codes, list(categories))
        return np.array(categories)[outputs]


@dataclass(frozen=True)
class NumberNoise:
    """Outputs are places on a grid, and one more for missing."""

    domain: Numeric | Date
    channel: Channel
    clip: bool = False
    flag: Channel | None = None
    """Randomised response on being missing, for a channel that has no level for it."""

    @property
    def gap(self) -> int:
        return self.channel.ordered

    def read(self, column: pd.Series) -> Reading:
        return reading.positions(column, self.domain)

    def sample(self, values: np.ndarray, generator: SecureRandom) -> np.ndarray:
        if not self.domain.missing:
            return self.channel.sample(self._rounded(values, generator), generator)
        absent = np.isnan(values)
        levels = self._rounded(np.where(absent, 0.5, values), generator)
        if self.flag is None:
            levels[absent] = self.gap
            return np.minimum(self.channel.sample(levels, generator), self.gap)
        flagged = self.flag.sample(absent.astype(np.int64), generator) == 1
        return np.where(flagged, self.gap, self.channel.sample(levels, generator))

    def _rounded(self, positions: np.ndarray, generator: SecureRandom) -> np.ndarray:
        """Up or down at random, which is unbiased. Privacy holds whichever level results."""
        scaled = positions * ((self.channel.levels - 1) * 2.0**32)
        levels = scaled.astype(np.int64)
        levels += generator.words(len(positions), 32)
        levels >>= 32
        return levels

    @cached_property
    def grid(self) -> np.ndarray:
        """Each output's value as a float."""
        low, high = self.domain.span
        values = low + self.channel.positions * (high - low)
        return np.append(np.clip(values, low, high) if self.clip else values, np.nan)

    def values(self, outputs: np.ndarray, gaps: bool) -> Any:
        if isinstance(self.domain, Numeric):
            return self.grid[outputs]
        seconds = self.grid[:-1].round().astype(np.int64).astype("datetime64[s]")
        return np.append(seconds, np.datetime64("NaT", "s"))[outputs]


ColumnNoise = CategoryNoise | NumberNoise


def noise_for(
    domain: Domain,
    epsilon: Fraction,
    mechanism: str = "piecewise",
    delta: float = 0.0,
    clip: bool = False,
) -> ColumnNoise:
    if isinstance(domain, Categorical):
        levels = len(domain.categories) + domain.missing
        return CategoryNoise(domain, channels.window(levels, 1, epsilon))
    if mechanism == "piecewise":
        return NumberNoise(domain, channels.piecewise(epsilon, domain.missing), clip)
    epsilon /= 2 if domain.missing else 1
    flag = channels.window(2, 1, epsilon) if domain.missing else None
    if mechanism == "laplace":
        return NumberNoise(domain, channels.laplace(epsilon), clip, flag)
    return NumberNoise(domain, channels.gaussian(epsilon, delta), clip, flag)
