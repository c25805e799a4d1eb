"""Scoring the user's own estimator on a plan, and the loss against the full table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names

from kedro_privacy.core.errors import ConfigError, DataError, ModelError, did_you_mean
from kedro_privacy.core.intervals import HalfSamples
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.minimization import fast_scores
from kedro_privacy.minimization.diagnosis import cause_of_failure
from kedro_privacy.minimization.fast_scores import ScoredRows
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.redaction import redact_errors
from kedro_privacy.tables.labeled_data import LabeledData, RowSubset
from kedro_privacy.tables.splits import Split, clusters

# The estimator is fitted many times, so its rows are capped. Higher caps bring a clone closer to
# the model trained on everything and narrow the intervals, and slow every fit.
MAX_TRAIN_ROWS = 50_000
MAX_TEST_ROWS = 25_000
TRIVIAL = CollectionPlan(())
"""No columns: the model that always gives the same answer."""
_BOUNDED = ("accuracy", "average_precision", "balanced_", "f1", "precision", "recall", "roc_auc")
_RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function")


@dataclass(frozen=True)
class Metric:
    """A scikit-learn scorer, with the name that reports give it."""

    name: str
    scorer: Callable[..., float]
    weighted: bool = True
    """Whether sample weights count in the score, and not only in fitting."""
    keeps_ranking: bool = False
    """Whether a classifier's AUC must stay within the threshold too."""
    by_name: bool = False
    """False for a callable, which may share its name with a scorer and be another."""

    @classmethod
    def of(cls, scoring: Any, classify: bool) -> "Metric":
        if scoring is None:
            # Decisions at 0.5 say little where a class is rare: a far worse model makes the same.
            scoring = "balanced_accuracy" if classify else "r2"
            return cls(scoring, get_scorer(scoring), keeps_ranking=classify, by_name=True)
        if callable(scoring):
            name = getattr(scoring, "__name__", None) or type(scoring).__name__.strip("_")
            return cls(name, scoring)
        if not isinstance(scoring, str) or scoring not in get_scorer_names():
            raise ConfigError(
                f"scoring={scoring!r} is not a scorer.{did_you_mean(scoring, get_scorer_names())} "
                "Give one name from sklearn.metrics.get_scorer_names(), or a callable."
            )
        return cls(scoring, get_scorer(scoring), by_name=True)

    @property
    def is_bounded(self) -> bool:
        """Whether one row can move it only a little, unlike a squared error or a log loss."""
        return self.by_name and self.name.startswith(_BOUNDED)

    @property
    def is_smooth(self) -> bool:
        """Whether it moves with every change in a prediction, and has a cheap interval."""
        return self.by_name and (self.name == "roc_auc" or self.name in fast_scores.OF_NUMBERS)


class Scores(NamedTuple):
    """Each is a score on all the held-out rows, followed by that on each half of them."""

    metric: np.ndarray
    """For a scorer that is slow, the halves are left out until an interval is wanted."""
    ranking: np.ndarray | None
    """The AUC, of a classifier that gives scores."""
    smooth: np.ndarray | None
    """The negative log loss or squared error, which show the smallest change."""


def relative_loss(full: Any, score: Any) -> Any:
    """The share of the full score that is lost. Scores may be negative."""
    return (full - score) / np.maximum(np.abs(full), 1e-12)


def within(loss: float, threshold: float) -> bool:
    return bool(loss <= threshold + 1e-9)


class Replay:
    """A fitted model that predicts once, however many subsets of the rows are then scored."""

    def __init__(self, model: ModelAdapter, data: LabeledData, metric: Metric) -> None:
        self._model, self._data, self._metric = model, data, metric
        self._responses: dict[str, np.ndarray] = {}
        self._asked: Any = None
        self._rows = np.arange(len(data))

    def response(self, method: str) -> np.ndarray:
        if method not in self._responses:
            self._responses[method] = self._model.respond(method, self._data.X, self._data.groups)
        return self._responses[method]

    def score_rows(self, rows: np.ndarray) -> float:
        data, weights = self._data, {}
        if self._metric.weighted and data.weights is not None:
            weights["sample_weight"] = data.weights[rows]
        self._rows = rows
        if self._model.form == "sparse":
            self._asked = self._matrix[rows]
        else:
            self._asked = self._model.to_input(data.X.iloc[rows])
        return float(self._metric.scorer(self, self._asked, data.y[rows], **weights))

    @cached_property
    def _matrix(self) -> Any:
        return self._model.to_input(self._data.X)

    @property
    def classes_(self) -> np.ndarray:
        if self._model.classes is None:
            raise AttributeError("classes_")
        return self._model.classes

    @property
    def _estimator_type(self) -> str:
        """For scikit-learn 1.5. Scorers go by this and the tags, which the model may lack."""
        return "regressor" if self._model.classes is None else "classifier"

    def __sklearn_tags__(self) -> Any:
        like = DummyRegressor() if self._model.classes is None else DummyClassifier()
        return like.__sklearn_tags__()

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model.estimator, name)
        if name not in _RESPONSES:
            return attribute

        def respond(X: Any) -> np.ndarray:
            if X is not self._asked:
                return self._model.respond_to_input(name, X)
            return self.response(name)[self._rows]

        respond.__name__ = name
        return respond


