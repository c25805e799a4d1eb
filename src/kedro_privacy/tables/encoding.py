"""Any table as numbers, for the models that we fit ourselves."""

import numpy as np
import pandas as pd
from pandas.api import types

from kedro_privacy.tables.numeric import holds_numbers
from kedro_privacy.tables.reading import floats

# Categories of one column that get an indicator each. More keep more of them apart, and widen the
# matrix. With more than this, the column's code is added as a number.
_MAX_INDICATORS = 24


def is_ordered(column: pd.Series) -> bool:
    """Whether a column holds numbers or times, rather than categories."""
    kind = column.dtype
    return types.is_numeric_dtype(kind) or kind.kind in "mM" or holds_numbers(column)


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for missing. Categories become codes, the most common first."""
    if column.dtype.kind in "mM":
        ticks = column.array.asi8.astype(float)
        return np.where(column.isna(), np.nan, ticks)
    if is_ordered(column):
        return floats(column)
    codes = pd.factorize(column)[0]
    order = np.argsort(-np.bincount(codes + 1, minlength=2)[1:], kind="stable")
    return np.where(codes < 0, np.nan, np.argsort(order)[codes])


def ranked(column: pd.Series) -> np.ndarray:
    """Each value's rank, from 0 to 1, with missing values under the rest: an input for trees."""
    ranks = pd.Series(as_numbers(column)).rank(pct=True)
    return ranks.fillna(-0.25).to_numpy(np.float32)


def standardised(column: pd.Series) -> np.ndarray:
    """One or more columns on a common scale: an input for distances and linear models."""
    values = as_numbers(column)
    missing = np.isnan(values)
    if missing.all():
        return np.zeros((len(values), 1), np.float32)
    parts = [missing] if missing.any() else []
    if is_ordered(column):
        parts.append(_z_scores(values))
    else:
        levels = int(np.nanmax(values)) + 1
        parts += [values == level for level in range(min(levels, _MAX_INDICATORS))]
        if levels > _MAX_INDICATORS:
            parts.append(_z_scores(values))
    return np.column_stack(parts).astype(np.float32)


def _z_scores(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1.0))
