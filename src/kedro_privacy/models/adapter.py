"""`ModelAdapter`: the one way in which we run the user's model."""

import inspect
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from kedro_privacy.core.errors import DataError
from kedro_privacy.models.cloning import repeatable_clone, without_ledger
from kedro_privacy.models.inspection import classifies, describe
from kedro_privacy.models.pruning import prune_columns
from kedro_privacy.models.redaction import redact_errors
from kedro_privacy.tables.labeled_data import Form, LabeledData, in_form


@dataclass(frozen=True)
class ModelAdapter:
    """An estimator, with all that it takes to predict with it and to fit it again.

    Callers always hold a DataFrame. The adapter turns it into what the estimator expects, and
    keeps the estimator's own error messages, which may quote cells, out of ours.
    """

    estimator: Any
    form: Form = "frame"
    """What the estimator takes as X."""
    decision_threshold: float | None = None
    """The probability from which a binary classifier predicts its second class."""
    declared_classes: tuple[Any, ...] | None = None
    """For a classifier that has no `classes_`."""
    constants: pd.DataFrame | None = None
    """One full row, whose values stand in for the columns that a clone was fitted without."""

    @classmethod
    def of(cls, estimator: Any, form: Form = "frame", **settings: Any) -> "ModelAdapter":
        """An adapter for the user's own object, which it never changes or charges."""
        return cls(without_ledger(estimator), form, **settings)

    @property
    def name(self) -> str:
        return describe(self.estimator)

    @property
    def classifies(self) -> bool:
        return self.declared_classes is not None or classifies(self.estimator)

    @cached_property
    def classes(self) -> np.ndarray | None:
        """None for a regressor, and before fitting."""
        found = getattr(self.estimator, "classes_", self.declared_classes)
        return None if found is None else np.asarray(found)

    def to_input(self, X: pd.DataFrame) -> Any:
        """`X` as the estimator takes it. It is a copy, since steps with copy=False write to it."""
        if self.constants is not None:
            filler = self.constants.drop(columns=X.columns).iloc[np.zeros(len(X), int)]
            whole = pd.concat([X.reset_index(drop=True), filler.reset_index(drop=True)], axis=1)
            X = whole[self.constants.columns].set_axis(X.index)
        return in_form(X, self.form)

    def respond(self, method: str, given: Any, groups: Any = None) -> np.ndarray:
        """Call one of scikit-learn's response methods on what `to_input` gave. Errors are raw."""
        if method != "predict":
            return np.asarray(getattr(self.estimator, method)(given))
        if self.decision_threshold is not None:
            assert self.classes is not None
            positive = self.respond("predict_proba", given)[:, 1] >= self.decision_threshold
            return self.classes[positive.astype(int)]
        extra = {}
        if groups is not None and self._predicts_by_group:
            extra["sensitive_features"] = groups
        predicted = np.asarray(self.estimator.predict(given, **extra))
        return predicted[:, 0] if predicted.shape[1:] == (1,) else predicted

    def predict(self, X: pd.DataFrame, groups: Any = None) -> np.ndarray:
        """Labels or numbers. A model that must be told each row's sensitive group is."""
        with redact_errors(f"Predicting with {self.name}", X):
            return self.respond("predict", self.to_input(X), groups)

    def scores(self, X: pd.DataFrame) -> np.ndarray:
        """The finest output that the model has: a column for each class, or a regressor's one."""
        if self.classes is None:
            return self.predict(X).astype(float).reshape(len(X), -1)
        for method in ("predict_proba", "decision_function"):
            if hasattr(self.estimator, method):
                with redact_errors(f"Calling {method} on {self.name}", X):
                    found = self.respond(method, self.to_input(X)).astype(float)
                found = np.column_stack([-found, found]) if found.ndim == 1 else found
                # A one-against-one SVM has a column for each pair of classes.
                if found.shape[1] == len(self.classes):
                    return found
        return (self.predict(X)[:, None] == self.classes).astype(float)

    def errors(self, data: LabeledData) -> np.ndarray:
        """How far each row's output is from its label: a smooth measure of fit."""
        scores = self.scores(data.X)
        if self.classes is None:
            return np.abs(scores[:, 0] - data.y)
        if scores.min() < 0 or not np.allclose(scores.sum(axis=1), 1, atol=1e-3):
            scores = softmax(scores, axis=1)
        return np.linalg.norm(scores - (data.y[:, None] == self.classes), axis=1)

    def reads(self, X: pd.DataFrame, column: Any) -> bool:
        """Whether the output on these rows changes when the values of `column` change places."""
        shuffled = X.copy()
        order = np.random.default_rng(0).permutation(len(X))
        shuffled[column] = X[column].iloc[order].set_axis(X.index)
        # A forest that adds up its trees on several threads differs in the last digits.
        return not np.allclose(self.scores(X), self.scores(shuffled), rtol=1e-12, atol=1e-14)

    def refit(
        self, data: LabeledData, seed: int, full: pd.DataFrame | None = None, reseed: bool = False
    ) -> "ModelAdapter":
        """A clone, fitted on `data`, whose columns are some or all of those of `full`.

        Column lists in a leading ColumnTransformer are pruned. Where that cannot work, the dropped
        columns are held constant, which tells the estimator just as little. A part with no seed
        gets `seed`; with `reseed` every part does.
        """
        if full is None or data.X.shape[1] == full.shape[1]:
            return self._clone(seed, reseed)._fit(data)
        pruned = self._clone(seed, reseed)
        if prune_columns(pruned.estimator, full, data.X.columns, self.form):
            with suppress(DataError):
                return pruned._fit(data)
        first = {label: each.iloc[[each.notna().argmax()]].array for label, each in full.items()}
        constants = pd.DataFrame(first).astype(full.dtypes)
        return replace(self._clone(seed, reseed), constants=constants)._fit(data)

    def _clone(self, seed: int, reseed: bool) -> "ModelAdapter":
        with redact_errors(f"Cloning {self.name}"):
            clone = repeatable_clone(self.estimator, seed, reseed)
        return replace(self, estimator=clone, constants=None)

    def _fit(self, data: LabeledData) -> "ModelAdapter":
        with redact_errors(f"Fitting {self.name}", data.X):
            self.estimator.fit(self.to_input(data.X), data.y)
        return self

    @property
    def _predicts_by_group(self) -> bool:
        wanted = inspect.signature(self.estimator.predict).parameters.get("sensitive_features")
        return wanted is not None and wanted.default is wanted.empty
