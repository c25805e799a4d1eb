"""XGBoost, LightGBM and CatBoost. None is a dependency, so each is known by its module's name."""

import json
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

_STOPPING_KEYS = (
    *("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change"),
    *("callbacks", "use_best_model", "od_type", "od_wait", "od_pval"),
)
_ROUND_KEYS = (
    *("n_estimators", "num_iterations", "num_iteration", "num_boost_round", "num_round"),
    *("num_rounds", "num_trees", "iterations"),
)
_LOGGING_KEYS = ("verbose", "verbosity", "silent", "logging_level", "verbose_eval")
_QUIET: dict[str, dict[str, Any]] = {
    "xgboost": {"verbosity": 0},
    "lightgbm": {"verbose": -1},
    "catboost": {"silent": True},
}
_CLASSIFYING_OBJECTIVES = ("binary", "multi", "logloss", "crossentropy")


def library_of(model: Any) -> str | None:
    """Which of the three a model comes from. A team's own subclass counts."""
    modules = (kind.__module__.partition(".")[0] for kind in type(model).__mro__)
    return next((name for name in modules if name in _QUIET), None)


def is_native_booster(model: Any) -> bool:
    return library_of(model) is not None and type(model).__name__ == "Booster"


def as_estimator(model: Any) -> Any:
    """A library's native model with scikit-learn's interface, and any other as it is."""
    library = library_of(model)
    if library == "catboost" and type(model).__name__ == "CatBoost":
        import catboost

        classify = _classifies(model.get_params().get("loss_function", ""))
        return (catboost.to_classifier if classify else catboost.to_regressor)(model.copy())
    if library is None or not is_native_booster(model):
        return model
    settings = _xgboost_settings(model) if library == "xgboost" else dict(model.params)
    settings = _without(settings, (*_STOPPING_KEYS, *_ROUND_KEYS, *_LOGGING_KEYS))
    kind = BoosterClassifier if _classifies(settings.get("objective", "")) else BoosterRegressor
    # Unlike LightGBM's, XGBoost's own `predict` goes on past the best round.
    rounds = model.num_boosted_rounds() if library == "xgboost" else _rounds(model)
    return kind(library, settings, rounds).adopt(model)


def clone_settings(model: Any) -> dict[str, Any]:
    """The parameters that give a quiet clone which trains as `model` did, on X and y alone.

    Early stopping needs an evaluation set, which only the training code had. A fitted model knows
    at which round it stopped, so its clones train for just that many.
    """
    library = library_of(model)
    assert library is not None
    settings = _without(model.get_params(deep=False), _LOGGING_KEYS) | _QUIET[library]
    if library == "lightgbm" and settings.get("n_jobs") in (None, -1):
        # Only with 0 does it heed OMP_NUM_THREADS, by which workers share the cores.
        settings["n_jobs"] = 0
    if library == "catboost":
        settings["allow_writing_files"] = False
        if not model.is_fitted():
            return settings
        # CatBoost picks its learning rate from the number of rounds, which may change here.
        settings = _without(settings, ("eta",)) | {"learning_rate": model.learning_rate_}
        settings["cat_features"] = model.get_cat_feature_indices() or None
        settings["text_features"] = model.get_text_feature_indices() or None
        rounds = model.tree_count_
    elif not model.__sklearn_is_fitted__():
        return settings
    elif library == "xgboost":
        rounds = _rounds(model.get_booster())
        if type(model).__name__.startswith("XGBRF"):
            return settings
    else:
        rounds = _rounds(model.booster_)
        columns = model.booster_.params.get("categorical_column") or ()
        # Columns with pandas' category type are found again by themselves.
        if len(columns) > len(model.booster_.pandas_categorical or ()):
            settings["categorical_column"] = list(columns)
    return _without(settings, (*_STOPPING_KEYS, *_ROUND_KEYS)) | {"n_estimators": rounds}


def needs_evaluation_set(model: Any) -> bool:
    if library_of(model) is None:
        return False
    settings = model.get_params(deep=False)
    stops = (settings.get(key) for key in _STOPPING_KEYS if key != "callbacks")
    callbacks = settings.get("callbacks") or ()
    return any(stops) or any("EarlyStopping" in type(each).__name__ for each in callbacks)


