"""What the policy says of how the model is trained and used, besides its X and y."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Real
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from kedro_privacy.assessment.source import ModelSource
from kedro_privacy.core.errors import ConfigError, did_you_mean
from kedro_privacy.evidence.policy import ModelPolicy, Rows
from kedro_privacy.evidence.policy_sections import StoredValue, Weights
from kedro_privacy.tables.labeled_data import as_table


def weights_of(source: ModelSource, policy: ModelPolicy, rows: Rows, y: np.ndarray) -> Any:
    """A split's sample weights, or None."""
    terms = policy.sample_weight
    if not isinstance(terms, Weights):
        return None if terms is None else compute_sample_weight("balanced", y)
    if terms.column is None:
        dataset = terms.train if rows == policy.train else terms.test
        return None if dataset is None else np.asarray(as_table(source.load(dataset), dataset))
    X = as_table(source.load(rows.X))
    if terms.column not in X.columns:
        raise ConfigError(
            f"models.{source.name}.sample_weight: {rows.X} has no column {terms.column!r}."
            f"{did_you_mean(terms.column, X.columns)}"
        )
    return X[terms.column].to_numpy()


def decision_threshold(source: ModelSource, policy: ModelPolicy) -> float | None:
    """The policy's number, or the one in the dataset, parameter or model that it points to."""
    terms = policy.decision_threshold
    if not isinstance(terms, StoredValue):
        return terms
    holder = terms.dataset or source.name
    value = source.load_model() if holder == source.name else source.load(holder)
    where = f"models.{source.name}.decision_threshold"
    for key in terms.key.split(".") if terms.key else ():
        value = _part(value, key, f"{where}: {holder}")
    with suppress(ValueError, TypeError):
        value = np.asarray(value, float).item()
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise ConfigError(
            f"{where}: {holder} must give one number from 0 to 1, and gives a "
            f"{type(value).__name__}. If the number is inside that, name it as `key`."
        )
    return float(value)


def _part(holder: Any, key: str, where: str) -> Any:
    if isinstance(holder, Mapping | pd.DataFrame | pd.Series) and key in holder:
        return holder[key]
    if isinstance(holder, list | tuple) and key.isdigit() and int(key) < len(holder):
        return holder[int(key)]
    if hasattr(holder, key):
        return getattr(holder, key)
    known = holder if isinstance(holder, Mapping) else dir(holder)
    raise ConfigError(f"{where} has no {key!r}.{did_you_mean(key, known)}")


def import_function(name: str, source: ModelSource) -> Callable[..., Any]:
    """The function that the policy names as `package.module:function`."""
    sys.path.append(str(source.root))
    try:
        function = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(
            f"models.{source.name}.fit: {name} cannot be imported: {error}. Write it as "
            "package.module:function."
        ) from None
    finally:
        sys.path.remove(str(source.root))
    if not callable(function):
        raise ConfigError(f"models.{source.name}.fit: {name} is not a function.")
    return function
