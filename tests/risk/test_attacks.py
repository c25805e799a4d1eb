import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from kedro_privacy import FeatureMinimizer, assess
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.minimization import measuring
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.risk import attacks
from kedro_privacy.risk.adversaries import attack_models
from kedro_privacy.risk.identification import MAX_PEOPLE, Identification
from kedro_privacy.risk.inference import SensitiveAttribute, inference
from kedro_privacy.risk.linking import linking
from kedro_privacy.risk.membership import loss_attack
from kedro_privacy.risk.results import Risk
from kedro_privacy.risk.singling_out import singling_out
from kedro_privacy.tables.labeled_data import labeled_data
from kedro_privacy.tables.splits import partition
from records import around
from samples import mixed_table, people_table


def test_singling_out_matches_a_count_by_pandas():
    X, y = mixed_table()
    view, data = X[["town", "colour", "member"]], labeled_data(X, y, classify=True)
    risk = singling_out(data, view, np.arange(200))
    assert risk.reached.estimate == pytest.approx((~view.duplicated(keep=False))[:200].mean())


def test_a_persons_own_rows_give_no_cover():
    X = pd.DataFrame({"town": ["a", "a", "b", "b", None, None]})
    data = labeled_data(X, [0, 1] * 3, classify=True, subjects=[1, 1, 2, 3, 4, 5])
    assert singling_out(data, X, np.arange(6)).reached.estimate == pytest.approx(2 / 6)


@pytest.mark.parametrize(
    ("estimator", "member"),
    [
        (make_pipeline(GaussianNB()), "GaussianNB"),
        (HistGradientBoostingRegressor(), "HistGradientBoostingClassifier"),
    ],
)
def test_the_attack_models_include_the_estimators_family(estimator, member):
    assert member in attack_models(estimator, classes=10, seed=0)


def test_a_crowd_is_sampled_and_the_risk_says_among_how_many():
    people = np.repeat(np.arange(1000), 5)
    X = pd.DataFrame({"code": people * 1.0})
    data = labeled_data(X, people % 2, classify=True, subjects=people)
    attack = Identification.prepare(data, partition(data, None, 0).report, GaussianNB(), None, 0)
    risk = attack.measure(X, JobRunner())["identification"]
    assert f"among {MAX_PEOPLE} people" in risk.attack
    assert risk.reached.estimate == 1
    assert risk.baseline <= 2 / MAX_PEOPLE


def crowd(people, rows_each, seed=0):
    rng = np.random.default_rng(seed)
    ids = np.repeat(np.arange(people), rows_each)
    X = pd.DataFrame(rng.normal(size=(len(ids), 4))).add_prefix("noise")
    data = labeled_data(X, rng.integers(0, 2, len(ids)), classify=True, subjects=ids)
    return rng, ids, X, data, partition(data, None, 0).report


def test_noise_cannot_drown_a_column_that_gives_everybody_away():
    rng, ids, X, data, split = crowd(150, 10)
    attack = Identification.prepare(data, split, GaussianNB(), None, 0)
    risks = attack.measure(X.assign(phone=rng.random(150)[ids]), JobRunner())
    assert risks["identification"].reached.estimate > 0.97


def test_a_few_exposed_people_show_although_the_average_is_low():
    _, ids, X, data, split = crowd(20, 100)
    attack = Identification.prepare(data, split, GaussianNB(), None, 0)
    risks = attack.measure(X.assign(limp=np.where(ids < 2, ids + 1, 0)), JobRunner())
    assert risks["identification"].reached.estimate < 0.2
    assert risks["most_exposed"].reached.estimate == 1
    for blind in (X, X * 0):
        by_luck = attack.measure(blind, JobRunner())["most_exposed"]
        assert by_luck.reached.low <= by_luck.baseline


def test_linking_finds_a_personal_trait_and_stays_at_chance_without_one():
    rng, ids, X, data, split = crowd(40, 40)
    blind = linking(data, X, *split, seed=0).reached
    assert blind.low < 0.5 < blind.high
    assert linking(data, X.assign(gait=rng.random(40)[ids]), *split, seed=0).reached.low > 0.85


