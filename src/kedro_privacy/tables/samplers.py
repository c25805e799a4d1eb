"""Noticing that an over-sampler ran first, and invented people from their numeric ids."""

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import DataError

SAMPLER_FIX = (
    "If a sampler such as SMOTE comes before the minimiser in the Pipeline, move it after: it "
    "adds or removes rows, and their ids are no longer people's. Otherwise pass one id a row."
)
# Samplers append their rows. All of this many last rows must be blends, which is rare by chance.
_ROWS_EXAMINED = 8
# A blend lies between two near rows. Every pair of these is compared, so the cost is their square.
_NEIGHBOURS = 300


def refuse_invented_people(X: pd.DataFrame, y: np.ndarray, ids: np.ndarray) -> None:
    """SMOTE appends rows that lie between two real ones, and treats the id as a number too."""
    if ids.dtype.kind not in "iuf" or len(ids) < 4 * _ROWS_EXAMINED:
        return
    fractional = ids % 1 > 0
    whole_then_fractional = fractional.any() and not fractional[: 2 * _ROWS_EXAMINED].any()
    # Integer ids are cast back to integers, so only the other columns can give those away.
    if whole_then_fractional or _ends_in_blends(X, y):
        raise DataError(
            f"The last rows of X, ids included, are blends of other rows. {SAMPLER_FIX}"
        )


def _ends_in_blends(X: pd.DataFrame, y: np.ndarray) -> bool:
    values = X.select_dtypes("floating").iloc[:, :20].to_numpy(float, na_value=np.nan)
    if values.shape[1] < 3 or np.isnan(values).any():
        return False

    def is_blend(row: int) -> bool:
        offsets = values[y == y[row]] - values[row]
        lengths = np.linalg.norm(offsets, axis=1)
        near = np.argsort(lengths)[:_NEIGHBOURS]
        near = near[lengths[near] > 0]
        directions = offsets[near] / lengths[near, None]
        return bool((directions @ directions.T < -1 + 1e-9).any())

    # Values on a grid line up by chance, but then the first rows do so as well.
    last = range(-_ROWS_EXAMINED, 0)
    return all(map(is_blend, last)) and sum(map(is_blend, range(_ROWS_EXAMINED))) < len(last) / 2
