"""A column as a line that can be cut, and the rounded ranges or groups that its cuts make.

Cuts and values are stored and printed, so none may point at a few people.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.tables.encoding import as_numbers, is_ordered
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.levels import MIN_PEOPLE, Coarsening, Groups, Ranges
from kedro_privacy.tables.numeric import holds_numbers

_CUT_SLACK = 0.002
"""The share of rows that rounding a cut may move across it, either way.

More slack gives rounder cuts, further from where they predict best.
"""
_MIN_SHARE_ALONE = 0.08
"""A value with this share of the rows may be a range by itself: 0 visits, or one month."""


@dataclass(frozen=True)
class Scale:
    """Numbers, in their own order. On its own it stands for a column that cannot be cut."""

    sorted: np.ndarray
    """The sample's positions, less missing ones."""

    @property
    def fixed(self) -> bool:
        return True

    def positions(self, column: pd.Series) -> np.ndarray:
        return as_numbers(column)

    def cut_near(self, position: float) -> float:
        return position

    def leaves_enough(self, cuts: Sequence[float]) -> bool:
        ends = [0, *np.searchsorted(self.sorted, sorted(cuts)), len(self.sorted)]
        return bool(np.diff(ends).min() >= MIN_PEOPLE)

    def merges_values(self, cuts: int) -> bool:
        """False where each value would have a range or a group to itself, as a flag's would."""
        return cuts + 1 < self._distinct

    @cached_property
    def _distinct(self) -> int:
        return len(np.unique(self.sorted))

    def coarsening(self, cuts: Sequence[float]) -> Coarsening:
        raise TypeError("This column is kept exactly or not at all.")


@dataclass(frozen=True)
class NumberScale(Scale):
    """Numbers that can be cut into ranges, at round values."""

    whole: bool

    @property
    def fixed(self) -> bool:
        return False

    def cut_near(self, position: float) -> float:
        values = self.sorted
        index = int(np.clip(np.searchsorted(values, position), 1, len(values) - 1))
        slack = max(int(_CUT_SLACK * len(values)), 1)
        below, above = values[index - 1], values[index]
        # Where many rows share a value, the cut must not step over it.
        low, high = values[max(index - 1 - slack, 0)], values[min(index + slack, len(values) - 1)]
        low = below if np.sum(values == low) > slack else low
        if self.whole:
            return roundest(low + 1, max(high, low + 1), math.ceil(position), whole=True)
        margin = (above - below) / 4
        return roundest(low + margin, max(high - margin, low + margin), position)

    def leaves_enough(self, cuts: Sequence[float]) -> bool:
        """A range of one value, such as one year of age, hides nothing unless that is common."""
        if not super().leaves_enough(cuts):
            return False
        ends = [0, *np.searchsorted(self.sorted, sorted(cuts)), len(self.sorted)]
        single = (b - a for a, b in pairwise(ends) if self.sorted[a] == self.sorted[b - 1])
        return all(rows >= _MIN_SHARE_ALONE * len(self.sorted) for rows in single)

    def coarsening(self, cuts: Sequence[float]) -> Ranges:
        ends = [0, *np.searchsorted(self.sorted, cuts), len(self.sorted)]
        values = []
        blur = float(np.subtract(*np.quantile(self.sorted, [0.95, 0.05]))) / 200
        edges = pairwise([-math.inf, *cuts, math.inf])
        for (start, end), (lower, upper) in zip(pairwise(ends), edges, strict=True):
            inside = self.sorted[start:end]
            # Near the mean, which is what a linear model needs, but never in the tails.
            low, high = np.quantile(inside, [0.25, 0.75], method="nearest")
            centre, room = float(np.clip(inside.mean(), low, high)), max((high - low) / 8, blur)
            top = upper - 1 if self.whole else math.nextafter(upper, -math.inf)
            bounds = max(centre - room, lower), min(centre + room, top)
            values.append(roundest(*bounds, centre, whole=self.whole))
        kind = int if self.whole else float
        return Ranges(cuts=tuple(map(kind, cuts)), values=tuple(map(kind, values)))


