"""Calling `fit` on a clone, with what the team's own call would have given it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from kedro_privacy.models.boosters import library_of, needs_evaluation_set
from kedro_privacy.models.inspection import final_step, parts
from kedro_privacy.models.mitigators import requires_groups
from kedro_privacy.tables.alignment import take_rows
from kedro_privacy.tables.labeled_data import LabeledData

_EVALUATION_ROWS = 10
"""One row in this many tells a booster when to stop, as in scikit-learn's own early stopping."""
_DEFAULT_FOLDS = 5


def fit_clone(model: Any, X: Any, data: LabeledData) -> None:
    """`X` is `data.X` in the form that the model takes."""
    if data.classify:
        _allow_for_rare_class(model, int(pd.Series(data.y).value_counts().min()))
    arguments: dict[str, Any] = {}
    if data.weights is not None:
        keywords = [fit_keyword(model, "sample_weight"), *_routed_weights(model)]
        arguments = dict.fromkeys(keywords, data.weights)
    if data.groups is not None and requires_groups(final_step(model), "fit"):
        arguments[fit_keyword(model, "sensitive_features")] = data.groups
    # With routing on, a step would have to ask for each argument.
    with config_context(enable_metadata_routing=False):
        if needs_evaluation_set(final_step(model)):
            _fit_with_evaluation_set(model, X, data, arguments)
        else:
            model.fit(X, data.y, **arguments)


def fit_keyword(model: Any, name: str) -> str:
    """The keyword under which an argument of `fit` reaches the estimator at the model's end."""
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return f"{step}__{fit_keyword(last, name)}"
    if isinstance(model, TransformedTargetRegressor):
        return fit_keyword(model.regressor, name)
    if hasattr(model, "refit") and hasattr(model, "error_score"):
        # A search passes its arguments on as they are.
        return fit_keyword(model.estimator, name)
    return name


def _routed_weights(model: Any) -> list[str]:
    """The keywords for a Pipeline's earlier steps that asked for weights with `set_fit_request`."""
    return [
        f"{name}__sample_weight"
        for name, step in (model.steps[:-1] if isinstance(model, Pipeline) else ())
        if isinstance(step, BaseEstimator)
        and has_fit_parameter(step, "sample_weight")
        and step.get_metadata_routing().consumes("fit", ["sample_weight"])
    ]


def _allow_for_rare_class(model: Any, rarest: int) -> None:
    """Our share of the rows may hold too few of a class for settings that suited them all."""
    for part in parts(model):
        settings = part.get_params(deep=False)
        if hasattr(part, "fit_resample"):
            for name in ("k_neighbors", "n_neighbors"):
                if isinstance(settings.get(name), int) and settings[name] >= rarest > 1:
                    part.set_params(**{name: rarest - 1})
        elif isinstance(part, CalibratedClassifierCV):
            folds = settings["cv"] or _DEFAULT_FOLDS
            if isinstance(folds, int) and folds > rarest > 1:
                part.set_params(cv=rarest)
    if rarest == 1 and isinstance(model, Pipeline):
        # One row has no neighbour to blend with.
        blending = (name for name, step in model.steps if hasattr(step, "k_neighbors"))
        model.set_params(**dict.fromkeys(blending, "passthrough"))


def _fit_with_evaluation_set(
    model: Any, X: Any, data: LabeledData, arguments: dict[str, Any]
) -> None:
    """For a booster that stops early, and that has never been fitted to learn where."""
    order = np.random.default_rng(0).permutation(len(data))
    strata = pd.Series(data.y[order] if data.classify else 0, range(len(data)))
    held_out = np.zeros(len(data), bool)
    held_out[order] = (strata.groupby(strata).cumcount() + 1) % _EVALUATION_ROWS == 0
    X_fit, y_fit, evaluation = take_rows(X, ~held_out), data.y[~held_out], take_rows(X, held_out)
    if isinstance(model, Pipeline) and len(model) > 1:
        steps = [each for each in model.steps[:-1] if not hasattr(each[1], "fit_resample")]
        if steps:
            evaluation = clone(Pipeline(steps)).fit(X_fit, y_fit).transform(evaluation)
    arguments = {key: take_rows(value, ~held_out) for key, value in arguments.items()}
    arguments[fit_keyword(model, "eval_set")] = [(evaluation, data.y[held_out])]
    if library_of(final_step(model)) == "xgboost":
        arguments[fit_keyword(model, "verbose")] = False
    model.fit(X_fit, y_fit, **arguments)
