"""Finding test rows that a sampler such as SMOTE made up before the split."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from kedro_privacy.assessment.unscaled import is_unnamed
from kedro_privacy.tables.wide import is_sparse

_WHOLE = 0.99
"""Of a class's test rows. Finding so many shows that the node leaves real rows as they are."""
_MIN_SHARE = 0.05
"""Of the test rows. Fewer move a score by less than its noise."""


def synthetic_share(test: pd.DataFrame, y: np.ndarray, given: Iterable[pd.DataFrame]) -> float:
    """The share of test rows that are in none of the tables which a resampling node was `given`.

    A sampler adds to some classes and leaves the largest alone. So the share is 0 unless one class
    is found whole: otherwise the node changed the values, and nothing can be told.
    """
    if is_sparse(test):
        return 0.0
    found = np.zeros(len(test), bool)
    for table in given:
        found |= _is_in(test, table)
    missing = float((~found).mean())
    is_comparable = (pd.Series(found).groupby(y).mean() >= _WHOLE).any()
    return missing if is_comparable and missing >= _MIN_SHARE else 0.0


def _is_in(rows: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    if (is_unnamed(rows) or is_unnamed(table)) and rows.shape[1] == table.shape[1]:
        table = table.set_axis(rows.columns, axis=1)
    # Samplers blend numbers. The node may also fill in blanks.
    numeric = (each.select_dtypes("number").dropna(axis=1).columns for each in (rows, table))
    shared = pd.Index.intersection(*numeric)
    if shared.empty or is_sparse(table) or len(shared) < rows.select_dtypes("number").shape[1] / 2:
        return np.zeros(len(rows), bool)
    ours, theirs = (
        pd.util.hash_pandas_object(each[shared].astype(np.float32), index=False)
        for each in (rows, table)
    )
    return np.asarray(ours.isin(theirs))
