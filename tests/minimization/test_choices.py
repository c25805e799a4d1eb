import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from kedro_privacy import FeatureMinimizer, PrivacyWarning, feature_minimize
from kedro_privacy.minimization.candidate_validation import CandidateValidator
from kedro_privacy.minimization.search import Search
from samples import mixed_table, people_table


def fitted(X, y, subjects=None, estimator=None, **options):
    estimator = DecisionTreeClassifier() if estimator is None else estimator
    options = {"random_state": 0, "coarsen": False, **options}
    return FeatureMinimizer(estimator, **options).fit(X, y, subjects=subjects)


def regression(useful=3, useless=2, rows=1000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, useful + useless))).add_prefix("c")
    return X, X.iloc[:, :useful].sum(axis=1) + rng.normal(0, 0.5, rows)


def test_of_two_equally_useful_features_the_identifying_one_goes():
    report = fitted(*people_table()).report_
    before, after = report.before.risks["identification"], report.after.risks["identification"]
    assert report.kept == ("signal",)
    assert before.reached.low > 0.75
    assert after.reached.low < after.baseline < after.reached.high
    assert after.baseline == pytest.approx(1 / 15, abs=0.02)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error", "neg_median_absolute_error"])
def test_regression_keeps_exactly_the_useful_features(scoring):
    X, y = regression()
    report = fitted(X, y, estimator=LinearRegression(), scoring=scoring, threshold=0.08).report_
    assert report.kept == ("c0", "c1", "c2")
    assert report.loss.low <= 0.01 and report.loss.high >= 0


def test_features_that_are_useful_only_in_pairs_are_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 2, (1200, 12))).add_prefix("c")
    forest = RandomForestClassifier(15)
    assert fitted(X, X["c3"] ^ X["c8"], estimator=forest).report_.kept == ("c3", "c8")


def test_where_nothing_smaller_holds_everything_is_kept_and_it_says_so():
    report = fitted(*regression(useless=0), estimator=LinearRegression()).report_
    assert report.dropped == ()
    assert "everything was kept" in str(report)


@pytest.mark.parametrize("ids", [None, np.arange(900)])
def test_one_row_a_person_minimises_singling_out(ids):
    X, y, _ = people_table()
    X = X.assign(band=2 * y + np.arange(900) % 2)
    report = fitted(X, y, ids).report_
    assert (report.objective, report.kept) == ("singling_out", ("band",))
    assert report.before.risks["singling_out"].reached.estimate == 1
    assert report.after.risks["singling_out"].reached.estimate == 0


def test_keep_and_groups_are_honoured():
    X, y, person = people_table()
    assert fitted(X, y, person, keep=["badge"]).report_.kept == ("badge", "signal")
    grouped = fitted(X, y, person, feature_groups={"sensor": ["signal", "noise"]})
    assert grouped.report_.kept == ("signal", "noise")


def test_the_users_adversary_gives_the_figures():
    report = fitted(*people_table(), adversary=DummyClassifier()).report_
    risk = report.before.risks["identification"]
    assert risk.attack.startswith("DummyClassifier")
    assert risk.reached.estimate == risk.baseline


@pytest.mark.parametrize("cv", [GroupKFold(4), KFold(4, shuffle=True, random_state=0), 6, "list"])
def test_any_splitter_is_used_and_reported(cv):
    X, y, person = people_table(rows=1200, people=20)
    name = {"list": "given splits", 6: "6 blocks"}.get(cv) or type(cv).__name__
    cv = list(TimeSeriesSplit(5).split(X)) if cv == "list" else cv
    report = fitted(X, y, person, cv=cv).report_
    assert name in report.split
    assert report.kept == ("signal",)
    assert report.before.risks["identification"].reached.estimate > 0.9


def test_a_callable_scorer_sees_the_rows_that_it_scores():
    def scorer(model, X, y):
        return balanced_accuracy_score(y[:40], model.predict(X[:40])) * (model.score(X, y) > 0.4)

    assert fitted(*people_table(), scoring=scorer).report_.kept == ("signal",)


