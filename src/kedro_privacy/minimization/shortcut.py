"""`feature_minimize`: the minimiser as one call, with a random forest as the estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline

from kedro_privacy.minimization.minimizer import FeatureMinimizer
from kedro_privacy.tables.encoding import as_numbers, is_ordered
from kedro_privacy.tables.labeled_data import as_frame
from kedro_privacy.tables.polars_tables import collected


def feature_minimize(
    features: Any, utility_labels: Any, user_labels: Any, threshold: float, **options: Any
) -> Any:
    """Drop the columns that identify users, and that predicting the labels can spare.

    The estimator is a random forest: a classifier, or a regressor where `utility_labels` are
    continuous or take over 30 numeric values.

    Parameters
    ----------
    features : DataFrame or array of shape (n_rows, n_features)
        The table.
    utility_labels : array-like of shape (n_rows,)
        What must stay predictable.
    user_labels : array-like of shape (n_rows,) or None
        The id of the person behind each row.
    threshold : float
        The share of the score that may be lost: 0.01 is 1%.
    **options
        Passed to :class:`FeatureMinimizer`, and may name another `estimator`. Here the defaults are
        ``coarsen=False`` and ``random_state=0``.

    Returns
    -------
    DataFrame or array
        `features`, less the dropped columns.
    """
    features, utility_labels = collected(features), collected(utility_labels)
    if "estimator" not in options:
        labels = pd.Series(np.ravel(utility_labels)).infer_objects().dropna()
        amounts = labels.dtype.kind in "iuf" and (labels.nunique() > 30 or (labels % 1).any())
        forest = RandomForestRegressor(max_features=0.33) if amounts else RandomForestClassifier()
        options["estimator"] = make_pipeline(_Coded(), forest)
    options = {"random_state": 0, "coarsen": False, **options}
    minimizer = FeatureMinimizer(threshold=threshold, **options)
    return minimizer.fit(features, utility_labels, subjects=user_labels).transform(features)


class _Coded(TransformerMixin, BaseEstimator):
    """Any table as numbers that a forest takes."""

    def fit(self, X: Any, y: Any = None) -> "_Coded":
        self.levels_ = {
            label: pd.Index(column.dropna().unique())
            for label, column in as_frame(X).items()
            if not is_ordered(column)
        }
        return self

    def transform(self, X: Any) -> np.ndarray:
        return np.column_stack(
            [
                self.levels_[label].get_indexer(column)
                if label in self.levels_
                else as_numbers(column)
                for label, column in as_frame(X).items()
            ]
        )
