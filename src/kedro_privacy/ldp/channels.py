"""The mechanisms. Each turns one of a few levels into one of a few outputs, by integer weights.

Every output has the weight `floor`, whatever the level. On top of that, `kernel` adds weight to
the outputs from the level onwards. So all levels have the same possible outputs, and the ratio of
any two probabilities is a ratio of integers, with no rounding in it.
"""

import math
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.ldp._diffprivlib import gaussian_sigma
from kedro_privacy.ldp.secure_random import SecureRandom

# Under this the output says next to nothing, so the epsilon is taken for a mistake.
MIN_EPSILON = 1e-6
# Laplace and Gaussian kernels grow as 1 / epsilon, and each of their weights is held in memory.
MIN_EPSILON_WITH_TAILS = 1e-3
# Integer weights cut the Gaussian's tails off, and what is cut must stay well under delta.
MIN_DELTA = 1e-12
_MAX_RATIO_EXPONENT = 28
"""At e**28 a wrong answer is rarer than one in a million million. More epsilon goes unspent."""
# The sum of a channel's weights must fit in an int64, with room to spare.
_MAX_TOTAL = 2**62
# Grid steps in one scale of the noise. More make the rounding smaller, and the kernel longer.
_STEPS_PER_SCALE = 16
# The finest grid for a number. It bounds the tables that sampling and estimating hold.
_MAX_LEVELS = 2**14


