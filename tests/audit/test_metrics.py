"""Without noise, every figure is Fairlearn's or scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn import metrics as sk
from sklearn.linear_model import LinearRegression, LogisticRegression

from kedro_privacy import Categorical, Numeric, PrivacyError, audit_release, release_for_audit
from samples import Echo, applicants

PLAIN = {
    "accuracy_score": sk.accuracy_score,
    "balanced_accuracy_score": sk.balanced_accuracy_score,
    "precision_score": sk.precision_score,
    "recall_score": sk.recall_score,
    "f1_score": sk.f1_score,
    "selection_rate": fair.selection_rate,
    "false_positive_rate": fair.false_positive_rate,
    "false_negative_rate": fair.false_negative_rate,
}
GAPS = [
    *("demographic_parity_difference", "demographic_parity_ratio", "accuracy_score_difference"),
    *("equal_opportunity_difference", "equalized_odds_difference"),
]
PARITY = {"demographic_parity_difference": 0.1}


def exact(X, y, sensitive, limits=None, classes=(0, 1), **options):
    release = release_for_audit(
        Echo(classes), X, y, sensitive_features=sensitive, epsilon=None, **options
    )
    return audit_release(release, limits)


@pytest.mark.parametrize("columns", [["sex"], ["sex", "region"]])
def test_binary_metrics_equal_fairlearns(columns):
    X, y = applicants()
    report, groups = exact(X, y, X[columns]), X[columns]
    found = report.metrics["estimate"]
    for name, metric in PLAIN.items():
        assert found[name] == pytest.approx(metric(y, X["decision"]))
    for name in GAPS:
        theirs = getattr(fair, name)(y, X["decision"], sensitive_features=groups)
        assert found[name] == pytest.approx(theirs)
    frame = fair.MetricFrame(
        metrics=PLAIN, y_true=y, y_pred=X["decision"], sensitive_features=X["sex"]
    )
    ours = report.by_group["estimate"]["sex"].unstack()[list(PLAIN)]
    np.testing.assert_allclose(ours, frame.by_group)


def test_pos_label_turns_the_rates_round():
    X, y = applicants()
    found = exact(X, y, X["sex"], pos_label=0).metrics["estimate"]
    assert found["recall_score"] == pytest.approx(sk.recall_score(y, X["decision"], pos_label=0))


def test_several_classes_give_means_over_classes_and_the_worst_gap():
    X, _ = applicants()
    rng = np.random.default_rng(0)
    y = rng.choice(list("abc"), len(X))
    X["decision"] = np.where(rng.random(len(X)) < 0.3 + 0.3 * (X["sex"] == "F"), "a", y)
    found = exact(X, y, X["sex"], classes="abc").metrics["estimate"]
    assert found["f1_score"] == pytest.approx(sk.f1_score(y, X["decision"], average="macro"))
    rates = pd.crosstab(X["sex"], X["decision"], normalize="index")
    assert found["demographic_parity_difference"] == pytest.approx(np.ptp(rates, axis=0).max())


def test_a_regressor_gives_error_and_mean_prediction_by_group():
    X, _ = applicants()
    y = X["age"] ** 2 / 50 + 9 * (X["sex"] == "F")
    model = LinearRegression().fit(X[["age"]], y)
    given = {"X": X[["age"]], "y": y, "sensitive_features": X["sex"]}
    errors = (y - model.predict(X[["age"]])).abs().groupby(X["sex"]).mean()
    report = audit_release(release_for_audit(model, **given, epsilon=None))
    found = report.by_group["estimate"]["sex"].unstack()
    np.testing.assert_allclose(found["mean_absolute_error"], errors)
    private = {"sensitive_schema": {"sex": Categorical(["F", "M"])}, "insecure_seed": 0}
    with pytest.raises(PrivacyError, match="public bounds"):
        release_for_audit(model, **given, **private)
    with pytest.raises(PrivacyError, match="outside the declared bounds"):
        release_for_audit(model, **given, **private, label_schema=Numeric(0, 100))
    noised = release_for_audit(model, **given, **private, label_schema=Numeric(-20, 140))
    _, low, high = audit_release(noised).metrics.loc["mean_prediction"]
    assert low < y.mean() < high < low + 10


def test_missing_is_a_group_and_numbers_are_cut_where_declared():
    X, y = applicants()
    sensitive = X[["sex", "age"]].assign(sex=X["sex"].mask(X["region"] == "north"))
    schema = {"age": Numeric(18, 80, cuts=[30, 60])}
    rates = exact(X, y, sensitive, sensitive_schema=schema).by_group["estimate"].unstack()
    chosen = rates["selection_rate"]
    assert chosen["sex", "(missing)"] == pytest.approx(X["decision"][X["region"] == "north"].mean())
    assert chosen["age", "60 or more"] == pytest.approx(X["decision"][X["age"] >= 60].mean())


def test_an_undefined_rate_is_inconclusive_and_never_zero():
    X, y = applicants()
    report = exact(X, y.mask(X["sex"] == "F", 0), X["sex"], {"equal_opportunity_difference": 1})
    assert report.verdict == "inconclusive"
    assert np.isnan(report.metrics.loc["equal_opportunity_difference", "estimate"])


def test_a_tiny_group_is_hidden_and_still_counts():
    X, y = applicants(gap=0)
    assert exact(X, y, X["sex"], PARITY).verdict == "pass"
    report = exact(X, y, X["sex"].mask(X.index < 3, "Zebulon"), PARITY)
    assert report.verdict != "pass" and "Zebulon" not in report.model_dump_json()
    assert report.by_group["estimate"]["sex", "(rare group 1)"].isna().all()


def test_copies_of_a_person_do_not_narrow_the_interval():
    X, y = applicants(300)
    copies = X.index.repeat(10)
    many = X.loc[copies].reset_index(drop=True)
    repeated = exact(many, y[copies].to_numpy(), many["sex"], subjects=np.asarray(copies))
    np.testing.assert_allclose(repeated.metrics, exact(X, y, X["sex"]).metrics)


def test_a_limit_that_was_not_measured_does_not_pass():
    X, y = applicants()
    assert exact(X, y, None, PARITY).verdict == "inconclusive"
    assert exact(X, y, X["sex"]).verdict == "inconclusive"
    with pytest.raises(PrivacyError, match="demographic_parity_difference"):
        exact(X, y, X["sex"], {"demographic_parity_diference": 0.1})


def test_quartiles_that_nobody_declared_cannot_pass_a_gap():
    X, y = applicants(30_000, gap=0)
    X["decision"] = X["decision"].mask(X["age"] == 40, 0)
    assert exact(X, y, X["age"], PARITY).verdict == "inconclusive"
    declared = {"age": Numeric(0, 99, cuts=[40, 40.0000001, 41])}
    assert exact(X, y, X["age"], PARITY, sensitive_schema=declared).verdict == "fail"


def test_fairlearns_mitigated_model_can_be_audited():
    X, y = applicants()
    model = ThresholdOptimizer(estimator=LogisticRegression(), predict_method="predict_proba")
    model.fit(X[["decision"]], y, sensitive_features=X["sex"])
    given = {"sensitive_features": X["sex"], "epsilon": None, "label_schema": Categorical([0, 1])}
    assert (
        audit_release(release_for_audit(model, X[["decision"]], y, **given), PARITY).verdict
        == "pass"
    )
