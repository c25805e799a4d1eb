"""Linking: telling that two rows are one person's, without having seen that person."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier

from kedro_privacy.core.intervals import clustered_share
from kedro_privacy.risk.results import Risk
from kedro_privacy.tables.encoding import ranked
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.wide import WIDE, rows_of, stacked

# Each half needs a few people, or the adversary learns those people and not what links rows.
MIN_PEOPLE = 6
# Comparisons in each half, to train on and to test on. More make a stronger and slower attack.
_PAIRS = 2_000


def linking(
    data: LabeledData, view: pd.DataFrame, known: np.ndarray, rows: np.ndarray, seed: int
) -> Risk | None:
    """How often, shown a row and two others of its class, the adversary picks the same person's.

    People are split in two. The adversary learns on one half what makes rows alike, and is tested
    on the other, then the halves swap. Each of `rows` is compared with rows from `known`.
    """
    assert data.people is not None
    rng = np.random.default_rng(seed)
    half = rng.permutation(data.people.max() + 1)[data.people] % 2
    if len(np.unique(data.people[rows])) < MIN_PEOPLE:
        return None
    hits, people = [], []
    for side in (0, 1):
        train_pool, test_pool = known[half[known] != side], known[half[known] == side]
        train = _triples(data, train_pool, train_pool, rng)
        test = _triples(data, rows[half[rows] == side], test_pool, rng)
        if min(len(train), len(test)) < 5:
            return None
        used, at = np.unique(np.vstack([train, test]), return_inverse=True)
        columns = (ranked(column)[:, None] for _, column in rows_of(view, used).items())
        numbers = stacked(columns, view.shape[1] > WIDE)
        anchor, own, other = (numbers[each] for each in at.reshape(-1, 3).T)
        join = sparse.bmat if sparse.issparse(numbers) else np.block
        cut = len(train)
        X_train, X_test = (
            join([[abs(anchor[part] - x[part]), anchor[part] + x[part]] for x in (own, other)])
            for part in (slice(cut), slice(cut, None))
        )
        model = ExtraTreesClassifier(50, min_samples_leaf=3, random_state=seed)
        model.fit(X_train, np.repeat([1, 0], cut))
        lead = np.subtract(*np.split(model.predict_proba(X_test)[:, 1], 2))
        hits.append((np.sign(lead) + 1) / 2)
        people.append(data.people[test[:, 0]])
    return Risk(
        reached=clustered_share(np.concatenate(hits), np.concatenate(people)),
        baseline=0.5,
        attack="extra trees on pairs of rows, for people it has not seen",
        rows=sum(map(len, hits)),
    )


def _triples(
    data: LabeledData, rows: np.ndarray, pool: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Rows of an anchor, another row of that person, and one of somebody else, all of one class."""
    assert data.people is not None
    if not len(rows) or not len(pool):
        return np.empty((0, 3), int)
    strata = data.labels() if data.classify else np.zeros(len(data), int)
    anchors = rng.permutation(rows)[: 2 * _PAIRS]

    def partners(keys: np.ndarray) -> np.ndarray:
        ordered = pool[np.argsort(keys[pool], kind="stable")]
        low, high = (
            np.searchsorted(keys[ordered], keys[anchors], side) for side in ("left", "right")
        )
        drawn = low + (rng.random(len(anchors)) * (high - low)).astype(int)
        return np.where(high > low, ordered[np.minimum(drawn, len(pool) - 1)], anchors)

    own, other = partners(data.people * len(data) + strata), partners(strata)
    usable = (own != anchors) & (data.people[other] != data.people[anchors])
    return np.column_stack([anchors, own, other])[usable][:_PAIRS]
