"""If the team's code ran, ours runs."""

import numpy as np
import pytest
import xgboost
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from imbalanced import SMOTE, Pipeline
from kedro_privacy import FeatureMinimizer, PrivacyError, assess
from kedro_privacy.assessment.api import in_memory, pickled
from kedro_privacy.assessment.bundles import models_in
from kedro_privacy.core import jobs
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.scoring import Holdout, Metric
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.cloning import unfitted
from kedro_privacy.tables.labeled_data import labeled_data
from kedro_privacy.tables.levels import Ranges
from kedro_privacy.tables.splits import Split
from kinds import KINDS, NUMBERS, loans
from more_kinds import Wrapper

X, LABEL, AMOUNT = loans()


def trained(name):
    fit, columns, regression, _, policy = KINDS[name]
    y = AMOUNT if regression else LABEL
    table = X[list(dict.fromkeys([*columns, *policy.get("sensitive", ())]))]
    splits = {"train": (table[:400], y[:400]), "test": (table[400:], y[400:])}
    return fit(X[columns][:400], y[:400]), splits | policy


def job_for(model, arguments):
    return in_memory("model", pickled(model), dict(arguments))


def holdout(model, columns=NUMBERS, y=LABEL, weights=None):
    data = labeled_data(X[columns], y, classify=True).weighted(weights)
    split = Split(np.arange(300), np.arange(300, 500))
    return Holdout.of(ModelAdapter.of(model), data, split, Metric.of(None, True), 0)


@pytest.mark.parametrize("name", KINDS)
def test_clones_stand_for_the_model_on_any_rows_and_columns(name, capsys):
    model, arguments = trained(name)
    capsys.readouterr()
    job = job_for(model, arguments)
    analyzer, exact = job._analyzer, KINDS[name][3]
    rows = Split(np.arange(50, 290), np.r_[:50, 290:400])
    held = Holdout.of(analyzer.model, analyzer.train, rows, analyzer.metric, 0)
    everything = CollectionPlan.everything(analyzer.train.X)
    clone = analyzer.model.refit(analyzer.train, 0)
    stored, cloned = (
        m.scores(analyzer.test.X, analyzer.test.groups) for m in (analyzer.model, clone)
    )
    assert np.abs(stored - cloned).mean() < (1e-5 if exact else 0.1)
    full = held.estimate(everything)
    assert full > (0.55 if analyzer.train.classify else 0.3)
    if "income" in analyzer.train.names or "x0" in analyzer.train.names:
        assert held.estimate(everything.without({0})) < full
        halved = CollectionPlan(everything.columns, ((0, Ranges(cuts=[50], values=[40, 60])),))
        assert held.estimate(halved) > (0.5 if analyzer.train.classify else 0.1)
    assert capsys.readouterr().out == ""


def test_a_teams_own_class_counts_as_a_model_once_it_is_fitted():
    assert models_in(trained("the_teams_own_wrapper")[0]) and not models_in(Wrapper())
    assert not models_in(make_pipeline(Wrapper())) and not models_in(XGBClassifier())


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["native_lightgbm", "led_by_a_text_vectoriser", "fairlearns_threshold_optimizer"]
)
def test_a_whole_audit_runs_on_them(name):
    model, arguments = trained(name)
    assert assess(model, **arguments).checks.loc["training", "status"] == "pass"


def test_weights_that_the_policy_leaves_out_block_and_naming_them_fixes_it():
    rare = ((X["income"] - 50) / 12 + np.random.default_rng(1).normal(size=500) > 1.8).astype(int)
    weights = np.where(rare, 9.0, 1.0)
    model = LogisticRegression().fit(X[NUMBERS][:250], rare[:250], sample_weight=weights[:250])
    splits = {"train": (X[NUMBERS][:250], rare[:250]), "test": (X[NUMBERS][250:], rare[250:])}
    assert job_for(model, splits).training(JobRunner()).clones == "unlike"
    named = job_for(model, splits | {"sample_weight": weights[:250]})
    assert named.training(JobRunner()).clones == "identical"


def test_weights_count_in_the_score_where_the_test_rows_have_them():
    model, arguments = trained("survey_weights_in_a_column")
    analyzer = job_for(model, arguments | {"scoring": "f1"})._analyzer
    predicted = model.predict(X[["income", "debt"]][400:])
    expected = f1_score(LABEL[400:], predicted, sample_weight=X["age"][400:])
    assert analyzer.stored_score.estimate == expected != f1_score(LABEL[400:], predicted)


