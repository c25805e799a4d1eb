"""What a stored model reads, and the estimator inside it that can be refitted."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from kedro_privacy.contracts.contract import DataContract
from kedro_privacy.core.errors import ConfigError, DataError, listed
from kedro_privacy.minimization.minimizer import FeatureMinimizer
from kedro_privacy.minimization.spec import CollectionSpec
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.boosters import as_estimator
from kedro_privacy.models.cloning import without_ledger
from kedro_privacy.models.input_form import refuse_stored_zeros, with_trained_form
from kedro_privacy.models.inspection import first_step, is_model
from kedro_privacy.models.mitigators import inner_model, requires_groups
from kedro_privacy.tables.labeled_data import Form, LabeledData, column_names, form_of


@dataclass(frozen=True)
class StoredModel:
    """The object in the model's file, taken apart into our own leading steps and the rest."""

    estimator: Any
    """The model, less a search around it and our own steps ahead of it."""
    contracts: tuple[DataContract, ...] = ()
    minimizer: FeatureMinimizer | CollectionSpec | None = None
    renamed: bool = False
    """Whether the policy names columns that the model knows only by their numbers."""

    @classmethod
    def unwrap(cls, name: str, model: Any, refittable: bool = False) -> "StoredModel":
        """`refittable` says that the policy names a function which fits such a model."""
        model = as_estimator(without_ledger(getattr(model, "best_estimator_", model)))
        if not (is_model(model) or (refittable and hasattr(model, "predict"))):
            raise ConfigError(
                f"{name!r} holds a {type(model).__name__}, which has no scikit-learn interface "
                "(fit, predict and get_params), so it cannot be refitted on fewer features. If it "
                "has `predict`, name a function that trains it as `fit` in the policy."
            )
        contracts, minimizer = [], None
        while isinstance(model, Pipeline) and len(model) > 1:
            if isinstance(model[0], DataContract) and minimizer is None:
                contracts.append(model[0])
            elif isinstance(model[0], FeatureMinimizer | CollectionSpec) and minimizer is None:
                minimizer = model[0]
            elif not isinstance(model[0], DataContract):
                break
            model = model[1:]
        return cls(model, tuple(contracts), minimizer)

    @property
    def feature_names(self) -> list[str] | None:
        """None for a model that was fitted on an array."""
        model = inner_model(self.estimator)
        if self.minimizer is not None:
            named = isinstance(self.minimizer, CollectionSpec) or hasattr(
                self.minimizer, "feature_names_in_"
            )
            return list(self.minimizer.get_feature_names_out()) if named else None
        keeps_numbers = self._sklearn_named and not self.renamed
        for attribute in ("feature_names_in_", "feature_names_", "feature_name_"):
            if (names := getattr(model, attribute, None)) is not None:
                invented = all(re.fullmatch(r"(Column_)?\d+", str(name)) for name in names)
                return None if invented and not keeps_numbers else [str(n) for n in names]
        return None

    def adapter(self, train: LabeledData, stored_X: Any) -> ModelAdapter:
        """`stored_X` is the training table as it was loaded, and `train` what the model reads."""
        model = ModelAdapter(self.estimator)
        if train.classify and model.classes is None:
            model = replace(model, declared_classes=tuple(np.unique(train.y)))
        if form_of(stored_X) == "polars":
            return with_trained_form(replace(model, form="polars"), train)
        if self.feature_names is not None or requires_groups(self.estimator, "predict"):
            return model
        form: Form = "sparse" if sparse.issparse(stored_X) else "array"
        model = with_trained_form(replace(model, form=form), train)
        if model.form == form == "sparse" and self.minimizer is None:
            refuse_stored_zeros(model, stored_X)
        return model

    @property
    def dropped(self) -> tuple[str, ...]:
        """The features that a minimiser inside the model leaves out."""
        inside = self.minimizer
        return inside.report_.dropped if isinstance(inside, FeatureMinimizer) else ()

    @property
    def _sklearn_named(self) -> bool:
        return type(self.estimator).__module__.startswith("sklearn")

    def inputs(self, X: pd.DataFrame, dataset: str, aside: set[str]) -> pd.DataFrame:
        """The columns of `X` that the model reads, in its order. `aside` are ids and labels."""
        wanted = self.feature_names
        if wanted is None:
            return self._by_position(X, dataset, aside)
        # LightGBM stores its names with underscores for spaces.
        labels = {str(label).replace(" ", "_"): label for label in X.columns}
        labels |= {str(label): label for label in X.columns}
        if absent := [name for name in wanted if name not in labels]:
            raise DataError(
                f"The stored model reads {listed(absent)}, which {dataset} lacks. If the features "
                "have changed, train it again; otherwise correct `train` and `test` in the "
                "policy. An index that was saved into a CSV file is not read as a column."
            )
        if self.minimizer is not None:
            return self.minimizer.transform(X)
        return X[[labels[name] for name in wanted if not self._ignores(name)]]

    def _ignores(self, column: str) -> bool:
        """Whether a leading ColumnTransformer, which selects by name alone, leaves a column out."""
        first = first_step(self.estimator)
        if not isinstance(first, ColumnTransformer) or first.remainder != "drop":
            return False
        # A clone on fewer columns would find others at these positions, or miss these names.
        listed_names = [
            name
            for _, _, names in first.transformers
            if not callable(names)
            for name in np.atleast_1d(names)
        ]
        taken = [
            name
            for _, step, names in first.transformers_
            if step != "drop"
            for name in np.atleast_1d(names)
        ]
        by_name = all(isinstance(name, str) for name in (*listed_names, *taken))
        return by_name and column not in (*listed_names, *taken)

    def _by_position(self, X: pd.DataFrame, dataset: str, aside: set[str]) -> pd.DataFrame:
        reader = self.estimator if self.minimizer is None else self.minimizer
        count = getattr(reader, "n_features_in_", None)
        if not count:
            # A first step of the team's own does not say what it reads. It is not the label.
            count = X.shape[1] - sum(label in aside for label in X.columns)
        if X.shape[1] != count:
            X = X.drop(columns=[label for label in X.columns if label in aside])
        if X.shape[1] != count:
            raise DataError(
                f"The stored model was fitted on {count} unnamed columns, and {dataset} has "
                f"{X.shape[1]}. Name in the policy the very table that it is fitted on, or train "
                "it again."
            )
        X = X.set_axis(column_names(X), axis=1)
        return (
            X
            if self.minimizer is None
            else pd.DataFrame(
                self.minimizer.transform(X.to_numpy()),
                X.index,
                self.minimizer.get_feature_names_out(),
            )
        )
