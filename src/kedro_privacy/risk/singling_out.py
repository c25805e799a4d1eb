"""Singling out: a row that no other person's row looks like."""

import numpy as np
import pandas as pd

from kedro_privacy.core.intervals import clustered_share
from kedro_privacy.risk.results import Risk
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
    """The share of `rows` that stand alone in the whole of `view`."""
    alone = singled_out(equivalence_classes(view), data.people)[rows]
    return Risk(
        reached=clustered_share(alone, clusters(data.take(rows))),
        baseline=float(singled_out(np.zeros(len(data), int), data.people).mean()),
        attack=f"exact match among {len(data):,} rows",
        rows=len(rows),
    )
