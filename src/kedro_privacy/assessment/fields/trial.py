"""One node on one set of rows: its output as it is, and what changes when columns are disturbed."""

import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kedro_privacy.assessment.fields import comparing
from kedro_privacy.assessment.fields.guard import UntraceableError
from kedro_privacy.assessment.fields.probes import Probe, Table

Run = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""From a node's tables to its outputs. It raises `UntraceableError`."""


class Column(NamedTuple):
    dataset: str
    name: str


@dataclass(frozen=True)
class Change:
    """How a disturbed run differs from the intact one."""

    outputs: Mapping[str, Table] | None
    """None if the node failed."""
    columns: frozenset[Column] = frozenset()
    rows: bool = False
    """Whether an output has another length or index. Its columns are then not compared."""
    displaced: bool = False
    """Whether a mere copy of an undisturbed column changed, as when rows are paired otherwise."""

    @property
    def upsets_rows(self) -> bool:
        return self.outputs is None or self.rows or self.displaced

    def touches(self, wanted: Collection[Column]) -> bool:
        return self.outputs is None or self.rows or not self.columns.isdisjoint(wanted)


class Trial:
    """Making one runs the node once, intact."""

    def __init__(self, run: Run, inputs: Mapping[str, Table], outputs: Collection[str]) -> None:
        self._run, self.inputs, self._names = run, inputs, outputs
        self._disturbed: dict[tuple[Probe, Column], pd.Series] = {}
        self._changes: dict[tuple[Probe, tuple[Column, ...]], Change] = {}
        self.intact = self._outputs({})

    def values(self, column: Column) -> pd.Series:
        return self.inputs[column.dataset].columns[column.name]

    def change(self, columns: Sequence[Column], probe: Probe) -> Change:
        """With these columns disturbed. Each is disturbed alike in every run."""
        key = (probe, tuple(columns))
        if key not in self._changes:
            # Only the last is kept, since it holds the node's outputs.
            self._changes = {key: self._change(columns, probe)}
        return self._changes[key]

    @cached_property
    def copies(self) -> set[Column]:
        """The outputs' columns that an input has too, by name and by values."""
        return {
            Column(dataset, name)
            for dataset, table in self.intact.items()
            for name, values in table.columns.items()
            for given in self.inputs.values()
            if name in given.columns and comparing.is_copy(values, given.columns[name])
        }

    def _change(self, columns: Sequence[Column], probe: Probe) -> Change:
        try:
            outputs = self._outputs({each: self._probed(each, probe) for each in columns})
        except UntraceableError:
            return Change(None)
        steady = [name for name in outputs if comparing.same_rows(self.intact[name], outputs[name])]
        changed = frozenset(
            Column(dataset, name)
            for dataset in steady
            for name in comparing.changed_columns(self.intact[dataset], outputs[dataset])
        )
        own = {column.name for column in columns}
        # A selector that now leaves a copied column out has not made that column from these.
        changed -= {
            column
            for column in changed
            if column.name not in own
            and column.name not in outputs[column.dataset].columns
            and column in self.copies
        }
        others = {column for column in changed if column.name not in own}
        displaced = bool(others) and not others.isdisjoint(self.copies)
        return Change(outputs, changed, len(steady) < len(outputs), displaced)

    def _probed(self, column: Column, probe: Probe) -> pd.Series:
        if (probe, column) not in self._disturbed:
            rng = np.random.default_rng(zlib.crc32(ascii(column).encode()))
            codes = self.inputs[column.dataset].row_codes
            try:
                self._disturbed[probe, column] = probe(self.values(column), codes, rng)
            except (TypeError, ValueError):
                raise UntraceableError("has a column that cannot be disturbed") from None
        return self._disturbed[probe, column]

    def _outputs(self, changed: Mapping[Column, pd.Series]) -> dict[str, Table]:
        given = {
            dataset: table.given(
                {c.name: new for c, new in changed.items() if c.dataset == dataset}
            )
            for dataset, table in self.inputs.items()
        }
        made, tables = self._run(given), {}
        for name in self._names:
            if (table := Table.of(made[name])) is None:
                raise UntraceableError(f"does not return {name} as a table")
            tables[name] = table
        return tables
