"""The scikit-learn transformer."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from kedro_privacy.core.errors import ConfigError, DataError, PrivacyWarning, listed
from kedro_privacy.core.work import Work
from kedro_privacy.minimization.problem import TOO_FEW_ROWS, WEAK_MODEL, Problem
from kedro_privacy.minimization.scoring import Metric
from kedro_privacy.tables.encoding import as_numbers, is_ordered
from kedro_privacy.tables.refitting import classifies
from kedro_privacy.tables.task import as_frame, column_names, locate, make_task


class FeatureMinimizer(TransformerMixin, MetaEstimatorMixin, BaseEstimator):
    """Drop the features that identify people, within a stated loss of score.

    Of the feature sets on which `estimator` scores at least ``1 - threshold`` of its score on all
    features, it looks for the one from which an adversary least often names the person. Where
    people have one row each, or there are no ids, it looks for the fewest unique rows.

    Parameters
    ----------
    estimator : estimator
        Your model, or your whole Pipeline. Only clones are fitted.
    threshold : float, default=0.01
        The share of the score that may be lost: 0.01 is 1%. It bounds the estimated loss.
    scoring : str or callable, default=None
        Any scikit-learn scorer. By default balanced accuracy, or R² for a regressor.
    subject_column : str or int, default=None
        The column of X that says whose row it is. It is never a feature, and never output.
    coarsen : bool, default=False
        Must be False: columns are kept whole or dropped.
    keep : sequence of str or int, default=()
        Columns that stay whatever they cost.
    feature_groups : mapping or sequence of sequences, default=None
        Columns that stay or go together, such as one sensor's or a one-hot block.
    adversary : classifier, default=None
        Measures identification in place of the strongest of the built-in panel.
    cv : int, splitter or iterable of splits, default=None
        By default five blocks in row order within each person and class. A group splitter gets
        the subjects as its groups.
    max_time : float, default=None
        Seconds. The search stops early enough to leave time for the final measurements, which
        always run, and returns the best so far.
    n_jobs : int, default=None
        Workers, through joblib. The result does not depend on it.
    random_state : int or RandomState, default=None
        Seeds the splits, the search, and any part of `estimator` that has no seed.
    verbose : int, default=0
        Above 0, shows a progress bar with the time left.

    Attributes
    ----------
    report_ : Minimization
        What was kept, and the score and risk before and after. Print it.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> minimizer = FeatureMinimizer(GaussianNB(), threshold=0.03, random_state=0)
    >>> minimizer.fit_transform(X.iloc[:, :6], y).shape[1] < 6
    True
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"subjects": True}

    def __init__(
        self,
        estimator: Any,
        *,
        threshold: float = 0.01,
        scoring: Any = None,
        subject_column: Hashable = None,
        coarsen: bool = False,
        keep: Sequence[Hashable] = (),
        feature_groups: Mapping[str, Sequence[Hashable]]
        | Sequence[Sequence[Hashable]]
        | None = None,
        adversary: Any = None,
        cv: Any = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.scoring = scoring
        self.subject_column = subject_column
        self.coarsen = coarsen
        self.keep = keep
        self.feature_groups = feature_groups
        self.adversary = adversary
        self.cv = cv
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, subjects: Any = None) -> "FeatureMinimizer":
        """Choose the features. `subjects` holds one id a row, unless `subject_column` is set."""
        self._check_parameters()
        problem = self._problem(X, y, subjects)
        with Work(self.n_jobs, self.max_time, self.verbose > 0) as work:
            with work.stage("Searching", 0.0, 0.85):
                plan = problem.choose(self.threshold, work)
            with work.stage("Measuring", 0.85, 1.0):
                report = problem.measure(plan, self.threshold, work)
        for note in report.notes:
            if note in (WEAK_MODEL, TOO_FEW_ROWS):
                warnings.warn(note, PrivacyWarning, stacklevel=2)
        frame = as_frame(X)
        self.n_features_in_ = frame.shape[1]
        if hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if column_names(frame) == tuple(frame.columns):
            self.feature_names_in_ = np.asarray(frame.columns, dtype=object)
        self._support = frame.columns.isin(plan.apply(problem.task.X).columns)
        self.report_ = report
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns. The others need not be there."""
        check_is_fitted(self)
        frame = as_frame(X)
        kept = self._kept(frame)
        infinite = kept.select_dtypes("floating").isin([np.inf, -np.inf]).any()
        if infinite.any():
            raise DataError(
                f"X has infinite values in {listed(infinite.index[infinite])}. Clip them, or make "
                "them missing."
            )
        return kept.copy() if isinstance(X, pd.DataFrame) else kept.to_numpy(copy=True)

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Which of the columns given to `fit` are kept: a mask, or their positions."""
        check_is_fitted(self)
        return np.flatnonzero(self._support) if indices else self._support.copy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the kept columns."""
        check_is_fitted(self)
        known = getattr(self, "feature_names_in_", None)
        if input_features is None:
            default = [f"x{j}" for j in range(self.n_features_in_)]
            input_features = default if known is None else known
        elif known is not None and not np.array_equal(known, input_features):
            raise ConfigError("input_features is not equal to feature_names_in_.")
        elif len(input_features) != self.n_features_in_:
            raise ConfigError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(input_features)}."
            )
        return np.asarray(input_features, dtype=object)[self._support]

    def _kept(self, frame: pd.DataFrame) -> pd.DataFrame:
        if hasattr(self, "feature_names_in_") and any(isinstance(c, str) for c in frame.columns):
            names = list(self.get_feature_names_out())
            if absent := [name for name in names if name not in frame.columns]:
                raise DataError(f"X lacks {listed(absent)}, which the minimiser kept. Add them.")
            return frame[names]
        if frame.shape[1] == self.n_features_in_:
            return frame.iloc[:, self._support]
        if frame.shape[1] == self._support.sum() and hasattr(self, "feature_names_in_"):
            return frame
        raise DataError(
            f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
            f"{self.n_features_in_} features as input. To pass only the kept ones, fit and "
            "transform DataFrames with named columns."
        )

    def _problem(self, X: Any, y: Any, subjects: Any) -> Problem:
        classify = classifies(self.estimator)
        task = make_task(
            X, y, classify=classify, subjects=subjects, subject_column=self.subject_column
        )
        frame = as_frame(X)

        def positions(columns: Any, argument: str) -> tuple[int, ...]:
            wanted = [columns] if isinstance(columns, str | int) else list(columns)
            found = task.X.columns.get_indexer(frame.columns[locate(frame, wanted, argument)])
            if (found < 0).any():
                raise ConfigError(f"{argument} names the subject column, which is never output.")
            return tuple(sorted({int(position) for position in found}))

        given = self.feature_groups if self.feature_groups is not None else ()
        members = given.values() if isinstance(given, Mapping) else given
        groups = tuple(filter(None, (positions(group, "feature_groups") for group in members)))
        grouped = pd.Index([task.names[j] for group in groups for j in group])
        if grouped.has_duplicates:
            raise ConfigError(
                f"feature_groups puts {listed(grouped[grouped.duplicated()])} in two groups. "
                "Merge those groups."
            )
        return Problem(
            self.estimator,
            task,
            Metric.of(self.scoring, classify),
            seed=int(check_random_state(self.random_state).randint(2**30)),
            keep=frozenset(positions(self.keep, "keep")),
            groups=groups,
            adversary=self.adversary,
            cv=self.cv,
        )

    def _check_parameters(self) -> None:
        check_threshold(self.threshold)
        for name, model in (("estimator", self.estimator), ("adversary", self.adversary)):
            usable = hasattr(model, "fit") and not isinstance(model, type)
            if not usable and (name == "estimator" or model is not None):
                raise ConfigError(f"{name} must be a model, such as RandomForestClassifier().")
        if self.adversary is not None and not classifies(self.adversary):
            raise ConfigError("adversary must be a classifier: it learns to name the person.")
        if self.max_time is not None and not (
            isinstance(self.max_time, Real) and self.max_time > 0
        ):
            raise ConfigError(f"max_time={self.max_time!r} must be a positive number of seconds.")
        if self.coarsen:
            raise ConfigError("coarsen=True is not available: columns are kept whole or dropped.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.allow_nan = True
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The same tags, for scikit-learn 1.5."""
        return {"requires_y": True, "allow_nan": True, "preserves_dtype": [np.float64, np.float32]}


