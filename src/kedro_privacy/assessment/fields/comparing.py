"""Which columns of a node's output differ between two runs, also where its rows differ."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from kedro_privacy.assessment.fields.probes import Table, hashes, row_hashes

_ROUNDING = 1e-5
"""Of a column's range. A sum of 32-bit floats differs this much in another order."""
_MIN_MATCHED = 20
"""On fewer rows in common, a column that did change may look the same."""
_MIN_AGREEMENT = 0.98
"""A scaler or imputer that is fitted on other rows moves its column, but keeps this much order."""


def same(before: pd.Series, after: pd.Series | None) -> bool:
    if after is None or len(before) != len(after):
        return False
    if before.array.equals(after.array):
        return True
    if before.dtype.kind in "biuf" and after.dtype.kind in "biuf":
        old, new = (each.to_numpy(float, na_value=np.nan) for each in (before, after))
        if before.dtype.kind == after.dtype.kind == "f":
            finite = old[np.isfinite(old)]
            # By the spread, or a time in seconds since 1970 could move by hours unseen.
            room = _ROUNDING * np.ptp(finite) if len(finite) else 0
            return bool(np.allclose(old, new, rtol=1e-12, atol=room, equal_nan=True))
        return bool(np.array_equal(old, new, equal_nan=True))
    return bool((hashes(before) == hashes(after)).all())


def same_rows(before: Table, after: Table) -> bool:
    return bool(before.row_labels.equals(after.row_labels))


def changed_columns(before: Table, after: Table) -> set[str]:
    return {name for name, old in before.columns.items() if not same(old, after.columns.get(name))}


def is_copy(column: pd.Series, original: pd.Series) -> bool:
    """Whether it varies, and has no value that `original` lacks."""
    values = _distinct(column)
    return len(values) > 1 and bool(pd.Index(values).isin(_distinct(original)).all())


def overlap(one: pd.Series, other: pd.Series) -> bool:
    """Whether most values of one of them are values of the other."""
    fewer, more = sorted(map(_distinct, (one, other)), key=len)
    return len(fewer) > 0 and bool(pd.Index(fewer).isin(more).mean() >= 0.5)


def is_unique(column: pd.Series) -> bool:
    return len(_distinct(column)) == len(column)


def _distinct(column: pd.Series) -> np.ndarray:
    """Numbers count as floats, since a join may have made them so."""
    filled = column.dropna()
    return np.asarray(
        pd.unique(hashes(filled.astype(float) if filled.dtype.kind in "iuf" else filled))
    )


def stayed_in_place(before: Table, after: Table) -> bool:
    """Whether the rows are the same ones in the same order, as a column that is intact shows."""
    return same_rows(before, after) and _has_intact_column(before, after)


def changed_on_common_rows(before: Table, after: Table, copies: Collection[str]) -> set[str] | None:
    """None if the rows cannot be matched, by their index or by the columns that are `copies`."""
    by_index = _matched(before.row_labels, after.row_labels)
    old, new = before.take(by_index[0]), after.take(by_index[1])
    if len(old) < _MIN_MATCHED or not _has_intact_column(old, new):
        shared = [name for name in copies if name in after.columns]
        keys = (
            pd.Index(row_hashes([hashes(each.columns[n]) for n in shared], len(each)))
            for each in (before, after)
        )
        by_values = _matched(*keys)
        old, new = before.take(by_values[0]), after.take(by_values[1])
    if len(old) < _MIN_MATCHED:
        return None
    return {
        name
        for name in changed_columns(old, new)
        # A dummy's column is not made once the filter leaves no row of its category.
        if name in new.columns and not _agree(old.columns[name], new.columns[name])
    }


def departs(stored: Table, made: Table, names: Collection[str]) -> bool:
    """Whether the same rows have other numbers in one of these columns.

    Storing may change an index, a text's type or the last digits, so none of those counts.
    """
    if len(stored) != len(made):
        return False
    pairs = ((stored.columns[name], made.columns[name]) for name in names)
    numeric = (pair for pair in pairs if all(each.dtype.kind in "biuf" for each in pair))
    differs = any(not (same(*pair) or _agree(*pair)) for pair in numeric)
    return differs and _has_intact_column(stored, made)


def _matched(before: pd.Index, after: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the keys that each side has just once."""
    old, new = (np.flatnonzero(~keys.duplicated(keep=False)) for keys in (before, after))
    found = after[new].get_indexer(before[old])
    return old[found >= 0], new[found[found >= 0]]


def _has_intact_column(before: Table, after: Table) -> bool:
    """One that varies enough not to be intact by chance."""
    return any(
        same(column, after.columns.get(name))
        and len(column) - np.unique(hashes(column), return_counts=True)[1].max(initial=0)
        >= min(_MIN_MATCHED, len(column) / 4)
        for name, column in before.columns.items()
    )


def _agree(before: pd.Series, after: pd.Series) -> bool:
    if before.dtype.kind in "biuf" and after.dtype.kind in "biuf":
        ranks = [
            pd.Series(each.to_numpy(float, na_value=np.nan)).rank(na_option="top")
            for each in (before, after)
        ]
        if all(each.nunique() > 1 for each in ranks):
            return bool(ranks[0].corr(ranks[1]) >= _MIN_AGREEMENT)
        return bool(ranks[0].equals(ranks[1]))
    return bool((hashes(before) == hashes(after)).mean() >= _MIN_AGREEMENT)
