"""Membership inference: telling from a model's output whether a row was trained on."""

import math

import numpy as np
from scipy.stats import rankdata

from kedro_privacy.core.intervals import clustered_share
from kedro_privacy.core.results import Interval
from kedro_privacy.risk.results import Risk
from kedro_privacy.tables.refitting import Refitted, guarded
from kedro_privacy.tables.splits import at_most, clusters
from kedro_privacy.tables.task import Task

_MOST_ROWS = 10_000
_LEAST_ROWS = 10


def membership(model: Refitted, train: Task, test: Task, seed: int) -> Risk | None:
    """How often a training row fits the model better than a test row: the loss attack's AUC."""
    if min(len(train), len(test)) < _LEAST_ROWS:
        return None
    tasks = [task.take(at_most(np.arange(len(task)), _MOST_ROWS, seed)) for task in (train, test)]
    inside, outside = (_fit(model, task) for task in tasks)
    ranks = rankdata(np.concatenate([inside, outside]))
    # Each row's share of wins against the other side. Both sides average to the AUC (DeLong).
    wins = (
        (ranks[: len(inside)] - rankdata(inside)) / len(outside),
        1 - (ranks[len(inside) :] - rankdata(outside)) / len(inside),
    )
    sides = [
        clustered_share(share, clusters(task)) for share, task in zip(wins, tasks, strict=True)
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


def _fit(model: Refitted, task: Task) -> np.ndarray:
    """How well the model fits each row. Higher is better."""
    estimator, X = model.estimator, model.shown(task.X.copy())
    with guarded(f"Predicting with {type(estimator).__name__}", task.X):
        for method in ("predict_proba", "decision_function") * task.classify:
            if hasattr(estimator, method):
                scores = np.asarray(getattr(estimator, method)(X))
                scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
                right = np.asarray(estimator.classes_)[None, :] == task.y[:, None]
                if scores.shape == right.shape:
                    return (scores * right).sum(axis=1)
        predicted = np.ravel(estimator.predict(X))
    return (predicted == task.y).astype(float) if task.classify else -np.abs(predicted - task.y)
