import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from kedro_privacy import assess
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.risk.membership import loss_attack, membership, membership_risks
from kedro_privacy.risk.model_inference import model_inference
from kedro_privacy.risk.statistics import auc, true_positive_rate
from kedro_privacy.risk.targets import StoredTarget
from kedro_privacy.tables.labeled_data import labeled_data
from kedro_privacy.tables.splits import Split
from stored import stored_risks


def table(rows=1600):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 4))).add_prefix("x")
    return rng, X, (2 * X["x0"] + rng.logistic(size=rows) > 0).astype(int)


def target(model, X, y, subjects=None, **sensitive):
    data = labeled_data(X, y, classify=y.dtype.kind != "f", subjects=subjects)
    train, test = (data.take(rows) for rows in np.split(np.arange(len(X)), 2))
    fitted = ModelAdapter(model.fit(train.X, train.y))
    return StoredTarget(fitted, train, test, 0, JobRunner(), sensitive)


def forest(leaf=1):
    return RandomForestClassifier(10, min_samples_leaf=leaf, random_state=0)


def test_the_figures_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    positive, people = np.arange(4000) < 2000, np.arange(4000)
    scores = rng.normal(size=4000) + positive
    false, true, _ = roc_curve(positive, scores)
    assert auc(scores, positive, people).estimate == pytest.approx(roc_auc_score(positive, scores))
    found = true_positive_rate(scores, positive, people, 0.01)
    assert found.estimate == pytest.approx(true[false <= 0.01].max(), abs=0.005)
    assert true_positive_rate(scores * 0, positive, people, 0.01).estimate == pytest.approx(0.01)


def test_shadow_models_find_a_leak_that_the_loss_hides():
    leaky = target(forest(leaf=3), *table()[1:])
    risks = membership_risks(leaky)
    simple = loss_attack(leaky.model, leaky.train, leaky.test, 0).reached
    assert risks["membership"].reached.low > simple.estimate + 0.03
    assert risks["membership_tpr"].reached.estimate > 0.03
    assert (risks["membership"].baseline, risks["membership"].details) == (0.5, ())


def test_a_model_that_memorises_nothing_stays_at_the_baseline():
    risks = membership_risks(target(LogisticRegression(), *table()[1:]))
    assert len(risks) == 2
    for risk in risks.values():
        assert risk.reached.low <= risk.baseline <= risk.reached.high < risk.baseline + 0.09


def test_a_regressor_is_attacked_too():
    rng, X, _ = table(800)
    y = X["x0"] + rng.normal(size=len(X))
    exposed, plain = (target(each, X, y) for each in (DecisionTreeRegressor(), LinearRegression()))
    assert membership(exposed.model, exposed.train, exposed.test, 0).reached.low > 0.95
    assert membership(plain.model, plain.train, plain.test, 0).reached.low < 0.52


def test_a_shift_between_the_splits_raises_the_baseline():
    rng, X, y = table()
    X.loc[800:, "x0"] *= 0.1
    y[800:] = rng.integers(0, 2, 800)
    risk = membership_risks(target(LogisticRegression(), X, y))["membership"]
    assert risk.reached.estimate > 0.65
    assert risk.baseline == pytest.approx(risk.reached.estimate, abs=0.06)
    assert "The test rows differ" in risk.details[0]


def test_easy_test_rows_cannot_hide_a_leak():
    _, X, y = table()
    honest = membership_risks(target(forest(), X, y))["membership"].reached
    X.loc[800:, "x0"] = 3 * (2 * y[800:] - 1)
    shifted = target(forest(), X, y)
    assert loss_attack(shifted.model, shifted.train, shifted.test, 0).reached.high < 0.55
    assert membership_risks(shifted)["membership"].reached.estimate > honest.low - 0.03


def test_people_who_are_left_out_whole_are_no_shift():
    rng, X, y = table(200)
    ids = np.repeat(np.arange(200), 5)
    X = X.iloc[ids].reset_index(drop=True) + rng.normal(0, 0.05, (1000, 4))
    risk = membership_risks(target(forest(), X, y.to_numpy()[ids], subjects=ids))["membership"]
    assert risk.reached.low > 0.7 and risk.baseline == 0.5


@pytest.mark.parametrize("feature", ["ill", "ill_yes"])
def test_a_model_gives_away_the_values_that_it_memorised(feature):
    rng, X, _ = table()
    ill = pd.Series(rng.choice(["yes", "no"], len(X)))
    X[feature] = (ill == "yes").astype(int)
    y = pd.Series(rng.integers(0, 2, len(X)))
    assert model_inference(target(forest(), X, y, ill=ill), "ill").reached.low > 0.08


