"""Finding each row's id in another table, and proving that the rows are the same ones."""

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import ConfigError, did_you_mean
from kedro_privacy.tables.encoding import as_numbers, is_ordered

# Shared columns prove a join only if shifting the rows would change this many of them. A higher bar
# refuses more right joins, and a lower one accepts more wrong ones.
_MIN_CHANGES = 30
# Shifts that are tried, to notice columns that repeat in a cycle. Each is a pass over the rows.
_MAX_CYCLE = 200


class UnverifiedJoinError(ConfigError):
    """The message finishes the sentence "the id cannot be matched, because ..."."""


def ids_by_index(rows: pd.DataFrame, source: pd.DataFrame, column: str) -> np.ndarray:
    """`source[column]` for each of `rows`.

    An index that was lost and made anew still matches, with the wrong rows. So columns that the
    two tables share must agree, and must vary enough that a wrong match could not.
    """
    if column not in source.columns:
        raise ConfigError(f"there is no column {column!r}.{did_you_mean(column, source.columns)}")
    if source.index.has_duplicates:
        raise UnverifiedJoinError("the index of the table with the id has duplicates")
    positions = source.index.get_indexer(rows.index)
    if (positions < 0).any():
        raise UnverifiedJoinError("some of its index labels are not in the table with the id")
    joined = source.iloc[positions]
    shared = [label for label in rows.columns if label in source.columns]
    if not shared:
        raise UnverifiedJoinError("the two tables share no column that could confirm the match")
    agreeing = [label for label in shared if _agree(rows[label], joined[label])]
    if not agreeing or (len(agreeing) < len(shared) and _by_chance(rows[agreeing]) > 0.01):
        raise UnverifiedJoinError("rows with the same index hold different values in the two")
    if not _irregular(rows[agreeing]):
        raise UnverifiedJoinError("the columns that the two share vary too little to confirm it")
    return joined[column].to_numpy()


def _agree(mine: pd.Series, theirs: pd.Series) -> bool:
    """Equal, or equal but for imputing, scaling, encoding or coarsening."""
    present = mine.notna().to_numpy() & theirs.notna().to_numpy()
    if present.mean() < 0.5:
        return False
    mine, theirs = mine[present], theirs[present]
    if is_ordered(mine) and is_ordered(theirs):
        first, second = as_numbers(mine), as_numbers(theirs)
        if (np.diff(second) >= 0).all() or (np.diff(second) <= 0).all():
            # Sorted values rise together under any shift of the rows.
            return bool(np.allclose(first, second, rtol=1e-12, atol=0))
        steps = np.diff(first[np.lexsort((first, second))])
        rising = (steps >= -1e-6 * np.abs(first).max()).all()
        return bool(rising and _determines(second, first.astype(np.float32)))
    if (mine.astype(str).to_numpy() == theirs.astype(str).to_numpy()).all():
        return True
    # Any two columns of distinct values determine each other, so they prove nothing.
    repeats = theirs.nunique() < len(theirs) / 4
    return repeats and _determines(theirs.to_numpy(), mine.to_numpy())


def _determines(cause: np.ndarray, effect: np.ndarray) -> bool:
    return bool(pd.Series(effect).groupby(pd.factorize(cause)[0]).nunique().max() == 1)


def _irregular(columns: pd.DataFrame) -> bool:
    """Whether the rows change often and in no cycle, so that shifted rows could not agree."""
    rows = pd.util.hash_pandas_object(columns, index=False).to_numpy()
    needed = min(_MIN_CHANGES, len(rows) // 4)
    shifts = range(1, min(_MAX_CYCLE, len(rows) // 2))
    return all(np.count_nonzero(rows[shift:] != rows[:-shift]) >= needed for shift in shifts)


def _by_chance(columns: pd.DataFrame) -> float:
    """How often two rows drawn at random are alike."""
    shares = pd.util.hash_pandas_object(columns, index=False).value_counts(normalize=True)
    return float((shares**2).sum())
