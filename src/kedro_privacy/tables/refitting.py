"""Fitting clones of the user's estimator on some of the columns that it was written for."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from kedro_privacy.core.autologging import paused_autologging
from kedro_privacy.core.errors import DataError, PrivacyError, listed
from kedro_privacy.tables.encoding import is_ordered
from kedro_privacy.tables.misreads import number_problem
from kedro_privacy.tables.task import Form
from kedro_privacy.tables.wide import as_csr

# Parameters that point at columns. With fewer columns they would silently point at others.
_COLUMN_PARAMETERS = {
    "cat_features",
    "categorical_feature",
    "categorical_features",
    "categories",
    "feature_types",
    "feature_weights",
    "interaction_constraints",
    "interaction_cst",
    "monotone_constraints",
    "monotonic_cst",
}


def classifies(estimator: Any) -> bool:
    final = final_step(estimator)
    if hasattr(final, "__sklearn_tags__"):
        return bool(is_classifier(final))
    return getattr(final, "_estimator_type", None) == "classifier"


def final_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    return estimator


def describe(estimator: Any) -> str:
    final = type(final_step(estimator)).__name__
    return f"Pipeline ending in {final}" if isinstance(estimator, Pipeline) else final


def unfitted(estimator: Any) -> Any:
    """A clone. CatBoost copies its `cat_features`, for which scikit-learn's `clone` refuses it."""
    if type(estimator).__module__.startswith("catboost"):
        return type(estimator)(**{**estimator.get_params(), "allow_writing_files": False})
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        ahead = copy.copy(estimator)
        ahead.steps = [*estimator.steps[:-1], (name, "passthrough")]
        return clone(ahead).set_params(**{name: unfitted(last)})
    return clone(estimator)


def parts(estimator: Any) -> list[Any]:
    """The estimator and every estimator inside it."""
    inner = estimator.get_params(deep=True).values() if hasattr(estimator, "get_params") else ()
    return [estimator, *(p for p in inner if hasattr(p, "get_params") and not isinstance(p, type))]


def off_the_books(model: Any) -> Any:
    """Our own copy of a model outputs no noised row, so it must not spend the user's ledger."""
    for part in parts(model):
        if type(getattr(part, "ledger", None)).__name__ == "PrivacyLedger":
            part.ledger = None
    return model


@contextmanager
def guarded(doing: str, X: pd.DataFrame | None = None) -> Iterator[None]:
    """Run the user's code quietly, and keep its messages, which may quote cells, out of ours."""
    with warnings.catch_warnings(), paused_autologging():
        warnings.simplefilter("ignore")
        try:
            yield
        except PrivacyError:
            raise
        except Exception as error:
            raise DataError(
                f"{doing} failed with {type(error).__name__}.{_likely_cause(X)} Its own message "
                "may quote data, so it is left out: run that step directly to read it."
            ) from None


def _likely_cause(X: pd.DataFrame | None) -> str:
    if X is None:
        return ""
    for label, column in X.items():
        if problem := number_problem(column):
            return f" Look at {label!r}: {problem}."
    text = [label for label, column in X.items() if not is_ordered(column)]
    gaps = X.columns[X.isna().any()]
    hints = [f"text in {listed(text)}"] * bool(text)
    hints += [f"missing values (NaN) in {listed(gaps)}"] * bool(len(gaps))
    endless = [label for label, c in X.items() if c.dtype.kind == "f" and np.isinf(c).any()]
    hints += [f"infinite values in {listed(endless)}"] * bool(endless)
    if not hints:
        return ""
    return (
        f" The table has {' and '.join(hints)}: if the estimator cannot take that, wrap it in a "
        "Pipeline with an encoder or an imputer."
    )


@dataclass(frozen=True)
class Refitted:
    """A fitted estimator, and the way to show it a table."""

    estimator: Any
    form: Form
    blank: pd.DataFrame | None = None
    """One full row, whose values stand in for the dropped columns."""

    def shown(self, X: pd.DataFrame) -> Any:
        if self.blank is not None:
            filler = self.blank.drop(columns=X.columns).iloc[np.zeros(len(X), int)]
            whole = pd.concat([X.reset_index(drop=True), filler.reset_index(drop=True)], axis=1)
            X = whole[self.blank.columns].set_axis(X.index)
        if self.form == "sparse":
            return as_csr(X)
        return X if self.form == "frame" else X.to_numpy()


def refit(
    estimator: Any, kept: pd.DataFrame, y: np.ndarray, full: pd.DataFrame, form: Form, seed: int
) -> Refitted:
    """Fit a clone on `kept`, which holds some of the columns of `full`.

    Column lists in a leading ColumnTransformer are pruned. Where that cannot work, the dropped
    columns are held constant, which tells the estimator just as little.
    """
    doing = f"Fitting {type(estimator).__name__}"

    def fit(model: Any, blank: pd.DataFrame | None = None) -> Refitted:
        refitted = Refitted(model, form, blank)
        with guarded(doing, kept):
            # A copy, because steps with copy=False write to their input.
            model.fit(refitted.shown(kept.copy()), y)
        return refitted

    if kept.shape[1] == full.shape[1]:
        return fit(_prepared(estimator, seed))
    model = _prepared(estimator, seed)
    if _prune(model, full, kept.columns, form):
        try:
            return fit(model)
        except DataError:
            pass
    first = {label: column.iloc[[column.notna().argmax()]].array for label, column in full.items()}
    return fit(_prepared(estimator, seed), pd.DataFrame(first).astype(full.dtypes))


def _prepared(estimator: Any, seed: int) -> Any:
    """A repeatable clone that survives a category which its share of the rows lacks."""
    with guarded(f"Cloning {type(estimator).__name__}"):
        model = off_the_books(unfitted(estimator))
    for part in parts(model):
        own = part.get_params(deep=False)
        if own.get("random_state", 0) is None:
            part.set_params(random_state=seed)
        if own.get("handle_unknown") == "error":
            if isinstance(part, OneHotEncoder):
                part.set_params(handle_unknown="ignore")
            elif isinstance(part, OrdinalEncoder) and np.dtype(part.dtype).kind != "u":
                missing = own["encoded_missing_value"]
                unknown = -2 if missing == -1 else -1
                part.set_params(handle_unknown="use_encoded_value", unknown_value=unknown)
    return model


def _prune(model: Any, full: pd.DataFrame, kept: pd.Index, form: Form) -> bool:
    """Take dropped columns out of the model's column lists. False if some would be left wrong."""
    first = model
    while isinstance(first, Pipeline):
        first = first.steps[0][1]
    for part in parts(model):
        if isinstance(part, ColumnTransformer) and part is not first:
            return False
        for name, value in part.get_params(deep=False).items():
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
            named = form == "frame" and all(isinstance(label, str) for label in columns)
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
