"""Under noise the intervals still hold the truth, and an unfair model does not pass."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kedro_privacy import (
    BudgetError,
    Categorical,
    Numeric,
    PrivacyError,
    PrivacyLedger,
    audit_release,
    release_for_audit,
)
from kedro_privacy.audit.contingency import NoisyContingencyTable, noised_counts
from kedro_privacy.audit.limits import status_of
from kedro_privacy.audit.metrics import Metrics
from kedro_privacy.audit.planning import PowerAnalysis
from kedro_privacy.ldp.secure_random import SecureRandom
from samples import Echo, applicants

PARITY = "demographic_parity_difference"
SCHEMA = {"sex": Categorical(["F", "M"])}


def released(X, y, **options):
    options = {"sensitive_features": X["sex"], "sensitive_schema": SCHEMA, **options}
    return release_for_audit(Echo(), X, y, **options)


def noised_tables(power, rows, epsilon, trust="local", count=200):
    """Fresh people and fresh noise each time."""
    truth, rng = power.contingency, np.random.default_rng(0)
    for seed in range(count):
        cells = rng.choice(truth.counts.size, rows, p=truth.counts.ravel() / truth.counts.sum())
        counts = noised_counts(cells, truth.counts.size, epsilon, trust, SecureRandom(seed))
        yield NoisyContingencyTable(
            truth.layout, counts.reshape(truth.counts.shape), rows, epsilon, trust
        )


def from_assumptions(shares=(1, 2), gap=0.18):
    return PowerAnalysis.from_assumptions(shares, 0.1, gap, 0.85, "local", PARITY, 0.1)


@pytest.mark.parametrize(
    ("shares", "epsilon", "trust"),
    [((1, 2), 1, "local"), ((80, 10, 6, 3, 1), 4, "local"), ((1, 2), 0.05, "central")],
)
def test_intervals_cover_the_truth_and_ignoring_the_noise_does_not(shares, epsilon, trust):
    power = from_assumptions(shares)
    drawn = list(noised_tables(power, 5_000, epsilon, trust))

    def coverage(name, each):
        truth = Metrics(power.contingency)[name].estimate
        found = [Metrics(contingency)[name] for contingency in each]
        return np.mean([interval.low <= truth <= interval.high for interval in found])

    for name in (PARITY, "accuracy_score", "recall_score"):
        assert coverage(name, drawn) >= 0.92
    blind = [replace(each, epsilon=None, counts=each.counts.clip(0)) for each in drawn]
    assert coverage("recall_score", blind) < 0.8


def test_an_unfair_model_fails_where_reading_the_noise_as_data_would_pass_it():
    drawn = list(noised_tables(from_assumptions(), 16_000, 1, count=50))

    def verdicts(each):
        return {status_of(PARITY, Metrics(contingency)[PARITY], 0.1).value for contingency in each}

    assert "pass" not in verdicts(drawn)
    assert "pass" in verdicts(replace(each, epsilon=None) for each in drawn)
    assert verdicts(noised_tables(from_assumptions(), 16_000, 4, count=50)) == {"fail"}


@pytest.mark.parametrize("shares", [(1, 2), (1,) * 8])
def test_the_planned_number_of_people_passes_about_four_times_in_five(shares):
    power = from_assumptions(shares, gap=0)
    rows = power.rows_needed(3)

    def passing(rows):
        found = (Metrics(each)[PARITY] for each in noised_tables(power, rows, 3))
        return np.mean([each.high <= 0.1 for each in found])

    assert 0.7 <= passing(rows) <= 0.97 and passing(rows // 3) < 0.4


def test_an_inconclusive_verdict_says_what_would_settle_it():
    X, y = applicants(1_500, gap=0)
    report = audit_release(released(X, y, epsilon=2, insecure_seed=0), {PARITY: 0.1})
    assert report.verdict == "inconclusive"
    assert re.search(r"about [\d,]+ people", report.findings[0].reason)


def test_each_draw_is_charged_and_disclosed(tmp_path):
    (X, y), ledger = applicants(), PrivacyLedger(tmp_path / "ledger", epsilon=8)
    first, second = (released(X, y, ledger=ledger) for _ in range(2))
    assert first.counts != second.counts
    assert (first.earlier_draws, second.earlier_draws) == (0, 1)
    assert "released 1 other time" in str(audit_release(second))
    with pytest.raises(BudgetError):
        released(X, y, ledger=ledger)


def test_a_person_is_capped_and_pays_for_each_row():
    X, y = applicants()
    release = released(X, y, epsilon=1, subjects=np.arange(len(X)) // 8, max_rows=2)
    assert release.rows == len(X) // 4 and "for a person epsilon is 2" in str(release.guarantee)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitive_schema": None}, "must be declared"),
        ({"sensitive_schema": {"sex": Categorical(["F", "X"])}}, "not in its schema"),
        ({"sensitive_schema": {"sex": Numeric(0, 1)}}, "where its groups divide"),
        ({"epsilon": 0}, "psilon"),
        ({"trust": "none"}, "local"),
        ({"pos_label": 7}, "one of the classes"),
        ({"probes": {"a": {"age": 3}}}, "probes lack"),
    ],
)
def test_a_mistake_is_named_and_spends_nothing(options, message, tmp_path):
    ledger = PrivacyLedger(tmp_path / "ledger", epsilon=8)
    with pytest.raises(PrivacyError, match=message):
        released(*applicants(), ledger=ledger, **options)
    assert ledger.spent.epsilon == 0


def test_means_over_many_classes_cover_the_truth():
    y = np.arange(10_000) % 10
    X, model = pd.DataFrame({"decision": y % 2}), Echo(range(10))
    releases = (release_for_audit(model, X, y, insecure_seed=seed) for seed in range(20))
    found = [audit_release(each).overall["balanced_accuracy_score"] for each in releases]
    assert all(each.low <= 0.2 <= each.high for each in found)


def test_one_row_fewer_is_still_a_redraw(tmp_path):
    (X, y), ledger = applicants(), PrivacyLedger(tmp_path / "ledger", epsilon=8)
    assert [released(X[k:], y[k:], ledger=ledger).earlier_draws for k in range(2)] == [0, 1]
