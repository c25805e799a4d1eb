import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier

from kedro_privacy import Categorical, Numeric, PrivacyError, ValidationAuditor, robustness_curve
from kinds import KINDS, NUMBERS, loans
from samples import applicants, mixed_table


@parametrize_with_checks(
    [ValidationAuditor(model, explain=False) for model in (LogisticRegression(), Ridge())]
)
def test_scikit_learns_checks(estimator, check):
    name = check.func.__name__
    if name == "check_dtype_object":
        pytest.skip("It wants the model's own message, which may quote data.")
    if name == "check_supervised_y_2d" and isinstance(estimator.estimator, Ridge):
        pytest.skip("Ridge takes y as a column without a warning, so the auditor does too.")
    check(estimator)


def test_a_model_that_learns_rows_by_heart_gets_no_credit():
    rng = np.random.default_rng(0)
    person = np.arange(400).repeat(5)
    X, y = rng.normal(size=(400, 3))[person], rng.integers(0, 2, 400)[person]
    auditor = ValidationAuditor(DecisionTreeClassifier(), explain=False, random_state=0)
    assert auditor.fit(X, y, subjects=person).report_.overall["accuracy_score"].estimate < 0.65
    assert auditor.fit(X, y).report_.overall["accuracy_score"].estimate > 0.95


def test_it_wraps_a_pipeline_of_mixed_columns_and_keeps_no_rows():
    X, y = mixed_table()
    X.loc[::2, "income"] = 7654.321
    X.loc[5, "town"] = "Zebulon"
    columns = make_column_transformer(
        (OneHotEncoder(), ["colour"]), (SimpleImputer(), ["size", "income"])
    )
    model = make_pipeline(columns, DecisionTreeClassifier(random_state=0))
    auditor = ValidationAuditor(model, limits={"accuracy": 0.9}, random_state=0)
    report = auditor.fit(X, y, sensitive_features=X["member"]).report_
    assert report.verdict == "pass" and (auditor.predict(X) == y).all()
    assert {each.feature for each in report.explanations.features[:2]} == {"size", "colour"}
    stored = pickle.dumps(auditor)
    assert b"Zebulon" not in stored and np.float64(7654.321).tobytes() not in stored


def test_as_a_last_step_it_says_what_it_covers():
    X, y = applicants()
    steps = make_pipeline(StandardScaler(), ValidationAuditor(LogisticRegression(), explain=False))
    steps.fit(X[["age", "decision"]], y, validationauditor__sensitive_features=X["sex"])
    assert "covers only its own estimator" in str(steps[-1].report_)
    assert steps[-1].report_.overall["demographic_parity_difference"].low > 0


def test_a_fitted_model_is_audited_on_all_rows_at_its_threshold():
    X, y = applicants()
    model = LogisticRegression().fit(X[["age"]], y)
    cut = np.median(model.predict_proba(X[["age"]])[:, 1])
    auditor = ValidationAuditor(model, prefit=True, decision_threshold=cut, explain=False)
    report = auditor.fit(X[["age"]], y).report_
    selected = auditor.predict(X[["age"]]).mean()
    assert report.rows == len(X) and 0.4 < selected < 0.6
    assert report.overall["selection_rate"].estimate == pytest.approx(selected)


def test_the_robustness_curve_shows_how_noise_hides_a_gap():
    X, y = applicants()
    features = pd.DataFrame({"x": X["decision"], "age": X["age"]})
    schema = {"x": Categorical([0, 1]), "age": Numeric(18, 80)}
    model = LogisticRegression().fit(features, y)
    curve = robustness_curve(model, features, y, schema=schema, sensitive_features=X["sex"])
    gaps = curve.metrics["estimate"].xs("demographic_parity_difference", level="metric")
    assert gaps[0.1] < 0.05 < 0.15 < gaps[np.inf]
    # Half the budget flips `x` with the chance 1 / (1 + e^(epsilon / 2)).
    assert curve.smallest_epsilon(0.03) == 10
    assert "not evidence" in curve.plot().get_title()


