"""Membership inference: telling from a model's output whether a row was trained on."""

import math

import numpy as np
from scipy.stats import rankdata

from kedro_privacy.core.intervals import clustered_share
from kedro_privacy.core.results import Interval
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.risk.results import Risk
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import at_most, clusters

_MAX_ROWS = 10_000
_MIN_ROWS = 10


def membership(
    model: ModelAdapter, train: LabeledData, test: LabeledData, seed: int
) -> Risk | None:
    """How often a training row fits the model better than a test row: the loss attack's AUC."""
    if min(len(train), len(test)) < _MIN_ROWS:
        return None
    splits = [data.take(at_most(np.arange(len(data)), _MAX_ROWS, seed)) for data in (train, test)]
    inside, outside = (_fit(model, data) for data in splits)
    ranks = rankdata(np.concatenate([inside, outside]))
    # Each row's share of wins against the other side. Both sides average to the AUC (DeLong).
    wins = (
        (ranks[: len(inside)] - rankdata(inside)) / len(outside),
        1 - (ranks[len(inside) :] - rankdata(outside)) / len(inside),
    )
    sides = [
        clustered_share(share, clusters(data)) for share, data in zip(wins, splits, strict=True)
    ]
    auc = sides[0].estimate
    below = float(math.hypot(*(auc - side.low for side in sides)))
    above = float(math.hypot(*(side.high - auc for side in sides)))
    return Risk(
        reached=Interval(estimate=auc, low=max(auc - below, 0), high=min(auc + above, 1)),
        baseline=0.5,
        attack="a threshold on the model's error, as an AUC",
        rows=len(inside) + len(outside),
    )


def _fit(model: ModelAdapter, data: LabeledData) -> np.ndarray:
    """How well the model fits each row. Higher is better."""
    scores = model.scores(data.X, data.groups)
    if model.classes is None:
        return -np.abs(scores[:, 0] - data.y)
    return (scores * (data.y[:, None] == model.classes)).sum(axis=1)
