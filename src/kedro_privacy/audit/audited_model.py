"""The model under audit: its decisions as class codes, the class that counts, and its digest."""

import hashlib
import pickle
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.audit.release import MAX_CLASSES
from kedro_privacy.core.errors import ConfigError, DataError, listed
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.tables import reading
from kedro_privacy.tables.domains import Categorical
from kedro_privacy.tables.labeled_data import form_of


@dataclass(frozen=True)
class AuditedModel:
    """A fitted model, checked to be one that an audit can count the decisions of."""

    adapter: ModelAdapter
    pos_label: Any = None
    stored_digest: str | None = None

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        pos_label: Any = None,
        decision_threshold: float | None = None,
        label_schema: Any = None,
    ) -> "AuditedModel":
        """From the arguments of the public functions. The model takes tables like `X`."""
        adapter = ModelAdapter.of(
            model,
            form_of(X),
            decision_threshold=decision_threshold,
            declared_classes=getattr(label_schema, "categories", None),
        )
        return cls(adapter, pos_label)

    def __post_init__(self) -> None:
        model, cut = self.adapter.estimator, self.decision_threshold
        if not hasattr(model, "predict") or isinstance(model, type):
            raise ConfigError("model must be a fitted estimator, with a predict method.")
        if self.classes is None and self.adapter.classifies:
            raise ConfigError(f"{self.name} is not fitted yet. Fit it on other people first.")
        if self.classes is not None and not 2 <= len(self.classes) <= MAX_CLASSES:
            raise ConfigError(f"An audit takes a model with 2 to {MAX_CLASSES} classes.")
        binary = self.classes is not None and len(self.classes) == 2
        if cut is not None and not (binary and isinstance(cut, Real) and 0 <= cut <= 1):
            raise ConfigError("decision_threshold is from 0 to 1, and needs a binary classifier.")
        _ = self.positive

    @property
    def name(self) -> str:
        return self.adapter.name

    @property
    def decision_threshold(self) -> float | None:
        return self.adapter.decision_threshold

    @cached_property
    def classes(self) -> list[Any] | None:
        """None for a regressor."""
        return None if self.adapter.classes is None else self.adapter.classes.tolist()

    @cached_property
    def positive(self) -> int | None:
        if self.pos_label is None:
            return 1 if self.classes and len(self.classes) == 2 else None
        if self.classes and (code := self.codes([self.pos_label])[0]) >= 0:
            return int(code)
        known = f"one of the classes {listed(self.classes)}" if self.classes else "for a classifier"
        raise ConfigError(f"pos_label={self.pos_label!r} must be {known}.")

    @cached_property
    def digest(self) -> str | None:
        if self.stored_digest is not None:
            return self.stored_digest
        try:
            return hashlib.sha256(pickle.dumps(self.adapter.estimator)).hexdigest()
        except (pickle.PicklingError, AttributeError, TypeError):
            return None

    def codes(self, labels: Any) -> np.ndarray:
        """Each label's place among the classes, or a negative number."""
        return reading.matches(pd.Series(labels), Categorical(self.classes or ()))

    def decisions(self, X: pd.DataFrame, sensitive: Any = None) -> np.ndarray:
        """Class codes, or a regressor's numbers. A model that must be told the groups is."""
        predicted = self.adapter.predict(X, sensitive).reshape(len(X), -1)
        found = self.codes(predicted[:, 0]) if self.classes else predicted[:, 0]
        numeric = found.dtype.kind in "biuf" and np.isfinite(found).all()
        if predicted.shape[1] > 1 or not numeric or (self.classes and found.min() < 0):
            raise DataError(
                f"{self.name} must predict one of its `classes_`, or one finite number, a row."
            )
        return found

    def scores(self, X: pd.DataFrame) -> np.ndarray:
        """A column for each class, or one for a regressor."""
        if not self.classes:
            return self.decisions(X).astype(float)[:, None]
        return self.adapter.scores(X)
