"""More models as teams fit them, after the examples in their libraries' own manuals."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from fairlearn.preprocessing import CorrelationRemover
from fairlearn.reductions import EqualizedOdds, GridSearch
from sklearn import compose, config_context, ensemble, linear_model, model_selection
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler

from kinds import NUMBERS, TREE, estimator, kind


def squared_error(y, predicted):
    return predicted - y, np.ones(len(y))


@kind(regression=True)
def xgboost_with_its_own_objective(X, y):
    model = xgboost.XGBRegressor(objective=squared_error, n_estimators=10, max_depth=2, n_jobs=1)
    return model.fit(X, y)


@kind()
def a_linear_xgboost(X, y):
    settings = {"booster": "gblinear", "updater": "coord_descent", "n_estimators": 30, "n_jobs": 1}
    return xgboost.XGBClassifier(**settings).fit(X, y)


@kind()
def native_xgboost_with_dropout(X, y):
    settings = {"objective": "binary:logistic", "booster": "dart", "rate_drop": 0.3, "nthread": 1}
    return xgboost.train(settings | {"max_depth": 2}, xgboost.DMatrix(X, y), 10)


@kind()
def native_xgboost_with_logistic_regression(X, y):
    settings = {"objective": "reg:logistic", "max_depth": 2, "nthread": 1}
    return xgboost.train(settings, xgboost.DMatrix(X, y), 10)


@kind()
def native_xgboost_of_a_forest(X, y):
    settings = {"objective": "binary:logistic", "num_parallel_tree": 5, "subsample": 0.6}
    return xgboost.train(settings | {"max_depth": 3, "nthread": 1}, xgboost.DMatrix(X, y), 2)


@kind()
def native_lightgbm_with_cross_entropy(X, y):
    settings = {"objective": "xentropy", "num_leaves": 4, "num_threads": 1}
    return lightgbm.train(settings, lightgbm.Dataset(X, y), 20)


@kind()
def native_lightgbm_with_constraints(X, y):
    settings = {"application": "binary", "monotone_constraints": [1, -1, 0], "num_threads": 1}
    return lightgbm.train(settings, lightgbm.Dataset(X, y), 20)


@kind(exact=False)
def a_bag_of_boosters(X, y):
    return ensemble.BaggingClassifier(
        lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1), 3, random_state=0
    ).fit(X, y)


@kind(exact=False)
def catboost_with_balanced_classes_in_a_pipeline(X, y):
    settings = {"auto_class_weights": "Balanced", "thread_count": 1, "allow_writing_files": False}
    return make_pipeline(StandardScaler(), catboost.CatBoostClassifier(20, **settings)).fit(X, y)


@kind(["note"])
def words_and_characters_side_by_side(X, y):
    union = make_union(TfidfVectorizer(), CountVectorizer(analyzer="char"))
    return make_pipeline(union, LogisticRegression()).fit(X["note"], y)


@kind(["note"])
def a_calibrated_text_model(X, y):
    model = make_pipeline(TfidfVectorizer(), linear_model.RidgeClassifier())
    return CalibratedClassifierCV(model, cv=2).fit(X["note"], y)


@kind(exact=False)
def a_forest_grown_in_steps(X, y):
    model = ensemble.RandomForestClassifier(5, max_depth=4, warm_start=True, random_state=0)
    return model.fit(X, y).set_params(n_estimators=10).fit(X, y)


@kind(sample_weight={"column": "age"})
def weights_by_metadata_routing(X, y):
    with config_context(enable_metadata_routing=True):
        steps = StandardScaler(), LogisticRegression()
        model = make_pipeline(*(step.set_fit_request(sample_weight=True) for step in steps))
        return model.fit(X[["income", "debt"]], y, sample_weight=X["age"])


@kind(sample_weight="balanced")
def weights_through_a_vote(X, y):
    weights = 0.5 / y.map(y.value_counts(normalize=True))
    parts = [("linear", LogisticRegression()), ("tree", TREE)]
    return ensemble.VotingClassifier(parts, voting="soft").fit(X, y, sample_weight=weights)


@kind([*NUMBERS, "job"])
def a_sampler_of_mixed_columns(X, y):
    sampler = pytest.importorskip("imblearn.over_sampling").SMOTENC(["job"], random_state=0)
    encoder = compose.make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    from imblearn.pipeline import make_pipeline

    return make_pipeline(sampler, encoder, TREE).fit(X, y)


@kind()
def a_balanced_forest(X, y):
    forest = pytest.importorskip("imblearn.ensemble").BalancedRandomForestClassifier
    return forest(5, max_depth=4, random_state=0).fit(X, y)


@kind([*NUMBERS, "sex"], sensitive=["sex"])
def fairlearns_grid_search(X, y):
    model = GridSearch(TREE, EqualizedOdds(), grid_size=4)
    model.fit(X, y, sensitive_features=X["sex"])
    return model


class Wrapper(ClassifierMixin, BaseEstimator):
    """It keeps what it learns under a name with no underscore."""

    def __init__(self, C=1.0):
        self.C = C

    def fit(self, X, y):
        self.model = LogisticRegression(C=self.C).fit(X, y)
        return self

    def predict(self, X):
        return self.model.predict(X)

    def predict_proba(self, X):
        return self.model.predict_proba(X)


def fit_statsmodels(X, y):
    formulas = pytest.importorskip("statsmodels.formula.api")
    return formulas.ols("y ~ income + debt + age", pd.DataFrame(X).assign(y=y)).fit()


kind(regression=True, fit="more_kinds:fit_statsmodels")(fit_statsmodels)
estimator("the_teams_own_wrapper", Wrapper())
estimator("a_classifier_with_no_probabilities", linear_model.RidgeClassifier())
estimator(
    "splines_on_columns_chosen_by_type",
    make_pipeline(
        compose.make_column_transformer(
            (
                make_pipeline(KNNImputer(), SplineTransformer(n_knots=3)),
                compose.make_column_selector(dtype_include="number"),
            ),
            (OneHotEncoder(), compose.make_column_selector(dtype_exclude="number")),
        ),
        LogisticRegression(),
    ),
    columns=[*NUMBERS, "job"],
)
estimator(
    "fairlearns_correlation_remover",
    make_pipeline(CorrelationRemover(sensitive_feature_ids=["sex"]), LogisticRegression()),
    columns=[*NUMBERS, "sex"],
)
estimator(
    "a_stack_of_pipelines_that_name_columns",
    ensemble.StackingClassifier(
        [
            (name, make_pipeline(compose.make_column_transformer(("passthrough", [name])), TREE))
            for name in NUMBERS
        ],
        cv=model_selection.KFold(2),
    ),
)
estimator(
    "a_quantile_model",
    ensemble.HistGradientBoostingRegressor(loss="quantile", quantile=0.6, max_iter=20),
    regression=True,
)
