"""The panel of models that try to name the person behind a row."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from kedro_privacy.tables.refitting import classifies, final_step, unfitted

Guesser = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From training rows, their targets and test rows, to a guess for each test row."""

_TREES = 100
_TREES_AT_ONCE = 10
# Boosting fits a model for each class, so its cost grows with the number of people.
_MOST_CLASSES_FOR_OWN_FAMILY = 50
_SIZE_PARAMETERS = {"hidden_layer_sizes", "max_depth", "max_iter", "n_estimators", "n_neighbors"}


def panel(estimator: Any, classes: int, seed: int, trees: int = _TREES) -> dict[str, Guesser]:
    """Four standard attacks, and one of the task model's own family."""
    members: dict[str, Guesser] = {
        "random forest": partial(_forest, RandomForestClassifier, seed, trees=trees),
        "extra trees": quick_guesser(seed, trees),
        "nearest neighbours": _neighbours,
        "logistic regression": partial(_fitted, LogisticRegression(max_iter=200)),
    }
    own = _own_family(final_step(estimator))
    standard = RandomForestClassifier | ExtraTreesClassifier | LogisticRegression
    if (
        own is not None
        and not isinstance(own, standard)
        and classes <= _MOST_CLASSES_FOR_OWN_FAMILY
    ):
        # Options that are tied to the task's classes or columns make no sense here.
        known = own.get_params(deep=False)
        resets = {"random_state": seed, "class_weight": None, "cat_features": None}
        own.set_params(**{name: value for name, value in resets.items() if name in known})
        members[type(own).__name__] = partial(_fitted, own)
    return members


def quick_guesser(seed: int, trees: int = 30) -> Guesser:
    return partial(_forest, ExtraTreesClassifier, seed, trees=trees)


def _own_family(model: Any) -> Any:
    if classifies(model):
        return unfitted(model)
    name = type(model).__name__.replace("Regressor", "Classifier").replace("SVR", "SVC")
    sibling = getattr(sys.modules.get(type(model).__module__), name, None)
    if sibling is None or sibling is type(model):
        return None
    accepted = _SIZE_PARAMETERS | {"verbose"}
    accepted &= set(inspect.signature(sibling).parameters)
    return sibling(**{k: v for k, v in model.get_params(deep=False).items() if k in accepted})


def _fitted(model: Any, X: np.ndarray, target: np.ndarray, test: np.ndarray) -> np.ndarray:
    classes, codes = np.unique(target, return_inverse=True)
    return classes[np.ravel(unfitted(model).fit(X, codes).predict(test)).astype(int)]


def _neighbours(X: np.ndarray, target: np.ndarray, test: np.ndarray) -> np.ndarray:
    return _fitted(KNeighborsClassifier(min(5, len(X)), weights="distance"), X, target, test)


def _forest(
    kind: type, seed: int, X: np.ndarray, target: np.ndarray, test: np.ndarray, trees: int = _TREES
) -> np.ndarray:
    # Every node stores a number for each person, so a whole forest may not fit in memory.
    votes = sum(
        kind(_TREES_AT_ONCE, random_state=seed + part).fit(X, target).predict_proba(test)
        for part in range(trees // _TREES_AT_ONCE)
    )
    return np.unique(target)[np.argmax(votes, axis=1)]
