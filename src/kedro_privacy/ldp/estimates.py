"""Estimates back from a noised table. They read only what was released, so they spend nothing."""

import math
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import ConfigError, DataError
from kedro_privacy.core.intervals import mean_of, ratio_of
from kedro_privacy.ldp.columns import CategoryNoise, ColumnNoise, NumberNoise
from kedro_privacy.ldp.recipe import TableMechanism
from kedro_privacy.tables import reading
from kedro_privacy.tables.domains import Date

# Combinations of values to estimate. Each column multiplies them, and the noise in each.
MAX_CELLS = 10_000
# Points on which a number's distribution is estimated. More give finer and noisier shares.
_MAX_POINTS = 8
# Bounds the memory of the matrix that is inverted: 160 MB of float64.
_MAX_ENTRIES = 20_000_000
_ENDS = ["estimate", "low", "high"]


class Inverse(NamedTuple):
    """For each output, a weight for each value, whose mean is that value's true share."""

    weights: np.ndarray
    values: list[Any]


def means(recipe: TableMechanism, table: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for label, noise in recipe.noises.items():
        if isinstance(noise, NumberNoise):
            counts = np.bincount(
                _outputs(noise, table[label], recipe.sampled), minlength=noise.gap + 1
            )
            ends = _mean(noise, counts, _sent(recipe))
            rows[label] = _shown(noise, np.array(ends))
    return pd.DataFrame({label: pd.Series(row, _ENDS) for label, row in rows.items()}, _ENDS).T


def frequencies(
    recipe: TableMechanism, table: pd.DataFrame, labels: Sequence[Hashable]
) -> pd.DataFrame:
    if not labels or any(label not in recipe.noises for label in labels):
        raise ConfigError("Name one or more of the noised columns.")
    if recipe.sampled and len(labels) > 1:
        raise ConfigError('With split="sample" no row reports two columns, so ask for one.')
    noises = [recipe.noises[label] for label in labels]
    if math.prod(min(_points(noise), MAX_CELLS + 1) for noise in noises) > MAX_CELLS:
        raise ConfigError(f"That is over {MAX_CELLS:,} combinations. Name fewer columns.")
    outputs = np.column_stack(
        [_outputs(recipe.noises[label], table[label], recipe.sampled) for label in labels]
    )
    if recipe.sampled and not noises[0].domain.missing:
        outputs = outputs[outputs[:, 0] != noises[0].gap]
    inverses = [inverse(noise, _sent(recipe)) for noise in noises]
    index = pd.MultiIndex.from_product([each.values for each in inverses], names=labels)
    shares = pd.DataFrame(joint_shares(inverses, outputs), index, _ENDS)
    return shares.set_axis(index.get_level_values(0)) if len(labels) == 1 else shares


def joint_shares(inverses: Sequence[Inverse], outputs: np.ndarray) -> np.ndarray:
    """Columns are noised independently, so a row's weight is the product of its columns'."""
    seen = pd.DataFrame(outputs).value_counts()
    kinds, counts = seen.index.to_frame().to_numpy(), seen.to_numpy()
    cells = math.prod(len(each.values) for each in inverses)
    sums, squares, step = np.zeros(cells), np.zeros(cells), max(_MAX_ENTRIES // 10 // cells, 1)
    for start in range(0, len(kinds), step):
        part, count = kinds[start : start + step], counts[start : start + step]
        weights = reduce(_outer, (each.weights[part[:, j]] for j, each in enumerate(inverses)))
        sums += count @ weights
        squares += count @ weights**2
    ends = np.ones((1, 1))
    for each in inverses:
        extremes = np.array([each.weights.min(axis=0), each.weights.max(axis=0)])
        corners = np.kron(ends, extremes)
        ends = np.array([corners.min(axis=0), corners.max(axis=0)])
    estimate, low, high = mean_of(len(outputs), sums, squares, *ends)
    return np.column_stack([estimate, low.clip(0, 1), high.clip(0, 1)])


def inverse(noise: ColumnNoise, sent: float = 1.0) -> Inverse:
    """`sent` is the share of rows that report this column."""
    channel, missing = noise.channel, noise.domain.missing
    if (noise.gap + 1) * channel.levels > _MAX_ENTRIES:
        raise ConfigError("That column has too many values to invert. Use buckets, or its mean.")
    if isinstance(noise, CategoryNoise):
        values = list(noise.domain.categories)
        # Where missing is a value, it cannot be told from not being sent.
        own = np.eye(noise.gap + 1, noise.gap) / (sent if missing else 1)
        weights = (own * channel.total - channel.floor) / channel.mass
        if missing:
            weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
    else:
        # The points are levels, so the mechanism's own rounding moves no share between them.
        levels = np.linspace(0, 1, channel.levels)
        points = levels[
            np.linspace(0, len(levels) - 1, _points(noise) - missing).round().astype(int)
        ]
        values = list(_shown(noise, points))
        near = np.column_stack([np.interp(levels, points, row) for row in np.eye(len(points))])
        matrix = chances(noise, sent)
        wanted = np.pad(near, ((0, int(missing)), (0, int(missing))))
        wanted[channel.levels :, len(points) :] = 1
        # Of all unbiased weights, those with the least variance where every level is as common.
        scale = np.sqrt(np.maximum(matrix.mean(axis=0), 1e-12))
        weights = np.linalg.lstsq(matrix / scale, wanted, rcond=1e-7)[0] / scale[:, None]
        if np.abs(matrix @ weights - wanted).max() > 1e-3:
            raise ConfigError(
                "Gaussian noise smooths a number's distribution beyond recovery. Ask for its mean, "
                "or use the default mechanism."
            )
    return Inverse(weights, [*values, np.nan] if missing else values)


def _points(noise: ColumnNoise) -> int:
    if isinstance(noise, CategoryNoise):
        return noise.channel.levels
    return min(noise.channel.levels, _MAX_POINTS) + noise.domain.missing


def chances(noise: NumberNoise, sent: float) -> np.ndarray:
    """For each level, and then for missing, the probability of each output."""
    channel = noise.channel
    rows = np.array([channel.weights(level) for level in range(channel.levels)], float)
    rows = rows[:, : noise.gap] / rows[:, : noise.gap].sum(axis=1, keepdims=True)
    if not noise.domain.missing:
        return np.pad(rows, ((0, 0), (0, 1)))
    middle = rows[(channel.levels - 1) // 2] + rows[channel.levels // 2]
    absent = np.ones(noise.gap) if noise.flag is None else middle
    present, despite = _shown_when(noise, sent)
    shown = np.vstack([rows * present, absent / absent.sum() * despite])
    return np.column_stack([shown, 1 - shown.sum(axis=1)])


def _shown_when(noise: NumberNoise, sent: float) -> tuple[float, float]:
    """The chance that the output is a number: for a present value, and for a missing one."""
    channel, count = (noise.channel, noise.gap) if noise.flag is None else (noise.flag, 1)
    present, despite = (
        channel.weights(level)[:count].sum() / channel.total for level in (0, count)
    )
    return sent * present, sent * despite


def _mean(noise: NumberNoise, counts: np.ndarray, sent: float) -> tuple[float, float, float]:
    positions = noise.channel.positions
    if not noise.domain.missing:
        counts = counts[:-1]
        sums = counts @ positions, counts @ positions**2
        estimate, low, high = mean_of(counts.sum(), *sums, positions[0], positions[-1])
        return float(estimate), float(np.clip(low, 0, 1)), float(np.clip(high, 0, 1))
    # Missing values that come out as numbers are centred, so they add nothing to this sum.
    present, despite = _shown_when(noise, sent)
    share = (np.append(np.ones(noise.gap), 0) - despite) / (present - despite)
    found = ratio_of(counts, np.append(positions - 0.5, 0) / present + share / 2, share)
    return found.estimate, found.low, found.high


def _outputs(noise: ColumnNoise, column: pd.Series, sampled: bool) -> np.ndarray:
    """Which output each cell is. Other settings than those that noised it rarely fit."""
    if isinstance(noise, CategoryNoise):
        found = reading.codes(column.dropna(), noise.domain)
        outputs, fits = np.full(len(column), noise.gap), not found.unknown
        outputs[column.notna().to_numpy()] = found.values
    elif noise.clip:
        raise ConfigError("Clipping biases a number beyond repair. Release it with clip=False.")
    else:
        grid, numbers = noise.grid, reading.numbers_in(column, noise.domain)
        steps = (numbers - grid[0]) / (grid[-2] - grid[0]) * (noise.gap - 1)
        nearest = steps.round().clip(0, noise.gap - 1)
        slack = 0.5 if isinstance(noise.domain, Date) and grid[1] - grid[0] < 100 else 0.01
        fits = not (np.abs(steps - nearest) > slack).any()
        outputs = np.nan_to_num(nearest, nan=noise.gap).astype(int)
    if column.isna().any() and not (sampled or noise.domain.missing):
        raise DataError(
            f"{column.name!r} has missing values, which these settings cannot output. If a "
            "category is called None or NA, read the file with keep_default_na=False."
        )
    if not fits:
        raise DataError(
            f"{column.name!r} holds values that these settings cannot output. Pass the noised "
            "table, unrounded, to a perturber with the settings and columns that made it."
        )
    return outputs


def _sent(recipe: TableMechanism) -> float:
    return 1 / len(recipe.noises) if recipe.sampled else 1.0


def _shown(noise: NumberNoise, positions: np.ndarray) -> Any:
    low, high = noise.domain.span
    values = low + positions * (high - low)
    if isinstance(noise.domain, Date):
        return pd.DatetimeIndex(values.round().astype("timedelta64[s]") + np.datetime64(0, "s"))
    return values


def _outer(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
