"""The attack models, which try to name the person behind a row or a sensitive attribute."""

import inspect
import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from kedro_privacy.core.errors import DataError
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.models.cloning import unfitted
from kedro_privacy.models.inspection import classifies, final_step
from kedro_privacy.models.redaction import redact_errors
from kedro_privacy.tables.encoding import standardised
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import Split, last_block
from kedro_privacy.tables.wide import WIDE, rows_of, stacked

Attacker = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From training rows, their targets and test rows, to each test row's chance of each target.

The columns are the training rows' targets, in sorted order.
"""
Judge = Callable[[np.ndarray, Split], float]
"""From an attacker's chances, and the split that it was given, to how well it did."""

# scikit-learn's default, so that the reported attack is the one that anybody would try first.
_TREES = 100
# Choosing among the attack models needs only their order, which smaller forests give sooner.
_SELECTION_TREES = 30
# Trees held in memory together. Fewer save memory, and add the overhead of more fits.
_TREES_AT_ONCE = 10
# Columns that a single tree tries at a split: all of most tables, yet bounded on very wide ones.
_MAX_COLUMNS_TRIED = 200
# Distances held at a time by nearest neighbours. It changes the memory used, not the result.
_DISTANCE_MEGABYTES = 8
# Boosting fits a model for each class, so its cost grows with the number of people.
_MAX_CLASSES_FOR_OWN_FAMILY = 50
_SIZE_PARAMETERS = {"hidden_layer_sizes", "max_depth", "max_iter", "n_estimators", "n_neighbors"}


def attack_models(
    estimator: Any, classes: int, seed: int, trees: int = _TREES
) -> dict[str, Attacker]:
    """Standard attacks, and one of the same family as the user's estimator."""
    attackers: dict[str, Attacker] = {
        "random forest": partial(_forest, RandomForestClassifier, seed, trees=trees),
        "extra trees": quick_attacker(seed, trees),
        "bagged trees": partial(_bagged, seed, trees // 6),
        "its best column": partial(_best_columns, 1, seed),
        "its best three columns": partial(_best_columns, 3, seed),
        "nearest neighbours": _neighbours,
        "logistic regression": partial(_fitted, LogisticRegression(max_iter=200)),
    }
    own = _own_family(final_step(estimator))
    standard = RandomForestClassifier | ExtraTreesClassifier | LogisticRegression
    if own is not None and not isinstance(own, standard) and classes <= _MAX_CLASSES_FOR_OWN_FAMILY:
        # Options that are tied to the user's classes or columns make no sense here.
        known = own.get_params(deep=False)
        resets = {"random_state": seed, "class_weight": None, "cat_features": None}
        own.set_params(**{name: value for name, value in resets.items() if name in known})
        attackers[type(own).__name__] = partial(_fitted, own)
    return attackers


def strongest(
    data: LabeledData,
    view: pd.DataFrame,
    split: Split,
    target: np.ndarray,
    estimator: Any,
    seed: int,
    runner: JobRunner,
    judges: Sequence[Judge],
) -> list[str]:
    """For each judge, the name of the best attack model on a part of the training rows."""
    validation, classes = last_block(data, split.train, seed), len(np.unique(target[split.train]))
    if not min(map(len, validation)):
        return ["extra trees"] * len(judges)
    attackers = attack_models(estimator, classes, seed, _SELECTION_TREES)
    inputs = attack_inputs(view, validation, target)
    found = runner.map(_attempt, ((attacker, *inputs) for attacker in attackers.values()))
    able = {name: each for name, each in zip(attackers, found, strict=True) if each is not None}
    return [
        max(able, key=lambda name: judge(able[name], validation), default="extra trees")
        for judge in judges
    ]


def chances_of(
    name: str, view: pd.DataFrame, split: Split, target: np.ndarray, estimator: Any, seed: int
) -> np.ndarray:
    """What the attack model of that name makes of the test rows."""
    attacker = attack_models(estimator, len(np.unique(target[split.train])), seed)[name]
    return run(attacker, *attack_inputs(view, split, target))


def guesses(chances: np.ndarray, split: Split, target: np.ndarray) -> np.ndarray:
    return np.unique(target[split.train])[chances.argmax(axis=1)]


def accuracy(target: np.ndarray, chances: np.ndarray, split: Split) -> float:
    return float(np.mean(guesses(chances, split, target) == target[split.test]))


def attack_inputs(view: pd.DataFrame, split: Split, target: np.ndarray) -> tuple[np.ndarray, ...]:
    rows = rows_of(view, np.concatenate(split))
    numbers = stacked((standardised(column) for _, column in rows.items()), view.shape[1] > WIDE)
    return numbers[: len(split.train)], target[split.train], numbers[len(split.train) :]


def run(attacker: Attacker, *inputs: np.ndarray) -> np.ndarray:
    with redact_errors("The adversary"):
        return attacker(*inputs).astype(np.float32)


def _attempt(attacker: Attacker, *inputs: np.ndarray) -> np.ndarray | None:
    try:
        return run(attacker, *inputs)
    except DataError:
        # The estimator's family may be unable to learn this many classes. Others then win.
        return None


def quick_attacker(seed: int, trees: int = 30) -> Attacker:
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
    fitted = unfitted(model).fit(X, codes)
    if hasattr(fitted, "predict_proba"):
        return fitted.predict_proba(test)
    return np.eye(len(classes))[np.ravel(fitted.predict(test)).astype(int)]


def _neighbours(X: np.ndarray, target: np.ndarray, test: np.ndarray) -> np.ndarray:
    model = KNeighborsClassifier(min(5, len(target)), weights="distance")
    # On sparse input, scikit-learn would hold a gigabyte of distances at a time.
    with config_context(working_memory=_DISTANCE_MEGABYTES):
        return _fitted(model, X, target, test)


def _entropy_tree(X: np.ndarray, seed: int, depth: int | None = None) -> DecisionTreeClassifier:
    """Forests try few columns at a split, so others can drown one that gives everybody away."""
    tried = min(X.shape[1], _MAX_COLUMNS_TRIED)
    return DecisionTreeClassifier(
        criterion="entropy", max_features=tried, max_depth=depth, random_state=seed
    )


def _bagged(
    seed: int, trees: int, X: np.ndarray, target: np.ndarray, test: np.ndarray
) -> np.ndarray:
    rng = np.random.default_rng(seed)
    classes = np.unique(target)
    votes = np.zeros((test.shape[0], len(classes)))
    for _ in range(trees):
        rows = rng.permutation(len(target))[: math.ceil(0.8 * len(target))]
        tree = _entropy_tree(X, int(rng.integers(2**30))).fit(X[rows], target[rows])
        votes[np.arange(test.shape[0]), np.searchsorted(classes, tree.predict(test))] += 1
    return votes / trees


def _best_columns(
    count: int, seed: int, X: np.ndarray, target: np.ndarray, test: np.ndarray
) -> np.ndarray:
    best = np.argsort(-_entropy_tree(X, seed, depth=5).fit(X, target).feature_importances_)[:count]
    return _neighbours(X[:, best], target, test[:, best])


def _forest(
    kind: type, seed: int, X: np.ndarray, target: np.ndarray, test: np.ndarray, trees: int = _TREES
) -> np.ndarray:
    # Every node stores a number for each person, so a whole forest may not fit in memory.
    votes = sum(
        kind(_TREES_AT_ONCE, random_state=seed + part).fit(X, target).predict_proba(test)
        for part in range(trees // _TREES_AT_ONCE)
    )
    return np.asarray(votes) / (trees // _TREES_AT_ONCE)
