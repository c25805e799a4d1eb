"""Making a clone accept fewer columns than it was written for."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer

from kedro_privacy.models.inspection import first_step, parts
from kedro_privacy.tables.labeled_data import Form

# Parameters that point at columns. With fewer columns they would silently point at others.
_COLUMN_PARAMETERS = {
    "cat_features",
    "categorical_column",
    "categorical_feature",
    "categorical_features",
    "categories",
    "embedding_features",
    "feature_contri",
    "feature_types",
    "feature_weights",
    "ignored_features",
    "interaction_constraints",
    "interaction_cst",
    "monotone_constraints",
    "monotonic_cst",
    "sensitive_feature_ids",
    "text_features",
}
# The steps of these libraries point at columns through those parameters alone.
_KNOWN_LIBRARIES = {
    *("sklearn", "imblearn", "fairlearn", "xgboost", "lightgbm", "catboost", "kedro_privacy"),
}


def may_count_columns(model: Any) -> bool:
    """Whether it runs code that may say `X[:, 3]`, which on fewer columns reads another."""
    code = [type(part) for part in parts(model)]
    code += [part.func for part in parts(model) if isinstance(part, FunctionTransformer)]
    return any(
        str(getattr(each, "__module__", "")).partition(".")[0] not in _KNOWN_LIBRARIES
        for each in code
        if each is not None and not isinstance(each, np.ufunc)
    )


def prune_columns(model: Any, full: pd.DataFrame, kept: pd.Index, form: Form) -> bool:
    """Take dropped columns out of the model's column lists. False if some would be left wrong."""
    first = first_step(model)
    for part in parts(model):
        if isinstance(part, ColumnTransformer) and part is not first:
            return False
        own = part.get_params(deep=False)
        # A native booster keeps its parameters in one dict.
        inner = own["settings"] if isinstance(own.get("settings"), dict) else {}
        for name, value in (own | inner).items():
            points = value is not None and not (isinstance(value, str) and value.isidentifier())
            if name in _COLUMN_PARAMETERS and points:
                return False
    if not isinstance(first, ColumnTransformer):
        return True
    pruned = []
    for name, step, selector in first.transformers:
        if not callable(selector):
            columns = [label for label in _selected(selector, full) if label in kept]
            if not columns:
                continue
            named = form in ("frame", "polars") and all(isinstance(label, str) for label in columns)
            columns = columns if named else list(kept.get_indexer(columns))
            selector = columns[0] if np.isscalar(selector) else columns
        pruned.append((name, step, selector))
    first.set_params(transformers=pruned)
    return True


def _selected(selector: Any, X: pd.DataFrame) -> list[Any]:
    labels = pd.Series(X.columns, index=X.columns)
    if isinstance(selector, slice):
        by_name = isinstance(selector.start, str) or isinstance(selector.stop, str)
    else:
        selector = [selector] if np.isscalar(selector) else list(selector)
        by_name = any(isinstance(item, str) for item in selector)
    return list((labels.loc if by_name else labels.iloc)[selector])