class Swallowing(LogisticRegression):
    def fit(self, X, y, cat_features=None, **anything):
        self.given_ = {"cat_features": cat_features, **anything}
        return super().fit(X, y)


@pytest.mark.parametrize("prefit", [True, False])
@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("sensitive_feature", "sensitive_features"),
        ("sensitve_features", "sensitive_features"),
        ("sensitive", "sensitive_features"),
        ("subject", "subjects"),
        ("subject_ids", "subjects"),
    ],
)
def test_a_misspelt_keyword_never_gives_an_audit_without_it(typed, meant, prefit):
    X, y = applicants(200)
    auditor = ValidationAuditor(Swallowing().fit(X[["age"]], y), prefit=prefit, explain=False)
    with pytest.raises(PrivacyError, match=f"no '{typed}'. Did you mean '{meant}'"):
        auditor.fit(X[["age"]], y, **{typed: X["sex"]})


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("keyword", ["sample_weight", "groups"])
def test_what_a_fitted_model_cannot_use_is_refused(keyword, frozen):
    X, y = applicants(200)
    model = LogisticRegression().fit(X[["age"]], y)
    if frozen:
        model = pytest.importorskip("sklearn.frozen").FrozenEstimator(model)
    auditor = ValidationAuditor(model, prefit=not frozen, explain=False)
    with pytest.raises(PrivacyError, match=f"'{keyword}' would be ignored.*count each row once"):
        auditor.fit(X[["age"]], y, **{keyword: X["age"]})
    assert auditor.fit(X[["age"]], y, **{keyword: None}).report_.rows == 200


def test_fit_parameters_reach_the_estimator_with_their_own_rows():
    X, y = applicants(200)
    auditor = ValidationAuditor(Swallowing(), explain=False, random_state=0)
    others = {"cat_features": ["age"], "eval_set": [(X[["age"]], y)]}
    given = auditor.fit(X[["age"]], y, sample_weight=X["age"] / 2, **others).estimator_.given_
    weights = given["sample_weight"]
    assert len(weights) == 150 and (weights == X["age"][weights.index] / 2).all()
    assert all(given[key] is value for key, value in others.items())
    assert "figures count each row once" in str(auditor.report_)
    with pytest.raises(PrivacyError, match="200 rows but sample_weight has 150"):
        auditor.fit(X[["age"]], y, sample_weight=np.ones(150))


def test_any_fit_argument_is_passed_on_or_routed():
    X, y, _ = loans()
    X = X[[*NUMBERS, "sex"]]
    booster = XGBClassifier(n_estimators=500, early_stopping_rounds=2, n_jobs=1)
    auditor = ValidationAuditor(booster, explain=False)
    auditor.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False)
    assert auditor.estimator_.best_iteration < 100

    fair = ThresholdOptimizer(estimator=LogisticRegression(), predict_method="predict_proba")
    auditor = ValidationAuditor(fair, explain=False).fit(X, y, sensitive_features=X["sex"])
    assert set(auditor.predict(X, sensitive_features=X["sex"])) == {0, 1}

    with config_context(enable_metadata_routing=True):
        inner = LogisticRegression().set_fit_request(sample_weight="importance")
        pipeline = make_pipeline(ValidationAuditor(inner, explain=False))
        pipeline.fit(X, y, importance=np.where(y, 1e4, 1), sensitive_features=X["sex"])
    assert pipeline.predict(X).mean() > 0.8 > y.mean() and pipeline[0].report_.groups


def test_a_model_of_text_alone_and_a_native_booster_are_audited():
    X, y, _ = loans()
    text = ValidationAuditor(make_pipeline(TfidfVectorizer(), LogisticRegression()), explain=False)
    assert text.fit(X["note"], y).report_.overall["accuracy_score"].low > 0.6
    booster = KINDS["native_xgboost"][0](X[NUMBERS][:300], y[:300])
    native = ValidationAuditor(booster, prefit=True, explain=False).fit(X[NUMBERS][300:], y[300:])
    right = (booster.inplace_predict(X[NUMBERS][300:]) > 0.5) == y[300:]
    assert native.report_.overall["accuracy_score"].estimate == pytest.approx(right.mean())
