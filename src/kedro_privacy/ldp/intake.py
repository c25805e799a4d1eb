"""Tables on their way into the noise, and out again in the form that they came in."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from scipy import sparse

from kedro_privacy.core.errors import CellTypeError, ConfigError, DataError, listed
from kedro_privacy.tables.labeled_data import as_frame, form_of, in_form, locate, refuse_empty


def intake(X: Any) -> tuple[pd.DataFrame, bool]:
    """The table, and whether its columns have names."""
    if sparse.issparse(X):
        raise CellTypeError("Noise fills a sparse matrix, so pass it dense: use X.toarray().")
    if isinstance(X, pd.Series):
        raise DataError("X must be a table. Reshape your data with X.to_frame().")
    table = refuse_empty(as_frame(X))
    for label, kind in table.dtypes.items():
        if kind.kind == "c":
            raise DataError(f"Complex data not supported: split {label!r} into two real columns.")
    return table, not table.columns.equals(pd.RangeIndex(table.shape[1]))


def columns_named(
    table: pd.DataFrame, wanted: Any, argument: str, never: Sequence[Hashable] = ()
) -> list[Hashable]:
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    labels = list(table.columns[locate(table, list(wanted) if several else [wanted], argument)])
    if clash := set(labels) & set(never):
        raise ConfigError(f"{argument} names the id {listed(clash)}, which is never output.")
    return list(dict.fromkeys(labels))


def assembled(
    table: pd.DataFrame, noised: Mapping[Hashable, Any], labels: Sequence[Hashable], like: Any
) -> Any:
    """The noised columns and those passed through. It shares no memory or `attrs` with `table`."""
    columns = {
        label: noised[label] if label in noised else table[label].array.copy() for label in labels
    }
    output = pd.DataFrame(columns, copy=False)
    output.index = table.index
    form = form_of(like)
    if form == "polars":
        # A noised date has a time of day, so it is a Datetime even if that happens to be midnight.
        dates = [label for label in labels if label in noised and output[label].dtype.kind == "M"]
        output = output.astype(dict.fromkeys(dates, "datetime64[us]"))
    # A frame is a copy already, and the table may be large.
    return output if form == "frame" else in_form(output, form)