@dataclass(frozen=True, eq=False)
class Channel:
    """One discrete mechanism: the integer weight of each output, given each input level."""

    levels: int
    floor: int
    kernel: np.ndarray
    """Symmetric, so that the mean output is linear in the level."""
    spare: bool = False
    """Whether there is one more level, far from the rest, with outputs of its own."""

    @property
    def ordered(self) -> int:
        """How many outputs stand for a position. Any others stand for the spare level."""
        return self.levels + len(self.kernel) - 1

    @property
    def outputs(self) -> int:
        return self.ordered + len(self.kernel) * self.spare

    @cached_property
    def mass(self) -> int:
        return int(self.kernel.sum())

    @property
    def total(self) -> int:
        return self.floor * self.outputs + self.mass

    def sample(self, levels: np.ndarray, generator: SecureRandom) -> np.ndarray:
        return self.output(levels, generator.below(self.total, len(levels)))

    def output(self, levels: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """What each level gives for a draw from 0 to `total` - 1. The spare level is `ordered`."""
        if self._is_flat:
            step = draws // int(self.kernel[0])
        else:
            step = np.searchsorted(self._ends, draws, "right")
        anywhere = (draws - self.mass) // self.floor
        step += levels
        # The same as np.where, which is several times slower on a condition that it cannot guess.
        step -= anywhere
        step *= draws < self.mass
        step += anywhere
        return step

    def weights(self, level: int) -> np.ndarray:
        weights = np.full(self.outputs, self.floor)
        weights[level : level + len(self.kernel)] += self.kernel
        return weights

    @cached_property
    def positions(self) -> np.ndarray:
        """For each ordered output, the unbiased estimate of the level's position from 0 to 1."""
        signal = self.mass / (self.floor * self.ordered + self.mass)
        centred = np.arange(self.ordered) - (self.ordered - 1) / 2
        return 0.5 + centred / signal / max(self.levels - 1, 1)

    @cached_property
    def _is_flat(self) -> bool:
        return bool((self.kernel == self.kernel[0]).all())

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.cumsum(self.kernel)


def most_ratio(epsilon: Fraction) -> Fraction:
    """A fraction just under e**epsilon."""
    context = Context(prec=50)
    capped = min(epsilon, Fraction(_MAX_RATIO_EXPONENT))
    exponent = context.divide(Decimal(capped.numerator), Decimal(capped.denominator))
    return Fraction(context.exp(exponent)) * (1 - Fraction(1, 10**40))


@lru_cache(maxsize=1024)
def window(levels: int, width: int, epsilon: Fraction, spare: bool = False) -> Channel:
    """A flat kernel. With a width of 1 it is k-ary randomised response."""
    _require(epsilon, MIN_EPSILON)
    ratio, outputs = most_ratio(epsilon), levels + width - 1 + width * spare
    floor = min(math.floor(_MAX_TOTAL / (outputs + width * ratio)), 2**40)
    return Channel(levels, floor, np.full(width, math.floor(floor * ratio) - floor), spare)


@lru_cache(maxsize=1024)
def piecewise(epsilon: Fraction, spare: bool = False) -> Channel:
    """The window with the least mean squared error for a position that is uniform on [0, 1]."""
    _require(epsilon, MIN_EPSILON)
    levels = np.unique(np.geomspace(2, _MAX_LEVELS, 400).round())[:, None]
    width = np.arange(1.0, 33.0)[None, :]
    outputs, excess = levels + width - 1, float(most_ratio(epsilon) - 1) * width
    signal, spread = excess / (excess + outputs), (levels - 1) ** 2 / 12
    square = signal * (spread + 1 / 6 + (width**2 - 1) / 12) + (1 - signal) * (outputs**2 - 1) / 12
    error = (square / signal**2 - spread) / (levels - 1) ** 2
    # Of nearly equal choices, the one with the fewest outputs.
    cost = np.where(error <= 1.005 * error.min(), outputs * (1 + error / error.max()), np.inf)
    row, column = np.unravel_index(cost.argmin(), cost.shape)
    return window(int(levels[row, 0]), int(width[0, column]), epsilon, spare)


@lru_cache(maxsize=64)
def laplace(epsilon: Fraction) -> Channel:
    """Weights fall by one ratio a step, down to the floor: 19 scales out, at 2**-28 of the peak."""
    _require(epsilon, MIN_EPSILON_WITH_TAILS)
    steps = min(math.ceil(_STEPS_PER_SCALE * epsilon), _MAX_LEVELS)
    ratio, floor = most_ratio(min(epsilon / steps, Fraction(1))), 2**20
    rising = [floor]
    while rising[-1] < floor * 2**28:
        rising.append(rising[-1] * ratio.numerator // ratio.denominator)
    return Channel(steps + 1, floor, np.array([*rising[1:], *rising[-2:0:-1]]) - floor)


@lru_cache(maxsize=64)
def gaussian(epsilon: Fraction, delta: float) -> Channel:
    """diffprivlib's sigma, widened until the integer weights themselves meet delta."""
    _require(epsilon, MIN_EPSILON_WITH_TAILS)
    if delta < MIN_DELTA:
        raise ConfigError(f"That leaves a column a delta under {MIN_DELTA:g}. Raise delta.")
    # Past this, the calibration loses its precision.
    epsilon = min(epsilon, Fraction(20))
    sigma = gaussian_sigma(float(epsilon), delta)
    steps = math.ceil(_STEPS_PER_SCALE / sigma)
    while True:
        scale = sigma * steps
        offsets = np.arange(-math.ceil(9 * scale), math.ceil(9 * scale) + 1)
        kernel = (2**58 / scale * np.exp(-((offsets / scale) ** 2) / 2)).astype(np.int64)
        channel = Channel(steps + 1, 1, kernel[kernel > 0])
        if exact_delta(channel, epsilon) <= delta:
            return channel
        sigma *= 1.002


def two_sided_geometric(epsilon: Fraction, count: int, generator: SecureRandom) -> np.ndarray:
    """Noise for counts: each integer is at most e**epsilon times likelier than its neighbour."""
    going_on = math.ceil(_MAX_TOTAL / most_ratio(epsilon))
    lengths, running = np.zeros(2 * count, np.int64), np.arange(2 * count)
    while len(running := running[generator.below(_MAX_TOTAL, len(running)) < going_on]):
        lengths[running] += 1
    return lengths[:count] - lengths[count:]


def exact_delta(channel: Channel, epsilon: Fraction) -> Fraction:
    """The most probability by which one level can exceed e**epsilon times another's."""
    scale = 2**80
    ratio, first = math.floor(most_ratio(epsilon) * scale), channel.weights(0).astype(object)
    # Only the distance between two levels matters, and by symmetry not its direction.
    excesses = (
        np.maximum(first * scale - channel.weights(level).astype(object) * ratio, 0).sum()
        for level in range(1, channel.levels)
    )
    return Fraction(max(excesses), channel.total * scale)


def _require(epsilon: Fraction, least: float) -> None:
    if epsilon < least * (1 - 1e-9):
        raise ConfigError(
            f"That leaves a column an epsilon of {float(epsilon):.2g}, under the limit of "
            f'{least:g}. Raise epsilon, drop columns, or use split="sample".'
        )
