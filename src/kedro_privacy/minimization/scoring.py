"""Scoring the user's own estimator on a plan, and the loss against the full table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names

from kedro_privacy.core.errors import ConfigError, DataError, ModelError, did_you_mean
from kedro_privacy.core.intervals import ALPHA, HalfSamples
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.core.results import Interval
from kedro_privacy.minimization.diagnosis import cause_of_failure
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.redaction import redact_errors
from kedro_privacy.tables.labeled_data import LabeledData, RowSubset
from kedro_privacy.tables.splits import Split, clusters

MAX_TRAIN_ROWS = 50_000
MAX_TEST_ROWS = 25_000
TRIVIAL = CollectionPlan(())
"""No columns: the model that always gives the same answer."""
_RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function")


@dataclass(frozen=True)
class Metric:
    name: str
    scorer: Callable[..., float]
    weighted: bool = True
    """Whether sample weights count in the score, and not only in fitting."""

    @classmethod
    def of(cls, scoring: Any, classify: bool) -> "Metric":
        if scoring is None:
            scoring = "balanced_accuracy" if classify else "r2"
        if callable(scoring):
            name = getattr(scoring, "__name__", None) or type(scoring).__name__.strip("_")
            return cls(name, scoring)
        if not isinstance(scoring, str) or scoring not in get_scorer_names():
            raise ConfigError(
                f"scoring={scoring!r} is not a scorer.{did_you_mean(scoring, get_scorer_names())} "
                "Give one name from sklearn.metrics.get_scorer_names(), or a callable."
            )
        return cls(scoring, get_scorer(scoring))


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
            if name not in self._responses:
                self._responses[name] = self._model.respond(name, self._data.X, self._data.groups)
            return self._responses[name][self._rows]

        respond.__name__ = name
        return respond


def score_model(
    model: ModelAdapter, data: LabeledData, metric: Metric, halves: HalfSamples | None
) -> np.ndarray:
    """The score on all rows, followed by that on each half if there are any."""
    replay = Replay(model, data, metric)
    with redact_errors(f"Scoring {model.name} by {metric.name}", data.X):
        if halves is None:
            values = np.array([replay.score_rows(np.arange(len(data)))])
        else:
            values = halves.replicate(replay.score_rows)
    if not np.isfinite(values[0]):
        raise DataError(
            f"{metric.name} is undefined on {len(data)} held-out rows, as happens when a class is "
            "very rare. Merge or drop the rare classes, or choose another scoring."
        )
    return values


@dataclass(eq=False)
class Holdout:
    """Fits the user's estimator on one set of rows and scores it on another, once a plan."""

    model: ModelAdapter
    train: RowSubset
    test: RowSubset
    metric: Metric
    seed: int
    halves: HalfSamples | None = None
    _scores: dict[CollectionPlan, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        model: ModelAdapter,
        data: LabeledData,
        split: Split,
        metric: Metric,
        seed: int,
        intervals: bool,
    ) -> "Holdout":
        train, test = split.capped(MAX_TRAIN_ROWS, MAX_TEST_ROWS, seed)
        if data.classify:
            # Capping must not lose a class.
            train = np.union1d(train, split.train[~pd.Series(data.y[split.train]).duplicated()])
        held_out = RowSubset(data, test)
        halves = HalfSamples.draw(clusters(held_out.load(())), seed) if intervals else None
        return cls(model, RowSubset(data, train), held_out, metric, seed, halves)

    def fit(self, plan: CollectionPlan) -> ModelAdapter:
        train = plan.view(self.train)
        if plan == TRIVIAL:
            dummy = DummyClassifier() if train.classify else DummyRegressor()
            return ModelAdapter(dummy, decision_threshold=self.model.decision_threshold).refit(
                train, self.seed
            )
        with self._explaining_failure(plan):
            return self.model.refit(train, self.seed, self.train.whole.X)

    def scores(self, plan: CollectionPlan) -> np.ndarray:
        if plan not in self._scores:
            self._scores[plan] = _fit_and_score(self, plan)
        return self._scores[plan]

    def scores_of(self, model: ModelAdapter, plan: CollectionPlan) -> np.ndarray:
        test = plan.view(self.test)
        with self._explaining_failure(plan):
            return score_model(model, test, self.metric, self.halves)

    @contextmanager
    def _explaining_failure(self, plan: CollectionPlan) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            if plan == TRIVIAL:
                raise
            cause = cause_of_failure(self.model, self.train, self.test, plan, self.seed)
            raise ModelError(f"{cause} {error}".strip()) from None

    def remember(self, plan: CollectionPlan, scores: np.ndarray) -> None:
        """Take scores that a worker computed on its copy."""
        self._scores[plan] = scores

    def score(self, plan: CollectionPlan) -> Interval:
        assert self.halves is not None
        return self.halves.interval(self.scores(plan))

    def loss(
        self, reference: CollectionPlan, plan: CollectionPlan, alpha: float = ALPHA
    ) -> Interval:
        """The paired loss of `plan`, relative to the score of `reference`."""
        assert self.halves is not None
        if plan == reference:
            return Interval(estimate=0.0, low=0.0, high=0.0)
        losses = relative_loss(self.scores(reference), self.scores(plan))
        return self.halves.interval(losses, unseen=self.resolution, alpha=alpha)

    @property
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


def prefetch_pairs(pairs: Sequence[tuple[Holdout, CollectionPlan]], runner: JobRunner) -> None:
    due = [(each, plan) for each, plan in dict.fromkeys(pairs) if plan not in each._scores]
    for (holdout, plan), values in zip(due, runner.map(_fit_and_score, due), strict=True):
        holdout.remember(plan, values)


def _fit_and_score(holdout: Holdout, plan: CollectionPlan) -> np.ndarray:
    return holdout.scores_of(holdout.fit(plan), plan)
