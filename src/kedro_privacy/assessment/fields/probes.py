"""A table as a node is given it, and the ways in which an experiment disturbs one column."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kedro_privacy.tables.polars_tables import from_polars, is_lazy, is_polars, to_polars

_MAX_DENSE_CELLS = 20_000_000
"""A sparse matrix that is larger holds words or embeddings, and would fill the memory if dense."""
_MAX_CATEGORIES = 200
"""A sample has each value of a column with this few, so that an encoder makes all its columns."""
_MIN_RECORDS = 20
"""A list of fewer dicts is more likely settings than rows."""
_YEAR = r"(?<!\d)(?:19|20)\d\d(?=[-/.]\d\d?[-/.])|(?<=\d[-/.])(?:19|20)\d\d(?!\d)"


@dataclass(frozen=True)
class Table:
    """Any form of table as named columns. A named level of the index counts as a column."""

    frame: pd.DataFrame
    restore: Callable[[pd.DataFrame], Any]
    """From a frame to the form that the data came in."""

    @classmethod
    def of(cls, data: Any) -> "Table | None":
        """None for anything but a table whose columns have distinct names."""
        table = _wrapped(data)
        if table is None or len(set(map(str, table.frame.columns))) < table.frame.shape[1]:
            return None
        return table

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def columns(self) -> dict[str, pd.Series]:
        index = self.frame.index
        levels = {
            str(name): pd.Series(index.get_level_values(at))
            for at, name in enumerate(index.names)
            if name is not None
        }
        return levels | {str(label): column for label, column in self.frame.items()}

    @property
    def row_labels(self) -> pd.Index:
        """The index, unless it has a name and so counts among the columns."""
        named = any(name is not None for name in self.frame.index.names)
        return pd.RangeIndex(len(self)) if named else self.frame.index

    @cached_property
    def row_codes(self) -> np.ndarray:
        """The same number for rows that are alike in every column."""
        return pd.factorize(row_hashes(self._hashes.values(), len(self)))[0]

    def take(self, rows: np.ndarray) -> "Table":
        frame = self.frame.iloc[rows]
        numbered = self.frame.index.equals(pd.RangeIndex(len(self))) and not frame.index.name
        return replace(self, frame=frame.reset_index(drop=True) if numbered else frame)

    def given(self, changed: Mapping[str, pd.Series]) -> Any:
        """A copy in the original form, with some columns replaced."""
        frame = self.frame.copy()
        positions = {str(label): at for at, label in enumerate(frame.columns)}
        for name, values in changed.items():
            if name in positions:
                frame.isetitem(positions[name], values.set_axis(frame.index))
        if any(str(name) in changed for name in frame.index.names if name is not None):
            levels = [
                pd.Index(changed.get(str(name), frame.index.get_level_values(at)), name=name)
                for at, name in enumerate(frame.index.names)
            ]
            frame.index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
        return self.restore(frame)

    @cached_property
    def telling_rows(self) -> np.ndarray:
        """A row for each category of each column, and for its blanks and its filled cells."""
        rows = [np.zeros(0, int)]
        for name, column in self.columns.items():
            codes = pd.factorize(self._hashes[name])[0]
            kinds = codes if codes.max(initial=0) < _MAX_CATEGORIES else column.isna().to_numpy()
            rows.append(_firsts(kinds))
        return np.concatenate(rows)

    @cached_property
    def _hashes(self) -> dict[str, np.ndarray]:
        return {name: hashes(column) for name, column in self.columns.items()}


def _wrapped(data: Any) -> Table | None:
    if isinstance(data, pd.DataFrame):
        return Table(data, lambda frame: frame)
    if isinstance(data, pd.Series):
        return Table(data.to_frame(), lambda frame: frame.iloc[:, 0].rename(data.name))
    if is_lazy(data):
        return Table(from_polars(data), lambda frame: to_polars(frame).lazy())
    if is_polars(data) and len(data.shape) == 1:
        return Table(from_polars(data), lambda frame: to_polars(frame).to_series())
    if is_polars(data):
        return Table(from_polars(data), to_polars)
    if isinstance(data, np.ndarray) and data.ndim in (1, 2) and not data.dtype.names:
        shape = (-1, *data.shape[1:])
        return Table(pd.DataFrame(data), lambda frame: np.array(frame).reshape(shape))
    if sparse.issparse(data) and np.prod(data.shape) <= _MAX_DENSE_CELLS:
        return Table(pd.DataFrame(data.toarray()), lambda frame: type(data)(frame.to_numpy()))
    return None


def holds_rows(data: Any, depth: int = 3) -> bool:
    """Whether it is or contains rows, as do a workbook, JSON records and Spark's tables."""
    if isinstance(data, pd.Series) or hasattr(type(data), "columns"):
        return True
    if not depth or not isinstance(data, Mapping | list | tuple):
        return False
    parts = list(islice(data.values() if isinstance(data, Mapping) else data, 1_000))
    records = sum(isinstance(each, Mapping | list) for each in parts)
    return records >= _MIN_RECORDS or any(holds_rows(each, depth - 1) for each in parts)