class _Booster(BaseEstimator):
    """What `xgboost.train` or `lightgbm.train` returned, and how to train another like it."""

    def __init__(
        self, library: str, settings: dict[str, Any], rounds: int, random_state: int | None = None
    ) -> None:
        self.library, self.settings, self.rounds = library, settings, rounds
        self.random_state = random_state

    def adopt(self, booster: Any) -> "_Booster":
        self.booster_ = booster
        if self.library == "xgboost":
            names, self.n_features_in_ = booster.feature_names, booster.num_features()
        else:
            names, self.n_features_in_ = booster.feature_name(), booster.num_feature()
        if names:
            self.feature_names_in_ = np.asarray(names, object)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "_Booster":
        settings = self.settings | _QUIET[self.library]
        if self.random_state:
            settings["seed"] = self.random_state
        if self.library == "xgboost":
            import xgboost

            rows = xgboost.DMatrix(X, y, weight=sample_weight, enable_categorical=True)
            return self.adopt(xgboost.train(settings, rows, self.rounds))
        import lightgbm

        named = settings.pop("categorical_column", None)
        by_type = isinstance(X, pd.DataFrame) and not X.select_dtypes("category").empty
        categorical: Any = named if named and X.shape[1] > max(named) and not by_type else "auto"
        table = lightgbm.Dataset(X, y, weight=sample_weight, categorical_feature=categorical)
        return self.adopt(lightgbm.train(settings, table, self.rounds))

    @property
    def _output_is_margin(self) -> bool:
        return self.settings.get("objective") in ("multi:softmax", "binary:logitraw")

    def _output(self, X: Any) -> np.ndarray:
        if self.library == "lightgbm":
            return np.asarray(self.booster_.predict(X, num_iteration=self.rounds))
        import xgboost

        return np.asarray(
            self.booster_.predict(
                xgboost.DMatrix(X, enable_categorical=True),
                iteration_range=(0, self.rounds),
                output_margin=self._output_is_margin,
            )
        )


class BoosterRegressor(RegressorMixin, _Booster):
    """A native booster of a number."""

    def predict(self, X: Any) -> np.ndarray:
        return self._output(X)


class BoosterClassifier(ClassifierMixin, _Booster):
    """A native booster of classes, which these libraries number from 0."""

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(max(int(self.settings.get("num_class") or 0), 2))

    def predict_proba(self, X: Any) -> np.ndarray:
        from scipy.special import expit, softmax

        output = self._output(X)
        if output.ndim == 2:
            return softmax(output, axis=1) if self._output_is_margin else output
        positive = expit(output) if self._output_is_margin else output
        return np.column_stack([1 - positive, positive])

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


def _xgboost_settings(booster: Any) -> dict[str, Any]:
    """A pickle keeps the training parameters. A saved model file keeps only the objective."""
    learner = json.loads(booster.save_config())["learner"]
    trees = learner["gradient_booster"]
    booster_name, dropout = trees["name"], trees.get("dart_train_param", {})
    trees = trees.get("gbtree", trees)
    settings = dropout | trees.get("tree_train_param", {})
    settings["num_parallel_tree"] = trees.get("gbtree_model_param", {}).get("num_parallel_tree", "")
    settings["tree_method"] = trees.get("gbtree_train_param", {}).get("tree_method", "auto")
    for part in learner["objective"].values():
        if isinstance(part, dict):
            settings |= part
    settings |= {"objective": learner["objective"]["name"], "booster": booster_name}
    settings["seed"] = learner["generic_param"]["seed"]
    return {key: value for key, value in settings.items() if value not in ("", "()")}


def _rounds(booster: Any) -> int:
    """Up to the best round, where training stopped early."""
    if library_of(booster) == "xgboost":
        best = booster.attr("best_iteration")
        return int(booster.num_boosted_rounds() if best is None else int(best) + 1)
    return int(
        booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    )


def _classifies(objective: Any) -> bool:
    name = str(objective).casefold()
    return name.startswith(_CLASSIFYING_OBJECTIVES) and not name.startswith("multirmse")


def _without(settings: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}
