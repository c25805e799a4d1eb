"""Polars tables as pandas ones, and back.

Polars is no dependency: it is imported only to hand a table back to someone who gave us one.
"""

import sys
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

if TYPE_CHECKING:
    import polars as pl

_DAYS = "datetime64[s]"
"""pandas has no type for dates. Polars has none for times in seconds, so this one marks a Date."""


def is_polars(data: Any) -> bool:
    """Whether it is a Polars DataFrame, LazyFrame or Series."""
    return _is_instance(data, "DataFrame", "LazyFrame", "Series")


def is_lazy(data: Any) -> bool:
    return _is_instance(data, "LazyFrame")


def collected(data: Any) -> Any:
    """A LazyFrame's rows, and anything else as it is."""
    return data.collect() if is_lazy(data) else data


def polars_names(data: Any) -> list[str]:
    """The column names, for which a LazyFrame's query is not run."""
    return list(data.collect_schema()) if is_lazy(data) else list(_eager_frame(data).columns)


def polars_columns(data: Any, positions: list[int]) -> "pl.DataFrame":
    """Some columns. A LazyFrame's query reads no others."""
    import polars as pl

    table = data if is_lazy(data) else _eager_frame(data)
    # By position, since Polars takes a name such as "*" or "^a.*$" for a pattern.
    return collected(table.select(pl.nth(positions)))


def from_polars(data: Any) -> pd.DataFrame:
    """A pandas table, in types from which `to_polars` can restore those of `data`."""
    columns = {column.name: _pandas_column(column) for column in _eager_frame(data)}
    return pd.DataFrame(columns, copy=False)


def to_polars(table: pd.DataFrame) -> "pl.DataFrame":
    """A Polars table without the index. Every missing value becomes null."""
    import polars as pl

    # Arrow would share the memory of a column of numbers, which its owner may yet write to.
    columns = [_polars_column(column.copy()).alias(str(label)) for label, column in table.items()]
    return pl.DataFrame(columns)


def _is_instance(data: Any, *classes: str) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(data, tuple(getattr(polars, c) for c in classes))


def _eager_frame(data: Any) -> "pl.DataFrame":
    return data.to_frame() if _is_instance(data, "Series") else collected(data)


def _pandas_column(column: "pl.Series") -> pd.Series:
    import polars as pl

    if column.dtype == pl.Date:
        return column.to_pandas().astype(_DAYS)
    if isinstance(column.dtype, pl.Enum):
        # Early releases of Polars 1 do not mark it as ordered.
        ranked = pd.CategoricalDtype(column.dtype.categories.to_list(), ordered=True)
        return column.cast(pl.String).to_pandas().astype(ranked)
    if column.null_count() and (column.dtype.is_integer() or column.dtype == pl.Boolean):
        # Polars would give floats, which round large ids. The integer types have the same names.
        nullable = "boolean" if column.dtype == pl.Boolean else str(column.dtype)
        return pd.Series(pd.api.types.pandas_dtype(nullable).__from_arrow__(column.to_arrow()))
    return column.to_pandas()


def _polars_column(column: pd.Series) -> "pl.Series":
    import polars as pl

    kind = column.dtype
    if isinstance(kind, pd.CategoricalDtype) and all(isinstance(c, str) for c in kind.categories):
        text = pl.Series(pa.array(column.astype(object), pa.string(), from_pandas=True))
        return text.cast(pl.Enum(list(kind.categories)) if kind.ordered else pl.Categorical)
    if kind == _DAYS and column.equals(column.dt.normalize()):
        return pl.Series(pa.array(column, from_pandas=True).cast(pa.date32()))
    try:
        return pl.Series(pl.from_pandas(column))
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        # A Polars column has one type, so categories that mix text and numbers become text.
        return _polars_column(column.astype(object).map(str, na_action="ignore"))
