"""What can be read off an estimator without running it."""

import re
from collections.abc import Iterator
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from kedro_privacy.core.digests import digest_value
from kedro_privacy.models.boosters import is_native_booster
from kedro_privacy.models.mitigators import is_mitigator, mitigator_classifies

_NO_EFFECT_ON_RESULTS = {"n_jobs", "verbose", "verbosity", "memory"}
_STORE_ROWS = (
    *("KNeighbors", "RadiusNeighbors", "KNNImputer", "NearestNeighbors", "LocalOutlierFactor"),
    *("SVC", "SVR", "NuSV", "KernelRidge", "KernelPCA", "Nystroem", "GaussianProcess"),
    *("LabelPropagation", "LabelSpreading", "OneClassSVM", "KernelDensity", "Isomap"),
    "LocallyLinearEmbedding",
)


def is_model(thing: Any) -> bool:
    """Whether we can predict with it and fit it again, with no help from the policy."""
    if isinstance(thing, type):
        return False
    has_interface = all(hasattr(thing, name) for name in ("fit", "predict", "get_params"))
    return has_interface or is_native_booster(thing)


def reads_text(estimator: Any) -> bool:
    """Whether it starts with a text vectoriser, which takes documents and not a table."""
    first = first_step(estimator)
    # A union, a vote or a calibrator hands its parts just what it is given.
    named = getattr(first, "transformer_list", None) or getattr(first, "estimators", None)
    inner = getattr(first, "estimator", None)
    if isinstance(named, list) and isinstance(named[0], tuple):
        inner = named[0][1]
    return hasattr(first, "build_analyzer") or (inner is not None and reads_text(inner))


def is_fitted(estimator: Any) -> bool:
    if is_native_booster(estimator):
        return True
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        # A team's own class may keep what it learned under names with no underscore at the end.
        final = final_step(estimator)
        if hasattr(final, "__sklearn_is_fitted__") or not hasattr(final, "get_params"):
            return False
        learned = vars(final).keys() - final.get_params(deep=False).keys()
        own = not type(final).__module__.startswith(("sklearn", "imblearn", "fairlearn"))
        return own and any(vars(final)[name] is not None for name in learned)
    except (AttributeError, TypeError):
        # It follows too few of scikit-learn's conventions to tell.
        return True
    return True


def is_frozen(estimator: Any) -> bool:
    # By name, since scikit-learn 1.5 has no such class.
    return type(estimator).__name__ == "FrozenEstimator"


def classifies(estimator: Any) -> bool:
    final = final_step(estimator)
    if is_mitigator(final):
        return mitigator_classifies(final)
    # A team's own class may have no tags.
    if hasattr(final, "classes_") or getattr(final, "_estimator_type", None) == "classifier":
        return True
    if hasattr(final, "__sklearn_tags__") and is_classifier(final):
        return True
    return hasattr(final, "predict_proba")


def first_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[0][1]
    return estimator


def final_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    return estimator


def describe(estimator: Any) -> str:
    final = type(final_step(estimator)).__name__
    return f"Pipeline ending in {final}" if isinstance(estimator, Pipeline) else final


def parts(estimator: Any) -> list[Any]:
    """The estimator, and every estimator among its parameters."""
    inner = estimator.get_params(deep=True).values() if hasattr(estimator, "get_params") else ()
    return [estimator, *(p for p in inner if hasattr(p, "get_params") and not isinstance(p, type))]


def objects_in(estimator: Any) -> Iterator[Any]:
    """Every object that the estimator holds.

    Unlike `parts`, this reaches fitted copies, such as `transformers_` and `best_estimator_`.
    """
    seen: dict[int, Any] = {}
    pending = [estimator]
    while pending:
        thing = pending.pop()
        if id(thing) in seen or isinstance(thing, type | ModuleType | FunctionType | str | float):
            continue
        seen[id(thing)] = thing
        yield thing
        if isinstance(thing, dict):
            pending.extend(thing.values())
        elif isinstance(thing, list | tuple):
            pending.extend(thing)
        elif isinstance(thing, np.ndarray):
            pending.extend(thing.flat if thing.dtype == object else ())
        elif isinstance(thing, MethodType):
            pending.append(thing.__self__)
        elif isinstance(thing, partial):
            pending.extend([thing.func, thing.args, thing.keywords])
        else:
            pending.extend(getattr(thing, "__dict__", {}).values())


def parts_that_store_rows(estimator: Any) -> list[str]:
    """The names of the parts that keep training rows inside the fitted model."""
    names = (
        type(part).__name__
        for part in objects_in(estimator)
        if hasattr(type(part), "fit")
        and any(kind.__name__.startswith(_STORE_ROWS) for kind in type(part).__mro__)
    )
    return sorted(set(names))


def digest_estimator(estimator: Any) -> str:
    """The digest of an estimator's kind and parameters, fitted or not."""
    settings = [
        [type(part).__qualname__]
        + [
            [name, re.sub(r" at 0x\w+", "", repr(value))]
            for name, value in sorted(part.get_params(deep=False).items())
            if name not in _NO_EFFECT_ON_RESULTS
        ]
        for part in parts(estimator)
        if hasattr(part, "get_params")
    ]
    return digest_value(settings)
