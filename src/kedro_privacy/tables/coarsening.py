"""Keeping of a value only which range or group it falls in."""

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import DataError
from kedro_privacy.tables.levels import Coarsening, Groups, Ranges
from kedro_privacy.tables.misreads import number_problem


def coarsen(column: pd.Series, rule: Coarsening) -> pd.Series:
    """Missing values stay missing, and the column keeps its type."""
    return _in_ranges(rule, column) if isinstance(rule, Ranges) else _in_groups(rule, column)


def _in_ranges(rule: Ranges, column: pd.Series) -> pd.Series:
    try:
        numbers = column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        cause = number_problem(column) or "it holds text"
        raise DataError(f"{column.name!r} cannot be put into ranges: {cause}.") from None
    # In the column's own precision, so that 0.1 is at the cut 0.1 as a float32 too.
    cuts = np.array(rule.cuts, np.float32 if "float32" in str(column.dtype).lower() else float)
    values = np.array(rule.values, float)[np.searchsorted(cuts, numbers, "right")]
    coarse = pd.Series(values, column.index, name=column.name).mask(np.isnan(numbers))
    fits = column.dtype.kind == "f" or (
        column.dtype.kind in "iu" and all(value % 1 == 0 for value in rule.values)
    )
    return coarse.astype(column.dtype) if fits else coarse


def _in_groups(rule: Groups, column: pd.Series) -> pd.Series:
    exact = {member: group[0] for group in rule.groups for member in group}
    folded = {_folded(member): first for member, first in exact.items()}
    codes, distinct = pd.factorize(column)
    firsts = [exact.get(each, folded.get(_folded(each), rule.other)) for each in distinct]
    values = np.array([*firsts, np.nan], dtype=object)[codes]
    coarse = pd.Series(values, column.index, dtype=object, name=column.name)
    kind = column.dtype
    if isinstance(kind, pd.CategoricalDtype):
        # The old list of categories would still name the rare ones.
        rank = {each: i for i, each in enumerate(kind.categories)} if kind.ordered else {}
        order = sorted(rule.outputs, key=lambda each: rank.get(each, len(rank)))
        return coarse.astype(pd.CategoricalDtype(order, kind.ordered))
    return coarse.astype(kind) if kind.kind in "OUT" else coarse.infer_objects()


def _folded(category: object) -> str:
    return str(category).strip().casefold()
