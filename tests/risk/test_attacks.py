import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from kedro_privacy.core.work import Work
from kedro_privacy.risk.adversaries import panel
from kedro_privacy.risk.identification import MOST_PEOPLE, Identification
from kedro_privacy.risk.singling_out import singling_out
from kedro_privacy.tables.splits import partition
from kedro_privacy.tables.task import make_task
from samples import mixed_table


def test_singling_out_matches_a_count_by_pandas():
    X, y = mixed_table()
    view, task = X[["town", "colour", "member"]], make_task(X, y, classify=True)
    risk = singling_out(task, view, np.arange(200))
    assert risk.reached.estimate == pytest.approx((~view.duplicated(keep=False))[:200].mean())


def test_a_persons_own_rows_give_no_cover():
    X = pd.DataFrame({"town": ["a", "a", "b", "b", None, None]})
    task = make_task(X, [0, 1] * 3, classify=True, subjects=[1, 1, 2, 3, 4, 5])
    assert singling_out(task, X, np.arange(6)).reached.estimate == pytest.approx(2 / 6)


@pytest.mark.parametrize(
    ("estimator", "member"),
    [
        (make_pipeline(GaussianNB()), "GaussianNB"),
        (HistGradientBoostingRegressor(), "HistGradientBoostingClassifier"),
    ],
)
def test_the_panel_includes_the_task_models_family(estimator, member):
    assert member in panel(estimator, classes=10, seed=0)


def test_a_crowd_is_sampled_and_the_risk_says_among_how_many():
    people = np.repeat(np.arange(1000), 5)
    X = pd.DataFrame({"code": people * 1.0})
    task = make_task(X, people % 2, classify=True, subjects=people)
    attack = Identification.prepare(task, partition(task, None, 0).report, GaussianNB(), None, 0)
    risk = attack.measure(X, Work())
    assert f"among {MOST_PEOPLE} people" in risk.attack
    assert risk.reached.estimate == 1
    assert risk.baseline <= 2 / MOST_PEOPLE
