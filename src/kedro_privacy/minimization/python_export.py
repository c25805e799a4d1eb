"""A collection spec as the source of a Python module that needs only pandas."""

from collections.abc import Mapping

from kedro_privacy.tables.levels import Coarsening

_HEAD = '''"""Generated from a collection spec. To change it, edit the spec and export again."""

import numpy as np
import pandas as pd

# A column with None is kept exactly.
'''

_FUNCTIONS = '''

def apply_spec(table):
    """The spec's columns of a DataFrame, coarsened. Missing values stay missing."""
    output = table[list(COLUMNS)].copy()
    for name, rule in COLUMNS.items():
        if rule is not None:
            coarsen = _in_ranges if "cuts" in rule else _in_groups
            output[name] = coarsen(table[name], **rule)
    return output


def _in_ranges(column, cuts, values):
    """Each range includes its lower cut."""
    # 0.7 as a float32 is less than 0.7, so cuts are compared in the column's own precision.
    narrow = getattr(column.dtype, "numpy_dtype", column.dtype) == np.float32
    precision = np.float32 if narrow else np.float64
    cells = column if column.dtype.kind in "biuf" else column.astype(object)
    missing = cells.isna().to_numpy()
    numbers = np.full(len(cells), np.nan, precision)
    try:
        numbers[~missing] = cells[~missing].to_numpy(precision)
    except (TypeError, ValueError):
        raise ValueError(f"{column.name!r} must hold numbers, to be put into ranges.") from None
    places = np.searchsorted(np.array(cuts, precision), numbers, side="right")
    coarse = pd.Series(np.array(values, precision)[places], column.index).mask(np.isnan(numbers))
    if column.dtype.kind in "iu" and not missing.any() and all(v % 1 == 0 for v in values):
        return coarse.astype("int64")
    return coarse


def _in_groups(column, groups, other):
    """A category becomes the first of its group. One that is not listed becomes `other`."""
    first = {member: group[0] for group in groups for member in group}
    cells = column.astype(object)
    coarse = cells.map(lambda cell: first.get(cell, other), na_action="ignore")
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return coarse
    ordered = column.dtype.ordered
    rank = {each: i for i, each in enumerate(column.dtype.categories)} if ordered else {}
    outputs = sorted((group[0] for group in groups), key=lambda each: rank.get(each, len(rank)))
    return coarse.astype(pd.CategoricalDtype(outputs, ordered))
'''


def module_source(columns: Mapping[str, Coarsening | None]) -> str:
    # Names and categories appear only here, as `repr` writes plain strings and numbers.
    entries = "".join(
        f"    {str(name)!r}: {None if rule is None else rule.model_dump(mode='json')!r},\n"
        for name, rule in columns.items()
    )
    return f"{_HEAD}COLUMNS = {{\n{entries}}}\n{_FUNCTIONS}"