@dataclass(frozen=True)
class CategoryScale(Scale):
    """Categories ordered by their mean label, so that a cut merges those that behave alike."""

    order: tuple[Any, ...]
    counts: tuple[int, ...]
    other: int
    """The position that rare and unknown categories share with a common one."""
    has_rare: bool

    def merges_values(self, cuts: int) -> bool:
        return self.has_rare or cuts + 1 < len(self.order)

    @property
    def fixed(self) -> bool:
        return False

    def positions(self, column: pd.Series) -> np.ndarray:
        found = pd.Index(self.order, dtype=object).get_indexer(column.astype(object))
        return np.where(column.isna(), np.nan, np.where(found < 0, self.other, found))

    def cut_near(self, position: float) -> float:
        return math.floor(position) + 1

    def coarsening(self, cuts: Sequence[float]) -> Groups:
        spans = [range(*pair) for pair in pairwise([0, *map(int, cuts), len(self.order)])]
        groups = [
            tuple(self.order[i] for i in sorted(span, key=lambda i: -self.counts[i]))
            for span in spans
        ]
        other = next(g[0] for g, span in zip(groups, spans, strict=True) if self.other in span)
        return Groups(groups=tuple(groups), other=other)


def scale_of(sample: LabeledData, position: int) -> Scale:
    column = sample.X.iloc[:, position]
    if is_ordered(column):
        values = as_numbers(column)
        if sample.people is not None:
            # A value that is fixed for a person counts once, or a range could hold one person.
            own = pd.DataFrame({"person": sample.people, "value": values}).drop_duplicates()
            values = own["value"].to_numpy() if len(own) <= 2 * own["person"].nunique() else values
        values = np.sort(values[~np.isnan(values)])
        if len(np.unique(values)) <= 2:
            # Only its ends and its middle are ever read, and there may be thousands of these.
            return Scale(
                np.quantile(values, [0, 0.5, 1], method="lower") if len(values) else values
            )
        # Beyond this, floats cannot tell neighbouring integers apart.
        if not holds_numbers(column) or np.abs(values).max() > 2**52:
            return Scale(values)
        return NumberScale(values, whole=not (values % 1).any())
    return _category_scale(sample, column)


def _category_scale(sample: LabeledData, column: pd.Series) -> Scale:
    codes, levels = pd.factorize(column.astype(object))
    names = [each.item() if isinstance(each, np.generic) else each for each in levels]
    people = pd.Series(np.arange(len(sample)) if sample.people is None else sample.people)
    holders = people.groupby(codes).nunique().drop(-1, errors="ignore")
    common = holders.index[holders >= MIN_PEOPLE].to_numpy()
    if len(common) < 2 or not all(isinstance(names[i], str | int | float) for i in common):
        numbers = as_numbers(column)
        return Scale(np.sort(numbers[~np.isnan(numbers)]))
    labels = sample.labels()
    target = pd.get_dummies(labels).to_numpy(float) if sample.classify else labels[:, None]
    pooled = np.where(np.isin(codes, common) | (codes < 0), codes, len(names))
    means = pd.DataFrame(target).groupby(pooled).mean().drop(-1, errors="ignore")
    counts = np.bincount(codes[codes >= 0])
    spread = (means.loc[common] - target.mean(axis=0)).to_numpy() * np.sqrt(counts[common, None])
    score = means @ np.linalg.svd(spread, full_matrices=False)[2][0]
    order = score.loc[common].sort_values(kind="stable")
    rare = score.get(len(names), score[common[counts[common].argmax()]])
    scale = CategoryScale(
        np.empty(0),
        order=tuple(names[i] for i in order.index),
        counts=tuple(int(counts[i]) for i in order.index),
        other=int(np.abs(order.to_numpy() - rare).argmin()),
        has_rare=len(common) < len(names),
    )
    positions = scale.positions(column)
    return replace(scale, sorted=np.sort(positions[~np.isnan(positions)]))


def roundest(low: float, high: float, near: float, whole: bool = False) -> float:
    """The number from `low` to `high` with the fewest digits, and of those the nearest."""
    near = min(max(near, low), high)
    top = math.ceil(math.log10(max(abs(low), abs(high)) or 1))
    for digits in range(-top, 1 if whole else 17 - top):
        step = 10.0**-digits
        for option in (near, near - step, near + step):
            if low <= (rounded := round(float(option), digits)) <= high:
                return rounded + 0.0
    return float(round(near) if whole else near)