def hashes(column: pd.Series) -> np.ndarray:
    try:
        found = pd.util.hash_pandas_object(column, index=False)
    except (TypeError, ValueError):
        found = pd.util.hash_pandas_object(column.map(repr), index=False)
    return np.asarray(found)


def row_hashes(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """From the `hashes` of each column."""
    total = np.zeros(rows, np.uint64)
    for column in columns:
        total = total * np.uint64(1_000_003) + column
    return total


def are_stacked(one: Table, other: Table) -> bool:
    """Whether two tables hold other rows of mostly the same fields, as train.csv and test.csv."""
    mine, theirs = one.columns.keys(), other.columns.keys()
    return len(mine & theirs) > len(mine | theirs) / 2


Probe = Callable[[pd.Series, np.ndarray, np.random.Generator], pd.Series]
"""From a column, its table's `row_codes` and a generator to other values of the same type."""


def shuffle_values(column: pd.Series, codes: np.ndarray, rng: np.random.Generator) -> pd.Series:
    """Blanks stay where they are, so that `dropna` keeps the same rows."""
    return column.iloc[_shuffled(codes, column.notna().to_numpy(), rng)]


def move_blanks(column: pd.Series, codes: np.ndarray, rng: np.random.Generator) -> pd.Series:
    """Each blank is filled, and as many other cells are blanked. The rest keep their values."""
    source, blank = np.arange(len(column)), column.isna().to_numpy()
    blanks, filled = np.flatnonzero(blank), rng.permutation(np.flatnonzero(~blank))
    if len(blanks) and len(filled):
        source[blanks] = np.resize(filled, len(blanks))
        source[filled[: len(blanks)]] = blanks[0]
    return column.iloc[source[_firsts(codes)[codes]]]


def fill_blanks(column: pd.Series, codes: np.ndarray, rng: np.random.Generator) -> pd.Series:
    """No cell is blank any more."""
    source, blank = np.arange(len(column)), column.isna().to_numpy()
    if not blank.all():
        source[blank] = rng.choice(np.flatnonzero(~blank), blank.sum())
    return column.iloc[source[_firsts(codes)[codes]]]


def bring_new_values(
    texts: Sequence[str], column: pd.Series, codes: np.ndarray, rng: np.random.Generator
) -> pd.Series:
    """Values that a filter may be waiting for: extremes, recent dates, or `texts` from its code."""
    filled, kind = column.dropna(), column.dtype.kind
    if filled.empty or kind == "b":
        return column
    # A leap year, so that every day stays a date.
    year = date.today().year // 4 * 4
    others: Sequence[Any]
    if kind in "iuf":
        others = [0, -1, int(min(abs(float(filled.max())), 1e17)) * 10 + 1_000]
    elif kind == "M":
        others = [filled.max() + pd.DateOffset(years=year - filled.max().year)]
    elif not isinstance(filled.iloc[0], str):
        return column
    elif (dates := filled.head(20).astype(str)).str.contains(_YEAR).all():
        others = list(dates.str.replace(_YEAR, str(year), regex=True))
    else:
        others = texts if filled.nunique() < _MAX_CATEGORIES else ()
    rows = np.flatnonzero(column.notna().to_numpy() & (codes % 2 == 0))
    if not len(others):
        return column
    values = column.to_numpy(object, copy=True)
    values[rows] = np.array(others, object)[codes[rows] // 2 % len(others)]
    return pd.Series(values).infer_objects()


def scramble(column: pd.Series, codes: np.ndarray, rng: np.random.Generator) -> pd.Series:
    """A shuffle that also moves the mean, and changes a column that has one value."""
    filled = column.notna().to_numpy()
    kinds = pd.factorize(hashes(column[filled]))[0]
    if len(kinds) == 0:
        return column
    half = filled & (rng.permutation(codes.max() + 1) % 2 == 0)[codes]
    if kinds.max() == 0:
        return _with_another_value(column, half)
    source = _shuffled(codes, filled, rng)
    source[half] = np.flatnonzero(filled)[np.argmin(np.bincount(kinds)[kinds])]
    return column.iloc[source]


def _firsts(codes: np.ndarray) -> np.ndarray:
    """The first row of each code. For codes from `pd.factorize`, code k's is at position k."""
    return np.flatnonzero(~pd.Series(codes).duplicated().to_numpy())


def _shuffled(codes: np.ndarray, movable: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The row that each takes its value from. Duplicates stay alike, for `drop_duplicates`."""
    source = _firsts(codes)
    moved = rng.permutation(np.flatnonzero(movable[source]))
    source[moved] = source[np.roll(moved, 1)]
    return source[codes]


def _with_another_value(column: pd.Series, rows: np.ndarray) -> pd.Series:
    value = column.dropna().iloc[0]
    if isinstance(value, bool | np.bool_):
        other: Any = not value
    elif isinstance(value, pd.Timestamp):
        other = value - pd.Timedelta(days=400, hours=5)
    elif isinstance(value, int | float | np.number):
        other = 0 if value else 1
    else:
        other = "0" if str(value) != "0" else "1"
    if isinstance(column.dtype, pd.CategoricalDtype) and other not in column.cat.categories:
        column = column.cat.add_categories([other])
    return column.mask(rows, other)