def score_model(
    model: ModelAdapter,
    data: LabeledData,
    metric: Metric,
    halves: HalfSamples,
    intervals: bool = True,
) -> Scores:
    replay, classes = Replay(model, data, metric), model.classes
    weighted = metric.weighted and data.weights is not None
    rows = ScoredRows(data.y, np.asarray(data.weights) if weighted else np.ones(len(data)), halves)
    ranking = smooth = None
    with redact_errors(f"Scoring {model.name} by {metric.name}", data.X):
        if classes is None:
            smooth = fast_scores.neg_mean_squared_error(rows, replay.response("predict"))
        elif hasattr(model.estimator, "predict_proba"):
            chances = replay.response("predict_proba")
            ranking = fast_scores.auc(rows, chances, classes)
            smooth = fast_scores.neg_log_loss(rows, chances, classes)
        elif hasattr(model.estimator, "decision_function"):
            smooth = ranking = fast_scores.auc(rows, model.scores(data.X), classes)
        if metric.by_name and metric.name == "roc_auc" and ranking is not None and _binary(classes):
            values = ranking
        elif fast := _fast_score(metric, classes):
            values = fast(rows, replay.response("predict"))
        elif intervals:
            values = halves.replicate(replay.score_rows)
        else:
            values = np.array([replay.score_rows(np.arange(len(data)))])
    if not np.isfinite(values[0]):
        raise DataError(
            f"{metric.name} is undefined on {len(data)} held-out rows, as happens when a class is "
            "very rare. Merge or drop the rare classes, or choose another scoring."
        )
    return Scores(values, ranking, smooth)


def _binary(classes: np.ndarray | None) -> bool:
    return classes is not None and len(classes) == 2


def _fast_score(metric: Metric, classes: np.ndarray | None) -> fast_scores.Score | None:
    known = fast_scores.OF_NUMBERS if classes is None else fast_scores.OF_CLASSES
    if classes is not None and classes.tolist() == [0, 1]:
        known = known | fast_scores.OF_ZEROS_AND_ONES
    return known.get(metric.name) if metric.by_name else None


@dataclass(eq=False)
class Holdout:
    """Fits the user's estimator on one set of rows and scores it on another, once a plan."""

    model: ModelAdapter
    train: RowSubset
    test: RowSubset
    metric: Metric
    seed: int
    halves: HalfSamples
    _scores: dict[CollectionPlan, Scores] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        model: ModelAdapter,
        data: LabeledData,
        split: Split,
        metric: Metric,
        seed: int,
        halves: HalfSamples | None = None,
    ) -> "Holdout":
        """`halves` are of all of `data`. Holdouts that share them can be pooled."""
        train, test = split.capped(MAX_TRAIN_ROWS, MAX_TEST_ROWS, seed)
        if data.classify:
            # Capping must not lose a class.
            train = np.union1d(train, split.train[~pd.Series(data.y[split.train]).duplicated()])
        halves = (halves or HalfSamples.draw(clusters(data), seed)).take(test)
        return cls(model, RowSubset(data, train), RowSubset(data, test), metric, seed, halves)

    def fit(self, plan: CollectionPlan) -> ModelAdapter:
        train = plan.view(self.train)
        if plan == TRIVIAL:
            dummy = DummyClassifier() if train.classify else DummyRegressor()
            return ModelAdapter(dummy, decision_threshold=self.model.decision_threshold).refit(
                train, self.seed
            )
        with self._explaining_failure(plan):
            return self.model.refit(train, self.seed, self.train.whole.X)

    def knows(self, plan: CollectionPlan, intervals: bool) -> bool:
        return plan in self._scores and (len(self._scores[plan].metric) > 1 or not intervals)

    def scores(self, plan: CollectionPlan, intervals: bool = False) -> Scores:
        if not self.knows(plan, intervals):
            self._scores[plan] = _fit_and_score(self, plan, intervals)
        return self._scores[plan]

    def estimate(self, plan: CollectionPlan) -> float:
        """The plan's score on all the held-out rows."""
        return float(self.scores(plan).metric[0])

    def scores_of(self, model: ModelAdapter, plan: CollectionPlan, intervals: bool) -> Scores:
        test = plan.view(self.test)
        with self._explaining_failure(plan):
            return score_model(model, test, self.metric, self.halves, intervals)

    @contextmanager
    def _explaining_failure(self, plan: CollectionPlan) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            if plan == TRIVIAL:
                raise
            cause = cause_of_failure(self.model, self.train, self.test, plan, self.seed)
            raise ModelError(f"{cause} {error}".strip()) from None

    def remember(self, plan: CollectionPlan, scores: Scores) -> None:
        """Take scores that a worker computed on its copy."""
        self._scores[plan] = scores

    @cached_property
    def resolution(self) -> float:
        """Two models that agree on n rows may still differ on 3 / n of all rows."""
        test = self.test.load(())
        if not test.classify or self.metric.name == "accuracy":
            return 3 / len(test)
        counts = np.bincount(test.labels())
        return float(3 * np.sum(1 / counts) / len(counts) ** 2)


def prefetch(
    holdouts: Sequence[Holdout], plans: Sequence[CollectionPlan], runner: JobRunner
) -> None:
    """Score every plan on every holdout, in parallel."""
    prefetch_pairs([(each, plan) for plan in plans for each in holdouts], runner)


def prefetch_pairs(
    pairs: Sequence[tuple[Holdout, CollectionPlan]], runner: JobRunner, intervals: bool = False
) -> None:
    due = [(each, plan) for each, plan in dict.fromkeys(pairs) if not each.knows(plan, intervals)]
    found = runner.map(_fit_and_score, ((*pair, intervals) for pair in due))
    for (holdout, plan), scores in zip(due, found, strict=True):
        holdout.remember(plan, scores)


def _fit_and_score(holdout: Holdout, plan: CollectionPlan, intervals: bool) -> Scores:
    return holdout.scores_of(holdout.fit(plan), plan, intervals)
