import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from kedro_privacy import FeatureMinimizer
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.minimization import surrogate_setup
from kedro_privacy.minimization.space import ColumnSpace
from kedro_privacy.risk.identification import Identification
from kedro_privacy.tables.labeled_data import labeled_data
from kedro_privacy.tables.splits import partition


def measured(X, ids):
    data = labeled_data(X, np.arange(len(X)) // 2 % 2, classify=True, subjects=ids)
    attack = Identification.prepare(
        data, partition(data, None, 0).report, LogisticRegression(), None, 0
    )
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        risks = attack.measure(X, JobRunner())
    assert not shown
    return risks


def two_waves(people=600):
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(people), 2)
    fixed = {"born": rng.integers(1940, 2005, people), "district": rng.integers(0, 100, people)}
    noise = pd.DataFrame(rng.normal(size=(len(ids), 6))).add_prefix("noise")
    return rng, ids, pd.DataFrame(fixed).iloc[ids].reset_index(drop=True), noise


def test_two_rows_a_person_are_matched_on_what_stays_the_same():
    _, ids, fixed, noise = two_waves()
    assert measured(fixed.join(noise), ids)["identification"].reached.estimate > 0.95
    blind = measured(noise, ids)["identification"]
    assert blind.reached.low <= 1 / 200 and blind.reached.estimate < 0.03


def test_an_age_that_grows_between_two_rows_still_matches():
    _, ids, fixed, noise = two_waves()
    fixed["born"] += np.arange(len(ids)) % 2
    assert measured(fixed.join(noise), ids)["identification"].reached.estimate > 0.8


def test_the_search_sees_which_columns_stay_the_same():
    rng, ids, fixed, noise = two_waves()
    data = labeled_data(
        fixed.join(noise), rng.integers(0, 2, len(ids)), classify=True, subjects=ids
    )
    space = ColumnSpace([(j,) for j in range(8)], set())
    risk = surrogate_setup.for_risk(data, space, partition(data, None, 0).search, True, 0)
    assert risk.score(range(8)) > 0.9 and risk.score(range(2, 8)) < 0.02
    assert set(np.argsort(risk.importance(range(8)))[-2:]) == {0, 1}


@pytest.mark.slow
def test_of_two_columns_that_serve_alike_the_one_that_names_people_goes():
    rng, ids, _, noise = two_waves(1500)
    height = rng.normal(size=1500)[ids]
    X = noise.assign(height=height, tall=(height > 0).astype(int))
    y = X["tall"] ^ (rng.random(len(X)) < 0.1)
    minimizer = FeatureMinimizer(LogisticRegression(), coarsen=False, random_state=0)
    report = minimizer.fit(X, y, subjects=ids).report_
    assert "height" in report.dropped
    assert report.before.risks["identification"].reached.estimate > 0.95
    assert report.after.risks["identification"].reached.estimate < 0.05


def test_ten_rows_together_name_whom_one_row_does_not():
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(10), 120)
    noise = pd.DataFrame(rng.normal(size=(len(ids), 8)))
    risks = measured(noise + rng.normal(0, 0.6, (10, 8))[ids], ids)
    assert risks["identification"].reached.estimate < 0.6
    assert risks["identification_ten_rows"].reached.estimate > 0.85
    blind = measured(noise, ids)
    assert blind["identification_ten_rows"].reached.low <= 0.1
    for found in (risks, blind):
        everyone, exposed = (found[name].reached for name in ("identification", "most_exposed"))
        assert exposed.estimate >= everyone.estimate and exposed.high >= everyone.high
