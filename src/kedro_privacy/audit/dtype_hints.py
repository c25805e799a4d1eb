"""What a fitted model remembers of its columns' dtypes.

Trying types is not enough where a wrong one raises nothing, or too many mixtures are possible.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector

from kedro_privacy.models.inspection import objects_in


@dataclass(frozen=True)
class DtypeHints:
    """Hints are by column name. A step may have changed a column first, so they can be wrong."""

    categorical: dict[str, bool]
    """Whether a gradient-boosted model was given the column as a pandas category."""
    selections: list[tuple[make_column_selector, set[Hashable], set[Hashable]]]
    """A selector by dtype, the columns that it was offered in training, and those that it took."""

    @classmethod
    def of(cls, estimator: Any, values: Mapping[Hashable, list[Any]]) -> "DtypeHints":
        """`values` are those that the schema lists, for each column of categories."""
        categorical: dict[str, bool] = {}
        selections, declared = [], {_plain(label): set(each) for label, each in values.items()}
        for part in objects_in(estimator):
            flags = _categorical(part, declared)
            categorical |= {_plain(name): flag for name, flag in flags.items()}
            if isinstance(part, ColumnTransformer) and hasattr(part, "feature_names_in_"):
                taken = {name: columns for name, _, columns in part.transformers_}
                selections += [
                    (selector, set(part.feature_names_in_), set(taken[name]))
                    for name, _, selector in part.transformers
                    if isinstance(selector, make_column_selector)
                ]
        return cls(categorical, selections)

    def allow(self, label: Hashable, column: pd.Series) -> bool:
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        if self.categorical.get(_plain(label), is_category) != is_category:
            return False
        return all(
            bool(selector(column.to_frame(label))) == (label in taken)
            for selector, offered, taken in self.selections
            if label in offered
        )


def _plain(name: Hashable) -> str:
    """A ColumnTransformer puts its step's name in front, and LightGBM replaces spaces."""
    return str(name).rpartition("__")[2].replace(" ", "_")


def _categorical(part: Any, declared: Mapping[str, set[Any]]) -> dict[str, bool]:
    library, kind = type(part).__module__.partition(".")[0], type(part).__name__
    if (library, kind) == ("xgboost", "Booster"):
        pairs = zip(part.feature_names or (), part.feature_types or (), strict=False)
        return {name: feature_type == "c" for name, feature_type in pairs}
    if (library, kind) == ("lightgbm", "Booster"):
        return _lightgbm_categorical(part, declared)
    if library == "sklearn" and getattr(part, "categorical_features", None) == "from_dtype":
        flags = getattr(part, "is_categorical_", None)
        if flags is not None:
            return dict(zip(getattr(part, "feature_names_in_", ()), flags.tolist(), strict=False))
    return {}


def _lightgbm_categorical(booster: Any, declared: Mapping[str, set[Any]]) -> dict[str, bool]:
    """LightGBM keeps each pandas category's values, in the columns' order but without names."""
    names, waiting = booster.feature_name(), list(booster.pandas_categorical or ())
    params = booster.params
    places = params.get("categorical_column") or params.get("categorical_feature") or ()
    if len(places) == len(waiting):
        return {name: at in places for at, name in enumerate(names)}
    # It takes an ordered category's codes as numbers, and integers can be named as categorical.
    ranges, found = booster.dump_model(num_iteration=1)["feature_infos"], {}
    for name in names:
        found[name] = (
            bool(waiting)
            and declared.get(_plain(name), set()).issuperset(waiting[0])
            and ranges.get(name, {}).get("max_value", 0) < len(waiting[0])
        )
        if found[name]:
            waiting.pop(0)
    return found
