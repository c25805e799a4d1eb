"""Side information, such as labels, groups, ids and weights, checked against the rows of X.

Rows are matched by position. A pandas index that says otherwise is refused, never reordered.
"""

from collections.abc import Hashable, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kedro_privacy.core.errors import DataError, listed
from kedro_privacy.tables.polars_tables import collected, from_polars, is_polars
from kedro_privacy.tables.samplers import SAMPLER_FIX

# Past this a float64 cannot hold every whole number.
_MAX_EXACT_IN_FLOAT = 2**53
_LENGTH_FIXES = {
    "subjects": SAMPLER_FIX,
    "sensitive_features": (
        "Filter and split them together. If a sampler comes first, wrap the whole Pipeline in "
        "the auditor."
    ),
}


def index_of(X: Any) -> pd.Index | None:
    """The index that the user gave. One that we make for an array says nothing of its order."""
    return X.index if isinstance(X, pd.Series | pd.DataFrame) else None


def check_aligned(values: Any, name: str, rows: int, index: pd.Index | None) -> None:
    """Refuse a container unless each of its parts has the rows of X, in the order of X.

    It may be a Series, a DataFrame, an array, a list, a Polars or Arrow object, or a dict, list
    or tuple of those. Where X has no index, the parts must agree with each other.
    """
    reference = "X"
    for key, part in _parts(values, rows):
        shown = name if key is None else f"{name}[{key!r}]"
        if (length := _length(part)) is None:
            raise DataError(
                f"{shown} should be a 1d array or one column, with a value for each row of X, "
                f"but is a single {type(part).__name__}."
            )
        if length != rows:
            fix = _LENGTH_FIXES.get(name, "Filter and split them together.")
            raise DataError(f"X has {rows} rows but {shown} has {length}. {fix}")
        if (own := index_of(part)) is None:
            continue
        if index is None:
            reference, index = shown, own
        elif not index.equals(own):
            raise _misaligned(reference, shown)


def check_same_order(rows: int, **containers: Any) -> None:
    """Refuse two containers with the same index in different orders, as where X is an array."""
    indexes = [
        (name if key is None else f"{name}[{key!r}]", index)
        for name, values in containers.items()
        for key, part in _parts(values, rows)
        if (index := index_of(part)) is not None
    ]
    for (first, one), (second, other) in combinations(indexes, 2):
        if not one.equals(other) and one.isin(other).all() and other.isin(one).all():
            raise _misaligned(first, second)


def aligned(values: Any, name: str, rows: int, index: pd.Index | None) -> np.ndarray:
    """One checked column, as an array."""
    columns = _columns(values, name, rows, index)
    if len(columns) != 1:
        raise DataError(
            f"{name} should be a 1d array or one column, but has shape {(rows, len(columns))}."
        )
    return np.asarray(columns[0][1])


def aligned_table(values: Any, name: str, rows: int, index: pd.Index | None) -> pd.DataFrame:
    """Checked columns, as a table with the index of X. Unnamed ones are numbered."""
    columns = _columns(values, name, rows, index)
    if not columns:
        raise DataError(f"{name} has no columns. Pass at least one, or None.")
    labels = pd.Index([at if label is None else label for at, (label, _) in enumerate(columns)])
    if labels.has_duplicates:
        raise DataError(
            f"{name} has duplicate column names: {listed(labels[labels.duplicated()].unique())}. "
            "Rename or drop the copies."
        )
    series = [pd.Series(column).reset_index(drop=True) for _, column in columns]
    table = pd.concat(series, axis=1).set_axis(labels, axis=1)
    return table if index is None else table.set_axis(index)


def is_per_row(values: Any, rows: int) -> bool:
    """Whether a fit parameter has an entry for each row, and so must be split with them."""
    lengths = {_length(part) for _, part in _parts(values, rows)}
    return lengths == {rows}


