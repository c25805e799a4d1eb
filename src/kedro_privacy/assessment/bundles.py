"""A model that is stored inside a dict or a tuple, beside its metrics or its scaler."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sklearn.pipeline import make_pipeline

from kedro_privacy.core.errors import ConfigError, listed
from kedro_privacy.models.inspection import is_fitted, is_model

_MAX_DEPTH = 3
"""Enough for results by name, each with its model. Deeper nesting is data."""
_MAX_ITEMS = 100
"""A longer list or dict is data, and is not searched."""
_MAX_NAMED = 12
"""With more models than this, their keys may be people's ids, and are not printed."""


def predicts(thing: Any) -> bool:
    """Whether it is a trained model of any library."""
    if isinstance(thing, type):
        return False
    return is_fitted(thing) if is_model(thing) else callable(getattr(thing, "predict", None))


def models_in(stored: Any) -> dict[str, Any]:
    """Each trained model by its key. That of the object itself is empty."""
    return {key: thing for key, thing in _contents(stored) if predicts(thing)}


def transformers_in(stored: Any) -> list[str]:
    """The keys of the scalers and encoders."""
    return [
        key
        for key, thing in _contents(stored)
        if hasattr(thing, "transform") and hasattr(thing, "get_params") and not predicts(thing)
    ]


def printable_keys(stored: Any) -> list[str]:
    keys = list(models_in(stored))
    return keys if len(keys) <= _MAX_NAMED else []


def model_at(name: str, stored: Any, keys: Sequence[str]) -> Any:
    """What the policy's `key` names. Several keys are the steps of a Pipeline."""
    contents = dict(_contents(stored))
    if not keys and ("" in contents or not models_in(stored)):
        return stored
    if not keys or not contents.keys() >= set(keys):
        known = printable_keys(stored)
        hint = f" It has a model at {listed(known, _MAX_NAMED)}." if known else ""
        fix = "Remove `key`." if "" in contents else "Set `key` to the model's name or position."
        raise ConfigError(f"models.{name}.key: {name} holds a {type(stored).__name__}.{hint} {fix}")
    steps = [contents[key] for key in keys]
    return steps[0] if len(steps) == 1 else make_pipeline(*steps)


def _contents(thing: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    if predicts(thing) or not isinstance(thing, Mapping | list | tuple):
        yield ".".join(path), thing
    elif len(path) < _MAX_DEPTH and len(thing) <= _MAX_ITEMS:
        for key, inner in thing.items() if isinstance(thing, Mapping) else enumerate(thing):
            yield from _contents(inner, (*path, str(key)))
