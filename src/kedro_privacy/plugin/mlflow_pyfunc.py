"""The estimator inside a model that MLflow has loaded as a pyfunc."""

from typing import Any

import numpy as np

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.models.inspection import is_model
from kedro_privacy.models.redaction import redact_errors

_FIX = (
    "Put all of its steps in one scikit-learn Pipeline, and log that with `flavor: mlflow.sklearn`."
)


def unwrap(name: str, loaded: Any) -> Any:
    """Anything but a pyfunc is given back as it is."""
    if is_custom(loaded):
        held = {id(x): x for x in vars(loaded.unwrap_python_model()).values() if is_model(x)}
        if len(held) != 1:
            raise ConfigError(
                f"{name!r} is a PythonModel with {len(held)} estimators among its attributes, and "
                f"exactly one can be measured. {_FIX}"
            )
        return held.popitem()[1]
    if not _is_pyfunc(loaded):
        return loaded
    try:
        return loaded.get_raw_model()
    except (AttributeError, NotImplementedError):
        raise ConfigError(
            f"MLflow gives no estimator for the pyfunc {name!r}. In the catalog, set `flavor` to "
            "the one that it was logged with, such as mlflow.sklearn."
        ) from None


def is_custom(loaded: Any) -> bool:
    """Whether the team's own PythonModel stands between the input and the estimator."""
    return _is_pyfunc(loaded) and "python_model" in loaded.metadata.flavors["python_function"]


def require_same_answers(name: str, wrapper: Any, estimator: Any, X: Any) -> None:
    """Evidence on the estimator says nothing of a wrapper that reads more, or decides otherwise."""
    with redact_errors(f"Comparing the PythonModel {name!r} with its estimator on the test rows"):
        if hasattr(X, "columns") and hasattr(estimator, "feature_names_in_"):
            X = X[list(estimator.feature_names_in_)]
        given, answers = wrapper.predict(X), [estimator.predict(X)]
        if hasattr(estimator, "predict_proba"):
            probabilities = np.asarray(estimator.predict_proba(X))
            answers += [probabilities, probabilities[:, -1]]
    if not any(_same(np.squeeze(np.asarray(given)), np.squeeze(each)) for each in answers):
        raise ConfigError(
            f"The PythonModel {name!r} answers differently from the estimator inside it, so "
            f"measuring that would not describe the model that ships. {_FIX}"
        )


def _same(first: Any, second: Any) -> bool:
    if first.shape == second.shape and first.dtype.kind == second.dtype.kind == "f":
        # A forest's threads add up its trees in any order.
        return bool(np.allclose(first, second, rtol=1e-6, atol=0))
    return bool(np.array_equal(first, second))


def _is_pyfunc(loaded: Any) -> bool:
    # By name, so that no other model has to import MLflow.
    return type(loaded).__name__ == "PyFuncModel"
