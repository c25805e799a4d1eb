"""Telling test rows that are copies of training rows from rows that are equal by chance."""

import numpy as np
import pandas as pd

from kedro_privacy.risk.singling_out import equivalence_classes
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import at_most
from kedro_privacy.tables.wide import is_sparse

_MIN_SHARE = 0.05
"""Of the test rows. Real tables hold a few repeats, which move a score by less than its noise."""
_MIN_DISTINCT = 10
"""A few rows can be common for a reason, as that of an account which was never used."""
_MIN_ISOLATED = 1 / 3
"""Of the matched rows. Where matches are by chance, some lie in a thin part of the table too."""
_MAX_EXAMINED = 400
"""Matched rows. They give the share that is isolated to within five points."""
_MIN_FINE_VALUES = 50
"""With fewer values, two people may well share one."""
_MIN_EXTRA_AGREEMENT = 0.15
"""How much more often equal rows must share their label than nearly equal rows do."""
_MAX_DISPERSION = 2.0
"""Variance over mean of how often rows repeat. Resampling gives 1 or less. Events that really
recur, as a device's packets do, give far more: a few of them are very common."""
_MIN_Z = 4.0
"""Standard errors. Rows of one group are not independent, so this is set high."""
_MAX_LABEL_VARIATION = 0.1
"""Within a person, as a share of that between people. Below it, the label is the person's."""
_MIN_PEOPLE = 20
"""With fewer, as when the label names the device that `subject` does, no split can part them."""


def repeated_share(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """The share of test rows that equal a training row, or 0 if chance can explain them.

    The tables hold the label too.
    """
    rows = pd.concat([train, test], ignore_index=True)
    codes = equivalence_classes(rows)
    in_train, in_test = np.split(codes, [len(train)])
    matched = np.flatnonzero(np.isin(in_test, in_train))
    share = len(matched) / len(test)
    if share < _MIN_SHARE:
        return 0.0
    # By chance, a test row finds its equal about as often as a training row does.
    among_training = float((np.bincount(in_train)[in_train] > 1).mean())
    if share > among_training + max(0.1, 2 / len(test) ** 0.5):
        return share
    if _same_row_numbers(train.index, test.index, codes):
        return share
    if _equals_give_the_label_away(rows):
        return share
    # Rows that were repeated before the split find their equals on both sides.
    examined, weights = np.unique(in_test[at_most(matched, _MAX_EXAMINED, 0)], return_counts=True)
    isolated = _isolated(rows[~pd.Series(codes).duplicated().to_numpy()], examined)
    copies = weights[isolated].sum() / weights.sum()
    if copies < _MIN_ISOLATED or copies * share < _MIN_SHARE or isolated.sum() < _MIN_DISTINCT:
        return 0.0
    return share


def known_people_share(
    train: LabeledData, test: LabeledData, in_train: np.ndarray, in_test: np.ndarray
) -> float:
    """The share of test rows whose label the training rows hold, as that of the same person.

    A join to orders or visits makes rows that differ, and repeats each person's label.
    `in_train` and `in_test` give each row's person. The share is 0 if a person's label varies.
    """
    shared = np.isin(in_test, in_train)
    if shared.mean() < _MIN_SHARE or len(np.unique(in_test[shared])) < _MIN_PEOPLE:
        return 0.0
    labels = pd.factorize(np.concatenate([train.y, test.y]))[0]
    learned = pd.Series(labels[: len(train)]).groupby(in_train).first()
    within = np.mean(learned[in_test[shared]].to_numpy() != labels[len(train) :][shared])
    between = 1 - np.sum((np.bincount(labels) / len(labels)) ** 2)
    return float(shared.mean()) if within < _MAX_LABEL_VARIATION * between else 0.0


def _equals_give_the_label_away(rows: pd.DataFrame) -> bool:
    """Whether rows with equal features share their label far more often than near misses do.

    In a large table most rows have near misses, copies too. But a label that holds for one exact
    measurement, and neither for the next value nor for that value in other rows, was copied.
    """
    X, labels = rows.iloc[:, :-1], pd.factorize(rows.iloc[:, -1])[0]
    if is_sparse(X):
        return False
    values = X.select_dtypes("number").nunique()
    if X.shape[1] < 2 or values.empty or values.max() < _MIN_FINE_VALUES:
        return False
    finest = values.idxmax()
    measurement = pd.factorize(X[finest], sort=True)[0]
    others = equivalence_classes(X.drop(columns=[finest]))
    table = pd.DataFrame({"measurement": measurement, "others": others, "label": labels})
    groups = table.groupby(["others", "measurement"])["label"]
    # Each distinct row counts once, so that a few common rows decide nothing.
    distinct = groups.agg(label="first", last="last", size="size").reset_index()
    repeated = distinct["size"] > 1
    sizes = distinct["size"][repeated]
    if len(sizes) < _MIN_DISTINCT or sizes.var() > _MAX_DISPERSION * sizes.mean():
        return False
    exact = float((distinct["label"] == distinct["last"])[repeated].mean())
    for kept in ("others", "measurement"):
        neighbour = distinct.groupby(kept)["label"].shift()
        agrees = (distinct["label"] == neighbour)[repeated & neighbour.notna()]
        if len(agrees) < _MIN_DISTINCT:
            return False
        # A share's standard error is at most a half over the root of its count.
        noise = 0.5 * np.sqrt(1 / len(agrees) + 1 / repeated.sum())
        if exact - agrees.mean() < max(_MIN_EXTRA_AGREEMENT, _MIN_Z * noise):
            return False
    return True


def _same_row_numbers(train: pd.Index, test: pd.Index, codes: np.ndarray) -> bool:
    """Whether equal rows also kept the row number that they had before they were copied."""
    numbered = (index.dtype.kind in "iu" and index.name is None for index in (train, test))
    if not all(numbered):
        return False
    first = pd.Series(codes[: len(train)], train)[~train.duplicated()]
    shared = test.isin(first.index)
    equal = first[test[shared]].to_numpy() == codes[len(train) :][shared]
    # Two tables that are each numbered from 0 share their numbers, and hardly any rows.
    return bool(shared.mean() >= _MIN_SHARE and equal.all() and shared.sum() >= _MIN_DISTINCT)


def _isolated(distinct: pd.DataFrame, examined: np.ndarray) -> np.ndarray:
    """Which of the examined rows have no other row nearly like them.

    Where two rows are equal by chance, many more differ from them in a column or two. A copy has
    no such neighbours: sharing all of its values took more than chance.
    """
    if is_sparse(distinct.iloc[:, :-1]):
        distinct = distinct.iloc[:, :-1].sparse.to_dense().join(distinct.iloc[:, -1])
    columns = [pd.factorize(column)[0].astype(np.int32) for _, column in distinct.items()]
    # One category is two columns when one-hot encoded, and wide tables hold derived columns.
    reach = max(2, len(columns) // 10)
    fine = max(_MIN_FINE_VALUES, len(distinct) / 4)
    # An exact measurement is hard to share by chance, so it counts as several columns.
    costs = [reach if column.max() >= fine else 1 for column in columns]
    order = np.argsort([-column.max() for column in columns])
    found = np.zeros(len(examined), bool)
    for at, row in enumerate(examined):
        near, distance = np.arange(len(distinct)), np.zeros(len(distinct), np.int32)
        for j in order:
            distance += costs[j] * (columns[j][near] != columns[j][row])
            near, distance = near[distance <= reach], distance[distance <= reach]
            if len(near) == 1:
                found[at] = True
                break
    return found