def test_a_fold_plays_no_part_in_the_search_that_it_measures(monkeypatch):
    chains, descend = [], Search.descend
    monkeypatch.setattr(Search, "descend", lambda *a: chains.append(descend(*a)) or chains[-1])
    X, y = regression(useful=3, useless=5)
    folds = list(KFold(5).split(X))
    changed = y.copy()
    changed.iloc[folds[-1][1]] += 2 * X["c7"].iloc[folds[-1][1]]
    for each in (y, changed):
        fitted(X, each, estimator=LinearRegression(), cv=folds)
    before, after = chains[:5], chains[5:]
    assert before[-1] == after[-1]
    assert before[:-1] != after[:-1]


def test_a_proposal_that_fails_on_unused_rows_is_backed_off(monkeypatch):
    """With the selection broken so that it accepts anything, confirmation alone must hold."""
    X, y = regression()
    asked = []
    monkeypatch.setattr(CandidateValidator, "_score", lambda self, plan: asked.append(plan) or 1.0)
    report = fitted(X, y, np.arange(len(X)) % 20, estimator=LinearRegression()).report_
    assert asked and {"c0", "c1", "c2"} <= set(report.kept)


def test_the_result_depends_on_neither_workers_nor_column_order():
    X, y = regression(useful=4, useless=5)
    X["twin"] = X["c0"]
    one = fitted(X, y, estimator=LinearRegression()).report_
    assert fitted(X, y, estimator=LinearRegression(), n_jobs=2).report_ == one
    turned = fitted(X.iloc[:, ::-1], y, estimator=LinearRegression()).report_
    assert set(turned.kept) == set(one.kept)


def test_max_time_returns_a_confirmed_result_and_says_it_was_cut_short(monkeypatch):
    X, y = regression(useful=2, useless=20)
    ticks = iter(range(10**9))
    monkeypatch.setattr(
        "kedro_privacy.core.jobs.time", type("Clock", (), {"monotonic": ticks.__next__})
    )
    report = fitted(X, y, estimator=LinearRegression(), max_time=3).report_
    assert report.cut_short
    assert "cut the search short" in str(report)
    assert {"c0", "c1"} <= set(report.kept)
    assert report.dropped


@pytest.mark.slow
def test_verbose_shows_the_time_left_and_the_default_shows_nothing(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("NO_COLOR", "1")
    fitted(*people_table())
    assert capsys.readouterr() == ("", "")
    fitted(*people_table(), verbose=1)
    assert "100% 0:00 left" in capsys.readouterr().err


@pytest.mark.parametrize("estimator", [LogisticRegression(), KNeighborsClassifier()])
def test_warns_when_the_model_hardly_beats_a_trivial_one(estimator):
    X, y, _ = people_table()
    with pytest.warns(PrivacyWarning, match="hardly beats"):
        fitted(X[["noise", "badge"]], y, estimator=estimator)


def test_too_few_rows_keep_everything_with_a_warning():
    X, y, _ = people_table()
    with pytest.warns(PrivacyWarning, match="under 50 rows"):
        report = fitted(X[:30], y[:30]).report_
    assert (report.dropped, report.loss) == ((), None)


def test_feature_minimize_returns_the_table_less_some_columns():
    X, y = mixed_table()
    assert feature_minimize(X, y, np.arange(len(X)), 0.01).equals(X[["colour", "size"]])


def test_without_a_scoring_the_ranking_is_kept_and_a_score_that_hides_its_loss_is_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["a", "b", "noise"])
    # So rare a class that hardly any chance passes 0.5, whatever the model reads.
    y = rng.random(3000) < 1 / (1 + np.exp(3.2 - 0.6 * X["a"] - 0.6 * X["b"]))

    def report(scoring):
        options = {"scoring": scoring, "coarsen": False, "random_state": 0}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PrivacyWarning)
            return FeatureMinimizer(LogisticRegression(), **options).fit(X, y).report_

    assert report(None).kept == ("a", "b")
    blind = report("accuracy")
    assert len(blind.kept) == 1 and any("hides a loss of ranking" in n for n in blind.notes)