def test_the_minimiser_fits_and_scores_with_weights():
    old = X["age"] > 50
    y = np.where(old, X["income"] > 50, X["debt"] > 10)
    minimizer = FeatureMinimizer(LogisticRegression(), coarsen=False, random_state=0)
    for weights, needed in ((old, "income"), (~old, "debt")):
        minimizer.fit(X[["income", "debt"]], y, sample_weight=weights.astype(float))
        assert minimizer.report_.kept == (needed,)


def test_a_threshold_is_read_from_the_model():
    model, arguments = trained("a_threshold_kept_on_the_model")
    chosen = model.predict_proba(X[NUMBERS][400:])[:, 1] >= 0.3
    score = job_for(model, arguments)._analyzer.stored_score.estimate
    assert score == balanced_accuracy_score(LABEL[400:], chosen)
    with pytest.raises(PrivacyError, match=r"has no 'cut'\. Did you mean 'cut_'"):
        job_for(model, arguments | {"decision_threshold": {"key": "cut"}}).fingerprint()


def test_a_native_booster_that_stopped_early_answers_as_its_own_predict_does():
    rows, new = (xgboost.DMatrix(X[NUMBERS][at], LABEL[at]) for at in np.s_[:400, 400:])
    settings = {"objective": "binary:logistic", "nthread": 1}
    stopping = {"evals": [(new, "new")], "early_stopping_rounds": 10, "verbose_eval": False}
    booster = xgboost.train(settings, rows, 200, **stopping)
    assert booster.best_iteration + 1 < booster.num_boosted_rounds()
    ours = ModelAdapter.of(booster).scores(X[NUMBERS][400:])[:, 1]
    np.testing.assert_allclose(ours, booster.predict(new), rtol=1e-6)


def test_a_lightgbm_clone_leaves_the_number_of_threads_to_its_worker():
    booster = pytest.importorskip("lightgbm").LGBMClassifier
    threads = [unfitted(booster(n_jobs=n)).n_jobs for n in (None, -1, 3)]
    assert threads == [0, 0, 3]


def test_a_booster_that_was_never_fitted_gets_an_evaluation_set():
    booster = XGBClassifier(n_estimators=900, early_stopping_rounds=2, n_jobs=1)
    fitted = holdout(make_pipeline("passthrough", booster)).fit(CollectionPlan((0, 1)))
    assert fitted.estimator[-1].best_iteration < 100


@pytest.mark.parametrize("members", [1, 3])
def test_a_sampler_survives_a_class_that_our_rows_make_tiny(members):
    pytest.importorskip("imblearn")
    y = np.isin(np.arange(500), [*range(members), *range(400, 410)])
    model = Pipeline([("smote", SMOTE()), ("model", LogisticRegression())])
    assert 0 <= holdout(model, y=y).estimate(CollectionPlan((0, 1, 2))) <= 1


class Fussy(TransformerMixin, BaseEstimator):
    def __init__(self, objects_to=None):
        self.objects_to = objects_to

    def fit(self, X, y=None):
        values = X["income"].nunique()
        faults = {"rows": len(X) < 500, "columns": values == 1, "ranges": values == 2, "all": True}
        if faults[self.objects_to]:
            raise ValueError(f"Bad row: {X.iloc[0].tolist()}")
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize(
    ("objects_to", "plan", "cause"),
    [
        ("rows", CollectionPlan((0, 1, 2)), "fitted on 300 of the rows"),
        ("columns", CollectionPlan((1, 2)), "fails without 'income'"),
        (
            "ranges",
            CollectionPlan((0, 1), ((0, Ranges(cuts=[50], values=[40, 60])),)),
            "few ranges",
        ),
        ("all", CollectionPlan((0,)), "plain clone"),
    ],
)
def test_a_failure_says_which_of_our_changes_caused_it(objects_to, plan, cause, monkeypatch):
    rows = holdout(make_pipeline(Fussy(objects_to), LogisticRegression()))
    with pytest.raises(PrivacyError, match=cause) as error:
        rows.scores(plan)
    assert "Bad row" not in str(error.value) and "--traceback" in str(error.value)
    monkeypatch.setenv("KEDRO_PRIVACY_TRACEBACK", "1")
    with pytest.raises(PrivacyError, match=r"(?s)may quote people's data.*Bad row"):
        rows.scores(plan)


def test_progress_reaches_a_log_and_a_time_budget_cuts_the_search_short(monkeypatch, capsys):
    monkeypatch.setattr(jobs, "_LOG_SECONDS", 0)
    model, arguments = trained("balanced_weights")
    assert "max_time cut the search short" in repr(assess(model, max_time=0.001, **arguments))
    assert "%: Searching each fold. About" in capsys.readouterr().err
