"""Real and noised tables in the types that follow from the schema and the model."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from kedro_privacy.audit.audited_model import AuditedModel
from kedro_privacy.audit.column_types import ColumnType, Types, cell_values
from kedro_privacy.core.errors import DataError, listed
from kedro_privacy.tables import reading
from kedro_privacy.tables.domains import Categorical, Date, Domain, Numeric

_MAX_ROUNDING = 1e-5
"""As a share of a regressor's largest prediction. It allows for arithmetic in single precision."""


def retyped(noised: pd.DataFrame, domains: Mapping[Hashable, Domain], types: Types) -> pd.DataFrame:
    """A noised table as the model takes it. A bucket becomes one of its members, at random."""
    rng, columns = np.random.default_rng(0), {}
    for label, domain in domains.items():
        if isinstance(domain, Categorical):
            values = reading.codes(noised[label], domain).values
        else:
            values = reading.positions(noised[label], domain).values
        columns[label] = types[label].drawn(domain, values, rng)
    return pd.DataFrame(columns)


def refuse_decisions_by_dtype(
    model: AuditedModel,
    table: pd.DataFrame,
    decisions: np.ndarray,
    domains: Mapping[Hashable, Domain],
    types: Types,
) -> None:
    """The noise covers one row's outcome, so that row must not move anyone else's.

    It could, through a dtype that the model minds. Auditing the retyped rows instead would be
    private too, but might measure decisions that the model never makes in use.
    """
    other, comparable, changed = table.copy(), np.ones(len(table), bool), []
    for label, domain in domains.items():
        if isinstance(domain, Date) or _same_type(table[label].dtype, types[label].dtype):
            continue
        column, kept = _in_type(table[label], domain, types[label])
        other[label] = column.set_axis(table.index)
        comparable &= kept
        changed.append(label)
    if not changed or _agree(decisions[comparable], model.decisions(other)[comparable]):
        return
    # A model that decides at random disagrees with itself, whatever the types.
    if _agree(decisions, model.decisions(table)):
        wanted = ", ".join(f"{label!r} as {types[label].dtype}" for label in changed[:8])
        raise DataError(
            f"The model decides differently when {listed(changed)} of X get the types that the "
            f"schema implies ({wanted}). One row can change a column's type, and so everyone's "
            "outcome, which epsilon would not cover. Give X the types that the model was trained "
            "on, and list the schema's categories as in training and in that order. Nothing was "
            "spent."
        )


def _same_type(own: object, wanted: object) -> bool:
    if isinstance(own, pd.CategoricalDtype) and isinstance(wanted, pd.CategoricalDtype):
        return bool(own.categories.equals(wanted.categories))
    # An object column may hold anything. A float's precision moves a decision only by rounding.
    floats = all(isinstance(each, np.dtype) and each.kind == "f" for each in (own, wanted))
    return floats or (own == wanted and own != np.dtype(object))


def _in_type(
    column: pd.Series, domain: Numeric | Categorical, kind: ColumnType
) -> tuple[pd.Series, np.ndarray]:
    """The column, and which cells kept their value. The others hold a placeholder."""
    holds_blanks = not (isinstance(kind.dtype, np.dtype) and kind.dtype.kind in "biu")
    blank = column.isna().to_numpy() & holds_blanks
    if isinstance(domain, Numeric):
        numbers = reading.numbers_in(column, domain)
        kept = np.isfinite(numbers)
        if kind.whole:
            kept &= numbers == numbers.round()
        kept |= blank
        return kind.cast(pd.Series(np.where(kept, numbers, np.ceil(domain.low)))), kept
    values = cell_values(domain)
    codes, cells = reading.matches(column, Categorical(values)), column.to_numpy(object)
    found = np.array(values, object)[codes.clip(0)]
    # A model may tell None from NaN, so a blank stays as it is wherever the type allows.
    found[blank] = cells[blank] if kind.dtype == np.dtype(object) else np.nan
    kept = blank | (codes >= 0)
    if isinstance(values[0], str) and kind.dtype.kind not in "biuf":
        # To the model another spelling is another value, so text stays as it is.
        text = np.array([isinstance(cell, str) for cell in cells])
        found[text] = cells[text]
        kept |= text
    return kind.cast(pd.Series(found, dtype=object)), kept


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    one, other = one.astype(float), other.astype(float)
    return bool((np.abs(one - other) <= _MAX_ROUNDING * np.abs(one).max(initial=0)).all())
