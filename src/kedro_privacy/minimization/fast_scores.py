"""scikit-learn's common scores, on all rows and on every half-sample at once.

A scorer spends far longer checking its input than scoring it, and an interval needs 32 calls. These
give the same values from sums over groups of rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kedro_privacy.core.intervals import HalfSamples

_MIN_PROBABILITY = 1e-3
"""A forest gives some rows a probability of 0, whose logarithm would outweigh all the others."""


@dataclass(frozen=True)
class ScoredRows:
    y: np.ndarray
    weights: np.ndarray
    halves: HalfSamples

    def total(self, values: np.ndarray) -> np.ndarray:
        return self.halves.totals(values * self.weights)

    def mean(self, values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        among = np.ones(len(values)) if among is None else among
        return _ratio(self.total(values * among), self.total(among), np.nan)


def accuracy(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    return rows.mean(predicted == rows.y)


def balanced_accuracy(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    right = predicted == rows.y
    return np.nanmean([rows.mean(right, rows.y == label) for label in pd.unique(rows.y)], axis=0)


def precision(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    return np.nan_to_num(rows.mean(rows.y == 1, predicted == 1))


def recall(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    return np.nan_to_num(rows.mean(predicted == 1, rows.y == 1))


def f1(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    positive, chosen = rows.y == 1, predicted == 1
    return _ratio(2 * rows.total(positive & chosen), rows.total(positive) + rows.total(chosen), 0.0)


def neg_mean_squared_error(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    return -rows.mean((predicted - rows.y) ** 2.0)


def neg_root_mean_squared_error(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    return -np.sqrt(-neg_mean_squared_error(rows, predicted))


def neg_mean_absolute_error(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    return -rows.mean(np.abs(predicted - rows.y))


def r2(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    centred = rows.y - rows.y.mean()
    variance = rows.mean(centred**2) - rows.mean(centred) ** 2
    return 1 + _ratio(neg_mean_squared_error(rows, predicted), variance, np.nan)


def auc(rows: ScoredRows, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The area under the ROC curve; with several classes, the mean of each against the rest."""
    columns = [1] if len(classes) == 2 else range(len(classes))
    members = ((scores[:, k], rows.y == classes[k]) for k in columns)
    areas = [_area(rows, score, own) for score, own in members if 0 < own.sum() < len(own)]
    return np.mean(areas, axis=0) if areas else rows.total(np.full(len(rows.y), np.nan))


def neg_log_loss(rows: ScoredRows, chances: np.ndarray, classes: np.ndarray) -> np.ndarray:
    right = (chances * (rows.y[:, None] == classes)).sum(axis=1)
    return rows.mean(np.log(np.maximum(right, _MIN_PROBABILITY)))


Score = Callable[[ScoredRows, np.ndarray], np.ndarray]
OF_CLASSES: dict[str, Score] = {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy}
OF_ZEROS_AND_ONES: dict[str, Score] = {"precision": precision, "recall": recall, "f1": f1}
OF_NUMBERS: dict[str, Score] = {
    "r2": r2,
    "neg_mean_squared_error": neg_mean_squared_error,
    "neg_root_mean_squared_error": neg_root_mean_squared_error,
    "neg_mean_absolute_error": neg_mean_absolute_error,
}


def _area(rows: ScoredRows, score: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Exact on all rows. On a half it is DeLong's linear approximation, from each row's wins."""
    level = np.unique(score, return_inverse=True)[1]

    def share_under(side: np.ndarray) -> np.ndarray:
        mass = np.bincount(level, rows.weights * side)
        return ((np.cumsum(mass) - mass / 2) / max(mass.sum(), 1e-300))[level]

    of_positives = rows.mean(share_under(~positive), positive)
    of_negatives = rows.mean(1 - share_under(positive), ~positive)
    whole = of_positives[0]
    # A half with no row of one side says nothing of that side.
    return whole + np.nan_to_num(of_positives - whole) + np.nan_to_num(of_negatives - whole)


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), otherwise), where=bottom > 0)
