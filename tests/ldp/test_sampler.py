import math

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

from imbalanced import SMOTE, make_pipeline
from kedro_privacy import Categorical, LDPSampler, Numeric, PrivacyError, PrivacyLedger

LABEL = Categorical([0, 1])


def sampler(epsilon=4, **options):
    return LDPSampler(
        Numeric(0, 1), epsilon, **{"label_schema": LABEL, "insecure_seed": 0} | options
    )


def rows(count=5000):
    X = pd.DataFrame({"x": np.random.default_rng(0).random(count)}, np.arange(count) + 100)
    return X, (X["x"] > 0.7).astype(int).rename("y")


@pytest.mark.parametrize(("share", "epsilon"), [(1, 2), (3, 3)])
def test_labels_get_their_share_of_epsilon(share, epsilon):
    X, y = rows(30_000)
    kept = sampler(label_share=share).fit_resample(X, y * 0 + 1)[1].mean()
    assert math.log(kept / (1 - kept)) == pytest.approx(epsilon, abs=0.1)


def test_rows_are_shuffled_with_their_labels_and_lose_their_index():
    X, y = rows()
    found, labels = sampler(10, passthrough="n").fit_resample(X.assign(n=X.index), y)
    assert found.index.equals(pd.RangeIndex(len(X))) and labels.name == "y"
    assert abs(found["n"].corr(found.index.to_series())) < 0.05
    assert (labels.to_numpy() == y[found["n"]].to_numpy()).mean() > 0.98


def test_only_training_is_noised_and_charged(tmp_path):
    X, y = rows()
    ledger = PrivacyLedger(tmp_path / "ledger", epsilon=8)
    pipeline = make_pipeline(sampler(8, ledger=ledger), SMOTE(random_state=0), LogisticRegression())
    assert pipeline.fit(X, y).score(X, y) > 0.85
    assert np.array_equal(pipeline.predict_proba(X), pipeline[-1].predict_proba(X))
    assert len(ledger.draws) == 1


def test_each_person_keeps_a_capped_number_of_rows_in_no_telling_order():
    people = np.r_[np.arange(200).repeat(24), np.arange(200, 400)]
    X, y = rows()
    fitted = sampler(2, max_rows=2, passthrough="who")
    found = fitted.fit_resample(X.assign(who=people), y, subjects=people)[0]["who"]
    assert found.value_counts().sort_index().tolist() == [2] * 200 + [1] * 200
    assert abs((found < 200).corr(found.index.to_series())) < 0.15
    assert fitted.guarantee_.epsilon_by_person == 4


def test_subjects_are_routed_to_it():
    X, y = rows()
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(sampler(), LogisticRegression()).fit(X, y, subjects=X.index // 2)
    assert pipeline[0].guarantee_.unit == "person"


def test_labels_go_without_noise_only_on_request():
    X, y = rows(50)
    with pytest.raises(PrivacyError, match="label_schema must declare"):
        sampler(label_schema=None).fit_resample(X, y)
    plain = sampler(label_schema="passthrough", insecure_seed=None)
    assert plain.fit_resample(X.to_numpy(), y.to_numpy())[1].sum() == y.sum()
    assert "NOT protected" in str(plain.guarantee_)


@pytest.mark.parametrize(("cap", "kept"), [(1, 2), (1.0, 2), (np.float64(2), 3)])
def test_a_cap_holds_however_an_id_is_spelt(cap, kept):
    X, y = rows(6)
    capped = sampler(1, max_rows=cap)
    assert len(capped.fit_resample(X, y, subjects=[1, 1.0, "1", " 1", "01", 2])[0]) == kept
    assert capped.guarantee_.epsilon_by_person == cap


@pytest.mark.parametrize("cap", [1.5, 0.0, math.inf, math.nan, True])
def test_a_cap_that_is_no_count_is_refused(cap):
    with pytest.raises(PrivacyError, match="must be a whole number"):
        sampler(max_rows=cap).fit_resample(*rows(2), subjects=[1, 2])
