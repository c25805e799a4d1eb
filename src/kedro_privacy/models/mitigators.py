"""Fairlearn's mitigators, which must be told each row's sensitive group."""

import inspect
from typing import Any

import pandas as pd

from kedro_privacy.core.errors import ConfigError, listed

_MITIGATORS = ("ThresholdOptimizer", "ExponentiatedGradient", "GridSearch")


def is_mitigator(model: Any) -> bool:
    return type(model).__module__.startswith("fairlearn") and type(model).__name__ in _MITIGATORS


def mitigator_classifies(model: Any) -> bool:
    """Their classifiers take the labels 0 and 1, and have no `classes_`."""
    kinds = [kind.__name__ for kind in type(model.constraints).__mro__]
    return "LossMoment" not in kinds


def inner_model(model: Any) -> Any:
    """For a fitted mitigator, one of the models inside, which knows the columns' names."""
    if not is_mitigator(model):
        return model
    return model.estimator_ if hasattr(model, "estimator_") else next(iter(model.predictors_))


def requires_groups(model: Any, method: str) -> bool:
    """Whether `fit` or `predict` cannot do without `sensitive_features`."""
    if method == "fit" and is_mitigator(model):
        return True
    if not hasattr(model, method):
        return False
    wanted = inspect.signature(getattr(model, method)).parameters.get("sensitive_features")
    return wanted is not None and wanted.default is wanted.empty


def group_columns(model: Any, sensitive: pd.DataFrame | None) -> list[str]:
    """Which of the policy's sensitive columns a fitted model was given as its groups."""
    name = type(model).__name__
    if sensitive is None:
        raise ConfigError(
            f"{name} needs `sensitive_features`. List the columns that it was given under "
            "`sensitive`."
        )
    if (known := _known_groups(model)) is None:
        return list(sensitive.columns)
    for columns in (*([column] for column in sensitive.columns), list(sensitive.columns)):
        # Fairlearn joins the values of several columns with commas.
        groups = sensitive[columns].drop_duplicates().astype(str).agg(",".join, axis=1)
        if set(groups) == known:
            return columns
    raise ConfigError(
        f"The groups that {name} was given as `sensitive_features` are not those of "
        f"{listed(sensitive.columns)}. List the columns that it was given under `sensitive`."
    )


def _known_groups(model: Any) -> set[str] | None:
    """ThresholdOptimizer would answer 0, with no error, for a group that it does not know."""
    if hasattr(model, "interpolated_thresholder_"):
        return set(map(str, model.interpolated_thresholder_.interpolation_dict))
    tags = getattr(
        getattr(model, "constraints_", getattr(model, "constraints", None)), "tags", None
    )
    return None if tags is None else set(map(str, tags["group_id"].unique()))
