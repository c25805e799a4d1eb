"""What the search chooses from.

The search sees only numbered units, of which any set is a candidate. A space says what a unit
is, how the surrogates see it, and which plan a candidate stands for.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.tables.encoding import ranked, standardised

Candidate = frozenset[int]


class Numbers(NamedTuple):
    """Some rows as a matrix, and the matrix columns that belong to each unit."""

    matrix: np.ndarray
    spans: list[list[int]]

    @classmethod
    def join(cls, units: Sequence[np.ndarray]) -> "Numbers":
        ends = np.cumsum([unit.shape[1] for unit in units])
        spans = [list(range(end - u.shape[1], end)) for u, end in zip(units, ends, strict=True)]
        return cls(np.hstack(units), spans)


class Effort(NamedTuple):
    """How a space is best searched."""

    shrink: float
    """The share of units that survive a step, while there are many."""
    exact_units: int
    """From this many down, units leave one at a time, by refitting."""


class Space(Protocol):
    """The units that a search chooses among. `required` ones are in every candidate."""

    effort: Effort
    size: int
    required: Candidate

    def numbers(self, X: pd.DataFrame, linear: bool) -> Numbers: ...

    def columns_of(self, unit: int) -> tuple[int, ...]: ...

    def width(self, candidate: Candidate) -> int: ...

    def plan(self, candidate: Candidate) -> CollectionPlan: ...


class ColumnSpace:
    """A unit is a column, or a group of columns that stay or go together."""

    effort = Effort(shrink=0.85, exact_units=20)

    def __init__(self, units: Sequence[tuple[int, ...]], keep: set[int]) -> None:
        self.units = list(units)
        self.size = len(self.units)
        self.required = frozenset(i for i, unit in enumerate(self.units) if keep & set(unit))

    def numbers(self, X: pd.DataFrame, linear: bool) -> Numbers:
        encode = standardised if linear else ranked
        return Numbers.join(
            [np.column_stack([encode(X.iloc[:, j]) for j in unit]) for unit in self.units]
        )

    def columns_of(self, unit: int) -> tuple[int, ...]:
        return self.units[unit]

    def width(self, candidate: Candidate) -> int:
        return sum(len(self.units[unit]) for unit in candidate)

    def plan(self, candidate: Candidate) -> CollectionPlan:
        return CollectionPlan(tuple(sorted(j for unit in candidate for j in self.units[unit])))