def check_threshold(threshold: Any) -> float:
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not float(threshold) >= 0:
        raise ConfigError(f"threshold={threshold!r} must be a number from 0 to 1: 0.01 is 1%.")
    if float(threshold) > 1:
        raise ConfigError(
            f"threshold={threshold} would allow losing more than the whole score. It is a share: "
            f"for {threshold}% write {float(threshold) / 100:g}."
        )
    return float(threshold)


def feature_minimize(
    features: Any, utility_labels: Any, user_labels: Any, threshold: float, **options: Any
) -> Any:
    """Return `features`, less the columns that identify users and that the task can spare.

    The task model is a random forest: a classifier, or a regressor where `utility_labels` are
    continuous or take over 30 numeric values. `user_labels` may be None. `options` go to
    :class:`FeatureMinimizer`, and may name another `estimator`.
    """
    if "estimator" not in options:
        labels = pd.Series(np.ravel(utility_labels)).infer_objects().dropna()
        amounts = labels.dtype.kind in "iuf" and (labels.nunique() > 30 or (labels % 1).any())
        forest = RandomForestRegressor(max_features=0.33) if amounts else RandomForestClassifier()
        options["estimator"] = make_pipeline(_Coded(), forest)
    options = {"random_state": 0, "coarsen": False, **options}
    minimizer = FeatureMinimizer(threshold=threshold, **options)
    return minimizer.fit(features, utility_labels, subjects=user_labels).transform(features)


class _Coded(TransformerMixin, BaseEstimator):
    """Any table as numbers that a forest takes."""

    def fit(self, X: Any, y: Any = None) -> "_Coded":
        self.levels_ = {
            label: pd.Index(column.dropna().unique())
            for label, column in as_frame(X).items()
            if not is_ordered(column)
        }
        return self

    def transform(self, X: Any) -> np.ndarray:
        return np.column_stack(
            [
                self.levels_[label].get_indexer(column)
                if label in self.levels_
                else as_numbers(column)
                for label, column in as_frame(X).items()
            ]
        )
