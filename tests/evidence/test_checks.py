from datetime import timedelta

import pytest

from kedro_privacy.contracts.results import ContractResult
from kedro_privacy.evidence.checks import judge, today
from kedro_privacy.evidence.policy import ModelPolicy
from projects import DECLARED


def judged(project, current=None, measurements=None, **settings):
    """The project's measurements, as if they had been made under another policy."""
    record = project.evidence().predicate
    policy = ModelPolicy.model_validate(record.policy.model_dump() | settings)
    fingerprint = record.measured.fingerprint.model_copy(update={"policy": policy.digest()})
    measured = record.measured.model_copy(
        update={"fingerprint": fingerprint, **(measurements or {})}
    )
    evidence = judge("regressor", measured, policy, fingerprint.model_copy(update=current or {}))
    assert (evidence.predicate.verdict == "pass") == (evidence.exit_code == 0)
    return {check.id: check.status.value for check in evidence.blockers}, evidence.exit_code


def waiver(check, days):
    return {
        "check": check,
        "reason": "Agreed",
        "approver": "DPO",
        "expires": today() + timedelta(days),
    }


@pytest.mark.parametrize("text", [None, "", "  ", "...", "TODO", "tbd.", "<your purpose>"])
def test_a_placeholder_is_no_declaration(passing, text):
    assert judged(passing, declared=DECLARED | {"purpose": text}) == ({"declarations": "fail"}, 1)


def test_removable_features_block_until_each_is_justified(audited):
    dropped = audited.evidence().predicate.measured.study.result.dropped
    reasons = dict.fromkeys(dropped, "The regulator requires it")
    assert judged(audited, declared=DECLARED, justifications=reasons) == ({}, 0)
    partly = reasons | {dropped[0]: "TODO"}
    assert judged(audited, declared=DECLARED, justifications=partly) == ({"necessity": "fail"}, 1)


def test_undetermined_features_block_only_a_strict_policy(passing):
    study = passing.evidence().predicate.measured.study
    features = tuple(f.model_copy(update={"finding": "undetermined"}) for f in study.features)
    unsure = {"study": study.model_copy(update={"features": features})}
    assert judged(passing, measurements=unsure) == ({}, 0)
    assert judged(passing, measurements=unsure, strict=True) == ({"necessity": "inconclusive"}, 1)


def test_a_limit_is_compared_with_the_cautious_end(passing):
    risk = passing.evidence().predicate.measured.risks["identification"].reached
    for limit, expected in (
        (risk.high, None),
        (risk.estimate, "inconclusive"),
        (risk.low / 2, "fail"),
    ):
        blockers, _ = judged(passing, limits={"identification": limit})
        assert blockers.get("limit.identification") == expected


def test_nothing_measured_is_no_pass(passing):
    study = passing.evidence().predicate.measured.study
    blank = study.result.model_copy(update={"before": None, "after": None, "loss": None})
    unmeasured = {"study": study.model_copy(update={"result": blank})}
    assert judged(passing, measurements=unmeasured, limits={"singling_out": 1}) == (
        {"necessity": "inconclusive", "limit.singling_out": "error"},
        3,
    )


def test_utility_is_held_to_the_baselines_floor(passing):
    score = passing.evidence().predicate.measured.test_score.estimate
    assert judged(passing, baseline=score / 0.991) == ({}, 0)
    assert judged(passing, baseline=score / 0.989) == ({"utility": "fail"}, 1)


@pytest.mark.parametrize("results", [{}, {"table": ContractResult(expectations=3)}])
def test_a_contract_that_did_not_run_or_ran_on_nothing_blocks(passing, results):
    outcome = judged(passing, measurements={"contracts": results}, contracts={"table": "table.yml"})
    assert outcome == ({"contract.table": "error"}, 3)


def test_a_waiver_holds_through_its_last_day_and_for_its_own_check(passing):
    assert judged(passing, declared={}, waivers=[waiver("declarations", 0)]) == ({}, 0)
    assert judged(passing, declared={}, waivers=[waiver("declarations", -1)])[1] == 1
    assert judged(passing, declared={}, waivers=[waiver("utility", 9)])[1] == 1


def test_no_waiver_covers_a_digest_mismatch(passing):
    waivers = [waiver(check, 9) for check in ("declarations", "utility", "necessity")]
    assert judged(passing, current={"model": "0" * 64}, waivers=waivers) == (
        {"integrity": "fail"},
        3,
    )
