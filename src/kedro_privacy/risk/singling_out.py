"""Singling out: a row that no other person's row looks like."""

import numpy as np
import pandas as pd

from kedro_privacy.core.intervals import clustered_share
from kedro_privacy.risk.results import Risk
from kedro_privacy.tables.copies import row_codes, value_codes
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import clusters


def equivalence_classes(X: pd.DataFrame) -> np.ndarray:
    """A code a row, which rows share when they are equal in every column."""
    hashes = pd.util.hash_pandas_object(X, index=False)
    return pd.factorize(hashes)[0]


def singled_out(codes: np.ndarray, people: np.ndarray | None) -> np.ndarray:
    """Which rows share their code with nobody else. One's own other rows give no cover."""
    if people is None:
        return np.bincount(codes)[codes] == 1
    someone = np.empty(codes.max() + 1, people.dtype)
    someone[codes] = people
    return np.bincount(codes, weights=people != someone[codes])[codes] == 0


def singling_out(data: LabeledData, view: pd.DataFrame, rows: np.ndarray) -> Risk:
    """The share of `rows` that stand alone in the whole of `view`.

    A copy of a row is no second person to hide behind, and noise in the last decimal hides nobody.
    """
    people = data.originals if data.people is None else data.people
    codes = row_codes((value_codes(column) for _, column in view.items()), len(view))
    # A copy counts as its original, or a changed last digit would make it one more kind of row.
    alone = singled_out(codes[data.originals], people)
    units = people[rows] if data.people is None else clusters(data.take(rows))
    once = np.unique(data.originals[rows], return_index=True)[1]
    # Repeating the rows that are not alone must not thin out those that are.
    shares = (clustered_share(alone[rows][at], units[at]) for at in (slice(None), once))
    copies = len(data) - len(np.unique(data.originals))
    return Risk(
        reached=max(shares, key=lambda share: share.estimate),
        baseline=float(singled_out(np.zeros(len(data), int), people).mean()),
        attack=f"exact match among {len(data):,} rows"
        + (f", of which {copies:,} are taken for copies" if copies else ""),
        rows=len(rows),
    )
