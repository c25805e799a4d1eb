"""The estimators and Pipelines that users really bring."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from kedro_privacy import FeatureMinimizer
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.tables.labeled_data import labeled_data
from samples import mixed_table, people_table


def by_column(text, numbers, final):
    steps = [
        ("text", OneHotEncoder(), text),
        ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), numbers),
    ]
    return make_pipeline(ColumnTransformer(steps), final)


def kept(estimator, X, y, **options):
    minimizer = FeatureMinimizer(estimator, coarsen=False, random_state=0, **options)
    return minimizer.fit(X, y).report_.kept


@pytest.mark.parametrize(
    "estimator",
    [
        by_column(["town", "colour", "member"], ["size", "income", "visits"], LogisticRegression()),
        by_column([0, 1, 2], slice(3, 6), LinearSVC()),
        by_column(
            make_column_selector(dtype_exclude="number"),
            make_column_selector(dtype_include="number"),
            DecisionTreeClassifier(),
        ),
    ],
    ids=["names", "positions", "selectors"],
)
def test_a_column_transformer_is_scored_on_subsets(estimator):
    X, y = mixed_table()
    # A category that the training part of some fold lacks.
    X.loc[5, "town"] = "only once"
    assert kept(estimator, X, y) == ("colour", "size")


@pytest.mark.parametrize(
    "estimator",
    [
        XGBClassifier(n_estimators=10, enable_categorical=True),
        LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
        CatBoostClassifier(
            iterations=20, cat_features=["town", "colour"], verbose=0, thread_count=1
        ),
        HistGradientBoostingClassifier(max_iter=20, categorical_features=[0, 1]),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_boosting_with_native_categories_and_missing_values(estimator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = mixed_table()
    X = X.astype({"town": "category", "visits": float})
    assert kept(estimator, X, (y == "yes").astype(int), scoring="roc_auc") == ("colour", "size")
    assert not list(tmp_path.iterdir())


def test_a_class_of_one_row_does_not_break_xgboost():
    X, y, _ = people_table()
    y = y.where(y == 0, 2)
    y[7] = 1
    assert len(kept(XGBClassifier(n_estimators=5), X, y, scoring="accuracy")) == 1


def test_a_column_that_the_pipeline_ignores_is_not_mistaken_for_useful():
    X, y = mixed_table()
    estimator = by_column(["colour"], ["size", "income"], DecisionTreeClassifier())
    assert kept(estimator, X.assign(answer=y), y) == ("colour", "size")


def test_dropped_columns_are_held_constant_for_code_that_names_them():
    X, y, _ = people_table()
    estimator = make_pipeline(
        FunctionTransformer(lambda table: table[["signal", "noise"]]), LogisticRegression()
    )
    model = ModelAdapter(estimator).refit(labeled_data(X[["noise"]], y, classify=True), 0, full=X)
    shown = model.to_input(X[["noise"]])
    assert shown["signal"].nunique() == 1
    assert model.estimator.score(shown, y) < 0.6


def test_transform_needs_only_the_kept_columns_and_keeps_their_types():
    X, y = mixed_table()
    X = X.assign(joined=pd.date_range("2020-01-01", periods=len(X), tz="UTC")).set_axis(
        np.arange(len(X))[::-1]
    )
    estimator = by_column(["town", "colour"], ["size"], DecisionTreeClassifier())
    minimizer = FeatureMinimizer(estimator, coarsen=False, random_state=0).fit(X, y.to_numpy())
    pd.testing.assert_frame_equal(minimizer.transform(X[["size", "colour"]]), X[["colour", "size"]])


def test_mlflow_autologging_gets_no_stray_runs(tmp_path, monkeypatch):
    import mlflow
    import mlflow.sklearn

    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.chdir(tmp_path)
    X, y, person = people_table()
    mlflow.set_tracking_uri((tmp_path / "runs").as_uri())
    mlflow.sklearn.autolog(log_models=False, log_datasets=False, silent=True)
    try:
        FeatureMinimizer(DecisionTreeClassifier()).fit(X[:300], y[:300], subjects=person[:300])
        assert mlflow.search_runs(output_format="list") == []
        DecisionTreeClassifier().fit(X, y)
        assert len(mlflow.search_runs(output_format="list")) == 1
    finally:
        mlflow.sklearn.autolog(disable=True)
