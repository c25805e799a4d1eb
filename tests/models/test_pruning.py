"""A clone on fewer columns must still read each kept column as that column."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.tables.labeled_data import labeled_data

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["faith", "pay", "noise"])
Y = (X["pay"] > 0).to_numpy()


def second_column(rows):
    return np.asarray(rows)[:, [1]]


class SecondColumn(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return second_column(X)


def without_faith(*steps, form="array"):
    kept = labeled_data(X.drop(columns="faith"), Y, classify=True)
    model = ModelAdapter.of(make_pipeline(*steps, LogisticRegression()), form)
    return model.refit(kept, 0, full=X), kept.X


@pytest.mark.parametrize("form", ["array", "frame"])
@pytest.mark.parametrize(
    "step",
    [
        SecondColumn(),
        FunctionTransformer(second_column),
        make_column_transformer((SecondColumn(), [0, 1, 2])),
    ],
)
def test_dropping_an_unread_column_changes_nothing_for_code_that_counts_columns(step, form):
    clone, kept = without_faith(step, form=form)
    expected = LogisticRegression().fit(X[["pay"]], Y).predict_proba(X[["pay"]])
    np.testing.assert_allclose(clone.scores(kept), expected)


def test_a_correlation_remover_is_not_pointed_at_another_column():
    remover = pytest.importorskip("fairlearn.preprocessing").CorrelationRemover
    clone, kept = without_faith(remover(sensitive_feature_ids=[0]))
    assert (clone.predict(kept) == Y).mean() > 0.95


def test_code_that_cannot_take_a_constant_column_is_given_fewer():
    clone, kept = without_faith(FunctionTransformer(lambda rows: rows / np.ptp(rows, axis=0)))
    assert clone.estimator[-1].n_features_in_ == 2 and (clone.predict(kept) == Y).mean() > 0.9


def test_steps_that_treat_all_columns_alike_are_given_fewer():
    clone, _ = without_faith(FunctionTransformer(np.tanh), StandardScaler())
    assert clone.estimator[-1].n_features_in_ == 2


def test_clones_leave_no_rows_in_the_teams_cache(tmp_path):
    model = make_pipeline(StandardScaler(), LogisticRegression(), memory=str(tmp_path))
    ModelAdapter.of(model).refit(labeled_data(X, Y, classify=True), 0)
    assert not list(tmp_path.rglob("*.pkl"))
