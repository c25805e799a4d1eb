"""`ModelAdapter`: the one way in which we run the user's model."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from kedro_privacy.core.errors import ConfigError, DataError
from kedro_privacy.models.boosters import as_estimator
from kedro_privacy.models.cloning import repeatable_clone, without_ledger
from kedro_privacy.models.fitting import fit_clone
from kedro_privacy.models.inspection import classifies, describe, reads_text
from kedro_privacy.models.mitigators import is_mitigator, requires_groups
from kedro_privacy.models.pruning import may_count_columns, prune_columns
from kedro_privacy.models.redaction import redact_errors
from kedro_privacy.tables.encoding import is_ordered
from kedro_privacy.tables.labeled_data import Form, LabeledData, in_form

_MAX_UNSEEN_SHARE = 0.2
"""A column with more new values than this holds free text or ids, and not rare categories."""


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
    fit_function: Callable[..., Any] | None = None
    """The team's own way from X and y to a fitted model, in place of a clone."""
    fitted_on: pd.DataFrame | None = field(default=None, repr=False)
    """A clone's training rows, which show what categories it knows."""
    constants: pd.DataFrame | None = None
    """One full row, whose values stand in for the columns that a clone was fitted without."""

    @classmethod
    def of(cls, estimator: Any, form: Form = "frame", **settings: Any) -> "ModelAdapter":
        """An adapter for the user's own object, which it never changes or charges."""
        return cls(as_estimator(without_ledger(estimator)), form, **settings)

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
        if found is None and is_mitigator(self.estimator) and self.classifies:
            found = (0, 1)
        return None if found is None else np.asarray(found)

    def to_input(self, X: pd.DataFrame) -> Any:
        """`X` as the estimator takes it. It is a copy, since steps with copy=False write to it."""
        if self.constants is not None:
            filler = self.constants.drop(columns=X.columns).iloc[np.zeros(len(X), int)]
            whole = pd.concat([X.reset_index(drop=True), filler.reset_index(drop=True)], axis=1)
            X = whole[self.constants.columns].set_axis(X.index)
        if X.shape[1] == 1 and reads_text(self.estimator):
            return X.iloc[:, 0].copy()
        return in_form(X, self.form)

    def respond(self, method: str, X: pd.DataFrame, groups: Any = None) -> np.ndarray:
        """Call one of scikit-learn's response methods. A model that needs `groups` is told them."""
        with redact_errors(f"Calling {method} on {self.name}", X):
            try:
                found = self.respond_to_input(method, self.to_input(X), groups)
            except Exception:
                # The team's model saw every category. A clone's share of the rows may lack one.
                if (familiar := self._without_unseen_categories(X)) is None:
                    raise
                found = self.respond_to_input(method, self.to_input(familiar), groups)
            if len(found) != len(X):
                raise ValueError("There is not one answer for each row.")
        return found

    def respond_to_input(self, method: str, given: Any, groups: Any = None) -> np.ndarray:
        """The same on what `to_input` gave. The estimator's errors are not redacted."""
        if method != "predict":
            return np.asarray(getattr(self.estimator, method)(given))
        if self.decision_threshold is not None:
            assert self.classes is not None
            chances = self.respond_to_input("predict_proba", given)[:, 1]
            return self.classes[(chances >= self.decision_threshold).astype(int)]
        predicted = np.asarray(self.estimator.predict(given, **self._predict_arguments(groups)))
        return predicted[:, 0] if predicted.shape[1:] == (1,) else predicted

    def predict(self, X: pd.DataFrame, groups: Any = None) -> np.ndarray:
        """Labels or numbers."""
        return self.respond("predict", X, groups)

    def scores(self, X: pd.DataFrame, groups: Any = None) -> np.ndarray:
        """The finest output that the model has: a column for each class, or a regressor's one."""
        if self.classes is None:
            predicted = self.predict(X, groups)
            if predicted.dtype.kind not in "biuf":
                raise DataError(f"{self.name} predicts classes, so it must have `classes_`.")
            return predicted.astype(float).reshape(len(X), -1)
        for method in ("predict_proba", "decision_function"):
            if hasattr(self.estimator, method):
                found = self.respond(method, X).astype(float)
                found = np.column_stack([-found, found]) if found.ndim == 1 else found
                # A one-against-one SVM has a column for each pair of classes.
                if found.shape[1] == len(self.classes):
                    return found
        return (self.predict(X, groups)[:, None] == self.classes).astype(float)

    def errors(self, data: LabeledData) -> np.ndarray:
        """How far each row's output is from its label: a smooth measure of fit."""
        scores = self.scores(data.X, data.groups)
        if self.classes is None:
            return np.abs(scores[:, 0] - data.y)
        if scores.min() < 0 or not np.allclose(scores.sum(axis=1), 1, atol=1e-3):
            scores = softmax(scores, axis=1)
        return np.linalg.norm(scores - (data.y[:, None] == self.classes), axis=1)

    def reads(self, data: LabeledData, column: Any) -> bool:
        """Whether the output on these rows changes when the values of `column` change places."""
        X, shuffled = data.X, data.X.copy()
        order = np.random.default_rng(0).permutation(len(X))
        shuffled[column] = X[column].iloc[order].set_axis(X.index)
        intact, changed = (self.scores(each, data.groups) for each in (X, shuffled))
        # A forest that adds up its trees on several threads differs in the last digits.
        return not np.allclose(intact, changed, rtol=1e-12, atol=1e-14)

    def refit(
        self, data: LabeledData, seed: int, full: pd.DataFrame | None = None, reseed: bool = False
    ) -> "ModelAdapter":
        """A clone, fitted on `data`, whose columns are some or all of those of `full`.

        Column lists in a leading ColumnTransformer are pruned. Where that cannot work, or the
        team's own code may find columns by position, the dropped columns are held constant, which
        tells the estimator just as little. A part with no seed gets `seed`; with `reseed` every
        part does.
        """
        fresh = replace(self, fitted_on=data.X, constants=None)
        if full is None or data.X.shape[1] == full.shape[1]:
            return fresh._fitted(data, seed, reseed)
        if self.fit_function is None:
            pruned = fresh._clone(seed, reseed)
            if prune_columns(pruned.estimator, full, data.X.columns, self.form):
                if may_count_columns(pruned.estimator):
                    with suppress(DataError):
                        return fresh._holding_constant(full)._fitted(data, seed, reseed)
                with suppress(DataError):
                    return pruned._fit(data)
        return fresh._holding_constant(full)._fitted(data, seed, reseed)

    def _holding_constant(self, full: pd.DataFrame) -> "ModelAdapter":
        first = {label: each.iloc[[each.notna().argmax()]].array for label, each in full.items()}
        return replace(self, constants=pd.DataFrame(first).astype(full.dtypes))

    def _fitted(self, data: LabeledData, seed: int, reseed: bool) -> "ModelAdapter":
        if self.fit_function is None:
            try:
                return self._clone(seed, reseed)._fit(data)
            except DataError:
                # A step may need the columns' names to be fitted, and then predict without them.
                if self.form == "array":
                    with suppress(DataError):
                        return replace(self, form="frame")._clone(seed, reseed)._fit(data)
                raise
        offered = {"sample_weight": data.weights, "random_state": seed}
        wanted = inspect.signature(self.fit_function).parameters
        arguments = {name: value for name, value in offered.items() if name in wanted}
        y = pd.Series(data.y, data.X.index) if self.form == "frame" else data.y
        with redact_errors("The policy's `fit` function", data.X):
            model = self.fit_function(self.to_input(data.X), y, **arguments)
        if not hasattr(model, "predict"):
            raise ConfigError(
                f"The policy's `fit` function must return the model, not a {type(model).__name__}."
            )
        return replace(self, estimator=as_estimator(without_ledger(model)))

    def _clone(self, seed: int, reseed: bool) -> "ModelAdapter":
        with redact_errors(f"Cloning {self.name}"):
            return replace(self, estimator=repeatable_clone(self.estimator, seed, reseed))

    def _fit(self, data: LabeledData) -> "ModelAdapter":
        with redact_errors(f"Fitting {self.name}", data.X):
            fit_clone(self.estimator, self.to_input(data.X), data)
        return self

    def _predict_arguments(self, groups: Any) -> dict[str, Any]:
        arguments = {}
        if self._predicts_by_group:
            if groups is None:
                raise DataError(f"{self.name} cannot predict without `sensitive_features`.")
            arguments["sensitive_features"] = groups
        if is_mitigator(self.estimator) and type(self.estimator).__name__ != "GridSearch":
            # It decides at random, and an audit must be repeatable.
            arguments["random_state"] = 0
        return arguments

    @cached_property
    def _predicts_by_group(self) -> bool:
        return requires_groups(self.estimator, "predict")

    def _without_unseen_categories(self, X: pd.DataFrame) -> pd.DataFrame | None:
        """`X` with the most common category in place of each new one. None if there is none."""
        if self.fitted_on is None:
            return None
        familiar, changed = X.copy(), False
        for label, known in self.fitted_on.items():
            unseen = ~X[label].isin(known) & X[label].notna()
            coded = not is_ordered(known) or known.dtype.kind in "iu"
            if coded and 0 < unseen.mean() <= _MAX_UNSEEN_SHARE:
                familiar[label], changed = X[label].mask(unseen, known.mode().iloc[0]), True
        return familiar if changed else None
