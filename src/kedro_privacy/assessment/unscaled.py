"""Matching a scaled, encoded or unnamed table to the one that it was made from."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import ConfigError, listed
from kedro_privacy.tables.joining import UnverifiedJoinError, ids_by_index
from kedro_privacy.tables.splits import at_most

_MAX_ROWS = 2_000
"""Two columns that agree on this many rows are the same one."""
_MIN_CORRELATION = 0.999
"""Of ranks. Any scaler keeps the order, but for ties that rounding makes."""
_CLOSEST = 3
"""Ranks are slow to compare, so only the columns that correlate best are tried."""
_ROW = "\0row"


def is_unnamed(X: pd.DataFrame) -> bool:
    """Whether its columns are only numbered, as those of an array are, also after a CSV."""
    return all(re.fullmatch(r"\d+", str(label)) for label in X.columns)


def named(X: pd.DataFrame, columns: Sequence[str], where: str, dataset: str) -> pd.DataFrame:
    if not is_unnamed(X) and list(X.columns) != list(columns):
        raise ConfigError(f"{where}: {dataset} has column names of its own. Remove `columns`.")
    if X.shape[1] != len(columns):
        raise ConfigError(
            f"{where}: it lists {len(columns)} names, and {dataset} has {X.shape[1]} columns. "
            "List one name for each, in their order."
        )
    return X.set_axis(list(columns), axis=1)


def alignments(X: pd.DataFrame, y: pd.DataFrame, table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The rows of `table` that may be those of X: by position, by its index, or by that of y."""
    if len(table) == len(X):
        yield table
    for index in (X.index, y.index):
        if len(index) == len(X) and table.index.is_unique and index.isin(table.index).all():
            yield table.loc[index]


def unscaled_rows(X: pd.DataFrame, y: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame | None:
    """The rows of `table` that shared columns prove to be those of X, with X's other columns."""
    numbered = X.reset_index(drop=True)
    for rows in alignments(X, y, table):
        with suppress(UnverifiedJoinError):
            ids_by_index(numbered, rows.reset_index(drop=True).assign(**{_ROW: 0}), _ROW)
            own = X.drop(columns=X.columns.intersection(rows.columns)).set_axis(rows.index)
            both = pd.concat([rows, own], axis=1)
            both.attrs = rows.attrs
            return both
    return None


def refuse_misnamed(X: pd.DataFrame, rows: pd.DataFrame, where: str) -> None:
    """Advice about one field under another's name would be followed, and be wrong."""
    differing = [name for name in X.columns if sources(X[[name]], rows[[name]]) != [name]]
    found = zip(differing, sources(X[differing], rows[differing]), strict=True)
    if wrong := [name for name, source in found if source is not None]:
        raise ConfigError(
            f"{where}: the columns that it calls {listed(wrong)} hold the values of other "
            "columns. List the names in the order of the array."
        )


def sources(X: pd.DataFrame, rows: pd.DataFrame) -> list[str | None]:
    """For each column of X, the one of `rows` that it is a scaled or encoded copy of."""
    at = at_most(np.arange(len(X)), _MAX_ROWS, 0)
    X, rows = (each.iloc[at].reset_index(drop=True) for each in (X, rows))
    rows = rows[[label for label in rows.columns if isinstance(label, str)]]
    numbers = rows.select_dtypes(["number", "bool"]).astype(float)
    codes = {label: pd.factorize(column.astype(str))[0] for label, column in rows.items()}
    categories = {label: each for label, each in codes.items() if each.max() < len(at) / 4}
    found: list[str | None] = []
    for _, column in X.items():
        column = pd.Series(np.asarray(column)).infer_objects()
        unused = numbers.drop(columns=[name for name in found if name in numbers])
        found.append(_scaled_from(column, unused) or _encoded_from(column, categories))
    return found


def sources_by_values(X: pd.DataFrame, table: pd.DataFrame) -> list[str | None]:
    """The same where X holds all the rows of `table` in an unknown order.

    Columns with the same values but for their scale are told apart by order alone, so only if all
    the others have kept theirs.
    """
    shapes = {label: _shape(each) for label, each in table.items() if isinstance(label, str)}
    options = [
        [label for label, shape in shapes.items() if np.allclose(shape, own, atol=1e-4)]
        for own in (_shape(column) for _, column in X.items())
    ]
    matched = [each for each in options if each]
    in_order = [label for label in shapes if any(label in each for each in matched)]
    if len(in_order) == len(matched) and all(map(list.__contains__, matched, in_order)):
        remaining = iter(in_order)
        return [next(remaining) if each else None for each in options]
    return [each[0] if len(each) == 1 and options.count(each) == 1 else None for each in options]


def _scaled_from(column: pd.Series, numbers: pd.DataFrame) -> str | None:
    if column.dtype.kind not in "biuf" or column.nunique() < 2 or numbers.empty:
        return None
    column = column.astype(float)
    with np.errstate(all="ignore"):
        closest = numbers.corrwith(column).dropna().round(9).nlargest(_CLOSEST).index
    for label in closest:
        if column.corr(numbers[label], method="spearman") >= _MIN_CORRELATION:
            return str(label)
    return None


def _encoded_from(column: pd.Series, categories: dict[str, np.ndarray]) -> str | None:
    """The column whose categories this one numbers, or marks one of."""
    own = pd.factorize(column.astype(str))[0]
    if not own.max():
        return None
    found = [label for label, codes in categories.items() if (codes == own).all()]
    if not found and own.max() == 1 and column.dtype.kind in "biuf":
        marked = (column == column.max()).to_numpy()
        first = marked.argmax()
        found = [
            name for name, codes in categories.items() if ((codes == codes[first]) == marked).all()
        ]
    return found[0] if len(found) == 1 else None


def _shape(column: pd.Series) -> np.ndarray:
    """Its sorted values in standard units, or NaN, which equals nothing."""
    if column.dtype.kind not in "biuf" or column.nunique() < 2:
        return np.array([np.nan])
    values = np.sort(column.to_numpy(float, na_value=np.nan))
    return np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values))