def take_rows(values: Any, mask: np.ndarray) -> Any:
    """Some rows of a container, by position, in a container of the same sort."""
    if sparse.issparse(values):
        return values.tocsr()[mask]
    if isinstance(values, Mapping):
        return {key: take_rows(part, mask) for key, part in _parts(values, len(mask))}
    if _lists_columns(values, len(mask)):
        return [take_rows(part, mask) for part in values]
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if isinstance(values, pd.Series | pd.DataFrame):
        return values.iloc[mask]
    return _as_array(values)[mask]


def _misaligned(reference: str, name: str) -> DataError:
    return DataError(
        f"{reference} and {name} have different indexes, so their rows may not line up. Align "
        f"them with {name}.loc[{reference}.index], or pass {name}.to_numpy() if their order is "
        "right."
    )


def _parts(values: Any, rows: int) -> list[tuple[Hashable, Any]]:
    """Each part that may have an index of its own, with its key. A lone part has the key None."""
    # One of SciPy's sparse formats is a dict too.
    if isinstance(values, Mapping) and not sparse.issparse(values):
        # DataFrame.to_dict() gives each column as a dict from the index to the value.
        return [(k, pd.Series(v) if isinstance(v, Mapping) else v) for k, v in values.items()]
    if _lists_columns(values, rows):
        return list(enumerate(values))
    return [(None, values)]


def _lists_columns(values: Any, rows: int) -> bool:
    """Whether a list holds columns, and not rows or single values."""
    if not isinstance(values, list | tuple) or not values:
        return False
    indexed = [item for item in values if index_of(item) is not None]
    if len(values) == rows:
        return any(len(item) == rows for item in indexed)
    return bool(indexed) or all(_length(item) == rows for item in values)


def _length(part: Any) -> int | None:
    if isinstance(part, str | bytes | set | frozenset):
        return None
    if hasattr(part, "shape"):
        return part.shape[0] if len(part.shape) else None
    if hasattr(part, "__len__"):
        return len(part)
    return _length(np.asarray(part)) if hasattr(part, "__array__") else None


def _columns(
    values: Any, name: str, rows: int, index: pd.Index | None
) -> list[tuple[Hashable, Any]]:
    values = collected(values)
    check_aligned(values, name, rows, index)
    columns = []
    for key, part in _parts(values, rows):
        own = _split(part, name)
        keyed = isinstance(values, Mapping) and len(own) == 1
        columns += [(key, own[0][1])] if keyed else own
    return columns


def _split(part: Any, name: str) -> list[tuple[Hashable, Any]]:
    """A part's columns, with their own names or None."""
    if is_polars(part):
        return [(label or None, column) for label, column in from_polars(part).items()]
    if hasattr(part, "to_pandas"):
        part = part.to_pandas()
    if isinstance(part, pd.DataFrame):
        return list(part.items())
    if isinstance(part, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        label = getattr(part, "name", None)
        return [(None if label == "" else label, part)]
    array = _as_array(part)
    if array.ndim == 1:
        return [(None, array)]
    if array.ndim != 2:
        raise DataError(f"{name} should be a 1d array or one column, but has shape {array.shape}.")
    if array.dtype == object:
        return [(None, pd.Series(column).infer_objects()) for column in array.T]
    return [(None, column) for column in array.T]


def _as_array(values: Any) -> np.ndarray:
    """NumPy gives a list one type, which would make text of NaN, and round a large id."""
    array = np.asarray(values)
    if not isinstance(values, list | tuple):
        return array
    if array.dtype.kind in "US":
        cells = np.asarray(values, object)
        return array if all(isinstance(cell, str | bytes) for cell in cells.flat) else cells
    if array.dtype.kind == "f" and (np.abs(array[np.isfinite(array)]) >= _MAX_EXACT_IN_FLOAT).any():
        return np.asarray(values, object)
    return pd.Series(values).to_numpy() if array.dtype == object and array.ndim == 1 else array