def test_inference_finds_a_proxy_for_a_small_minority_and_stays_at_chance_without_one():
    rng, ids, X, _, split = crowd(3000, 1)
    data, attribute = (
        labeled_data(X, ids % 2, classify=True),
        SensitiveAttribute.of(rng.random(3000) < 0.08),
    )

    def reached(view):
        return inference(data, attribute, view, split, GaussianNB(), 0, JobRunner()).reached

    blind = reached(X)
    assert blind.low < 0.5 < blind.high
    # The best possible is the normal distribution at half the gap: 0.84.
    assert reached(X + 2 * np.outer(attribute.classes, [1, 0, 0, 0])).estimate == pytest.approx(
        0.84, abs=0.07
    )


@pytest.mark.parametrize("other", [None, " ", "rare"])
def test_blanks_and_tiny_groups_do_not_dilute_inference(other):
    rng, _, _, data, split = crowd(1500, 1)
    woman = rng.random(1500) < 0.5
    sex = pd.Series(np.where(woman, "F", "M"), dtype=object).mask(rng.random(1500) < 0.04, other)
    view, attribute = pd.DataFrame({"title": woman}), SensitiveAttribute.of(sex)
    risk = inference(data, attribute, view, split, GaussianNB(), 0, JobRunner())
    assert (risk.reached.estimate, risk.baseline) == (1, 0.5)


def test_spellings_and_words_for_a_blank_do_not_dilute_inference():
    rng, _, _, data, split = crowd(600, 1)
    woman = rng.random(600) < 0.5
    sex = pd.Series(np.where(woman, "F", "M")).mask(rng.random(600) < 0.2, "Unknown")
    sex = sex.mask(rng.random(600) < 0.4, sex.str.lower() + " ")
    view, attribute = pd.DataFrame({"title": woman}), SensitiveAttribute.of(sex)
    risk = inference(data, attribute, view, split, GaussianNB(), 0, JobRunner())
    assert (risk.reached.estimate, risk.baseline) == (1, 0.5)


def test_a_number_that_most_people_have_is_a_class_of_its_own():
    country = np.concatenate([np.full(850, 38), np.arange(150) % 41])
    classes = SensitiveAttribute.of(country).classes
    assert ((classes == classes[0]) == (country == 38)).all()


def test_inference_can_be_the_risk_to_minimise():
    X, y, _ = people_table()
    attribute = pd.Series(np.arange(len(X)) % 2, name="faith")
    X = pd.DataFrame({"coarse": 10 * y + attribute, "fine": X["signal"]})
    minimizer = FeatureMinimizer(GaussianNB(), coarsen=False, random_state=0)
    assert minimizer.fit(X, y).report_.kept == ("coarse",)
    report = minimizer.fit(X, y, sensitive=attribute).report_
    assert (report.objective, report.kept) == ("inference.faith", ("fine",))


def test_the_loss_attack_is_the_auc_of_the_loss_and_exposes_only_a_model_that_memorises():
    _, _, X, data, _ = crowd(1000, 1)
    train, test = data.take(np.arange(500)), data.take(np.arange(500, 1000))
    forest = RandomForestClassifier(20, random_state=0).fit(train.X, train.y)
    right = forest.predict_proba(X)[np.arange(1000), data.y]
    exposed = loss_attack(ModelAdapter(forest), train, test, 0).reached
    assert exposed.estimate == pytest.approx(roc_auc_score(np.arange(1000) < 500, right))
    assert exposed.low > 0.8
    plain = loss_attack(ModelAdapter(GaussianNB().fit(train.X, train.y)), train, test, 0).reached
    assert plain.low < 0.52 and plain.high > 0.5


def test_a_new_attack_is_one_function_and_one_row(monkeypatch):
    def width(target):
        share = target.view.shape[1] / 10
        return {"width": Risk(reached=around(share, 0), baseline=0, attack="a count", rows=1)}

    row = attacks.Attack("width", "Width", "counting the columns", "a table", on_table=width)
    for module in (attacks, measuring):
        monkeypatch.setattr(module, "ATTACKS", (*module.ATTACKS, row))
    X, y, _ = people_table(300)
    model = GaussianNB().fit(X[::2], y[::2])
    found = assess(model, train=(X[::2], y[::2]), test=(X[1::2], y[1::2]), limits={"width": 0.3})
    assert found.risks.loc["width", "estimate"] == 0.4
    assert found.checks.loc["limit.width", "status"] == "fail"
    assert "counting the columns" in found._repr_html_()