@pytest.mark.parametrize("reads_it", [True, False])
def test_what_a_model_tells_of_everybody_alike_is_no_leak_of_its_rows(reads_it):
    rng, X, _ = table()
    ill = pd.Series(rng.integers(0, 2, len(X)))
    y = (4 * ill - 2 + rng.logistic(size=len(X)) > 0).astype(int)
    X = X.assign(ill=ill) if reads_it else X
    risk = model_inference(target(LogisticRegression(), X, y, ill=ill), "ill")
    assert risk.reached.low == risk.baseline == 0 and risk.reached.high < 0.08
    assert "right for 8" in risk.details[0] or "right for 9" in risk.details[0]


def test_a_few_training_rows_among_the_test_rows_hide_no_leak():
    rng, X, _ = table(600)
    rows = np.r_[:300, :12, 312:600]
    X, y = X.iloc[rows].reset_index(drop=True), rng.normal(size=600)[rows]
    risks = membership_risks(target(DecisionTreeRegressor(), X, y))
    assert risks["membership_tpr"].reached.estimate == 1


class Demanding(DecisionTreeClassifier):
    def fit(self, X, y):
        if len(y) < 200 or len(set(y)) < 3:
            raise ValueError("Too few rows or classes.")
        return super().fit(X, y)


def test_a_class_of_one_row_does_not_stop_the_shadow_models():
    _, X, y = table(600)
    y[0] = 2
    risk = membership_risks(target(Demanding(min_samples_leaf=5), X, y))["membership"]
    assert "LiRA" in risk.attack and risk.reached.high < 0.9


def test_without_shadow_models_no_limit_can_pass():
    _, X, y = table(600)
    y[0] = 2
    whole = target(Demanding(min_samples_leaf=5), X, y)
    small = whole.within(Split(np.arange(300), np.arange(300, 350)))
    risk = membership_risks(small)["membership"]
    assert risk.reached.estimate < 0.8 and risk.reached.high == 1
    assert "only the simplest attack" in risk.details[0]


def visits():
    """Four alike rows of each person, of which each split has two."""
    rng, X, _ = table(400)
    ids = np.tile(np.arange(400), 4)
    X = X.iloc[ids].reset_index(drop=True).assign(ill=rng.integers(0, 2, 400)[ids])
    y = pd.Series(rng.integers(0, 2, 400)[ids])
    return X.assign(x0=X["x0"] + rng.normal(0, 0.01, len(ids))), y, ids


def test_people_in_both_splits_do_not_stand_for_others():
    X, y, ids = visits()
    leaky, plain = (
        model_inference(target(model, X, y, subjects=ids, ill=X["ill"]), "ill")
        for model in (forest(), LogisticRegression())
    )
    assert leaky.reached.low > 0.05 and "left out whole people" in leaky.attack
    assert plain.reached.low == 0


def test_a_note_says_where_people_are_easier_to_recognise_than_rows():
    X, y, ids = visits()
    X = X.assign(person=ids)
    [note] = stored_risks(DecisionTreeClassifier(), X, y, subject="person").notes()
    assert "`membership` is about single rows" in note
    assert stored_risks(LogisticRegression(), X, y, subject="person").notes() == ()


def test_a_number_is_tried_in_the_feature_that_was_made_from_it():
    rng, X, _ = table(800)
    income, y = pd.Series(rng.lognormal(size=len(X))), rng.normal(size=len(X))
    X["log_income"] = np.log(income)
    found = target(DecisionTreeRegressor(random_state=0), X, y, income=income)
    assert model_inference(found, "income").reached.low > 0.15


def test_a_model_gives_away_a_column_that_it_does_not_read_by_whom_it_memorised():
    rng, X, _ = table(800)
    ill = pd.Series(rng.integers(0, 2, len(X)))
    X, y = X.mul(ill, axis=0), rng.normal(size=len(X))
    risk = model_inference(target(DecisionTreeRegressor(), X, y, ill=ill), "ill")
    assert risk.reached.low > 0.3 and "the model's error" in risk.attack


@pytest.mark.slow
def test_the_remedy_that_a_failed_limit_names_passes_it():
    _, X, y = table()
    splits = {"train": (X[:1000], y[:1000]), "test": (X[1000:], y[1000:])}

    def assessed(**settings):
        model = make_pipeline(StandardScaler(), DecisionTreeClassifier(random_state=0, **settings))
        model.fit(*splits["train"])
        return assess(model, **splits, limits={"membership": 0.6}, audit={"explain": False})

    before = assessed()
    status, reason = before.checks.loc["limit.membership"]
    assert status == "fail" and "meets it on a clone" in reason
    assert "What a more restrained model would give" in before._repr_html_()
    name, value = reason.split("settings, ")[1].split(",")[0].split("=")
    after = assessed(**{name: int(value)})
    assert after.checks.loc["limit.membership", "status"] == "pass"
    assert f"{after.risks.loc['membership', 'estimate']:.3f}" in reason
    assert "more restrained" not in after._repr_html_()
