import math
from datetime import timedelta

import pytest

from kedro_privacy.contracts.results import ContractResult
from kedro_privacy.core.status import Status
from kedro_privacy.evidence import verdict
from kedro_privacy.evidence.cautions import cautions
from kedro_privacy.evidence.checks import table
from kedro_privacy.evidence.statement import Check
from kedro_privacy.evidence.waivers import today
from kedro_privacy.report.html import html
from records import DECLARED, HONEST, analysis, around, evidence

PASSES = ({}, 0)


def judged(measured=None, current=None, **settings):
    found = evidence(measured, current, **settings)
    assert (found.predicate.verdict == "pass") == (found.exit_code == 0)
    return {check.id: check.status.value for check in found.blockers}, found.exit_code


def waiver(check, days):
    expires = today() + timedelta(days)
    return {"check": check, "reason": "Agreed", "approver": "DPO", "expires": expires}


@pytest.mark.parametrize("text", [None, "", "  ", "...", "TODO", "tbd.", "<your purpose>"])
def test_a_placeholder_is_no_declaration(text):
    assert judged(declared=DECLARED | {"purpose": text}) == ({"declarations": "fail"}, 1)


@pytest.mark.parametrize(
    ("found", "settings", "status"),
    [
        ({"record": "changed", "changed": ["X_train"]}, {}, "fail"),
        ({"record": "changed", "changed": ["X_test"]}, {"refit_on_all_rows": True}, "fail"),
        ({"record": "swapped"}, {}, "fail"),
        ({"record": "absent", "clones": "saw the test rows"}, {}, "fail"),
        ({"repeated_rows": 0.4}, {}, "fail"),
        ({"repeated_rows": 0.4}, {"refit_on_all_rows": True}, "fail"),
        ({"clones": "unlike", "scores_differ": True}, {}, "inconclusive"),
        ({"record": "absent", "clones": "unlike"}, {"coarsen": True}, "inconclusive"),
        ({"record": "absent", "clones": "unlike", "stores_rows": True}, {}, "inconclusive"),
        ({"record": "absent", "clones": "unlike"}, {}, None),
        ({"clones": "unlike", "stores_rows": True}, {"coarsen": True}, None),
        ({"record": "other inputs too", "clones": "alike"}, {"coarsen": True}, None),
    ],
)
def test_training_blocks_where_the_figures_may_be_about_other_rows(found, settings, status):
    assert judged({"training": HONEST | found}, **settings)[0].get("training") == status


@pytest.mark.parametrize("kind", ["id", "label"])
def test_a_model_that_reads_the_id_or_the_label_is_blocked_unless_waived(kind):
    reads = {"forbidden_inputs": {"age": kind}}
    assert judged(reads) == ({"inputs": "fail"}, 1)
    assert judged(reads, waivers=[waiver("inputs", 1)]) == PASSES


def test_merged_groups_block_with_or_without_a_limit():
    merged = {"sensitive_columns": {"race": {"dataset": "X_train", "merged": True}}}
    assert judged(sensitive=["race"]) == PASSES
    assert judged(merged, sensitive=["race"]) == ({"groups": "fail"}, 1)


def test_removable_features_block_until_each_is_justified():
    spare = {"study": analysis({"age": "removable", "income": "removable"})}
    reasons = dict.fromkeys(["age", "income"], "The regulator requires it")
    assert judged(spare, justifications=reasons) == PASSES
    assert judged(spare, justifications=reasons | {"age": "TODO"}) == ({"necessity": "fail"}, 1)


def test_undetermined_features_block_only_a_strict_policy():
    unsure = {"study": analysis({"age": "undetermined", "income": "needed"})}
    assert judged(unsure) == PASSES
    assert judged(unsure, strict=True) == ({"necessity": "inconclusive"}, 1)


def test_a_time_budget_that_left_no_finding_is_no_pass():
    nothing = dict.fromkeys(["age", "income"], "undetermined")
    hurried = {"study": analysis(nothing, cut_short=True)}
    assert judged(hurried) == ({"necessity": "inconclusive"}, 1)
    assert judged({"study": analysis(nothing)}) == PASSES
    some = analysis(nothing | {"age": "needed"}, cut_short=True)
    assert judged({"study": some}) == ({"necessity": "inconclusive"}, 1)
    assert judged({"study": analysis(dict.fromkeys(nothing, "needed"), cut_short=True)}) == PASSES


def test_exact_values_block_only_where_coarsening_is_asked_for():
    advice = {"study": analysis(coarsened={"income": 4})}
    assert judged(advice) == PASSES
    assert judged(advice, coarsen=True) == ({"coarsening": "fail"}, 1)
    assert judged(advice, coarsen=True, justifications={"income": "Tax law"}) == PASSES
    assert judged(advice | {"used": {"age": 60, "income": 4}}, coarsen=True) == PASSES


@pytest.mark.parametrize(("limit", "status"), [(0.46, None), (0.4, "inconclusive"), (0.3, "fail")])
def test_a_limit_is_compared_with_the_cautious_end(limit, status):
    assert judged(limits={"identification": limit})[0].get("limit.identification") == status


def test_a_limit_on_membership_is_about_the_stored_model_and_never_a_clone():
    assert judged(limits={"membership": 0.56}) == ({"limit.membership": "inconclusive"}, 1)
    assert judged({"membership": None}, limits={"membership": 1})[1] == 3


def test_nothing_measured_is_no_pass():
    blank = {"study": analysis(before=None, after=None, loss=None)}
    assert judged(blank, limits={"singling_out": 1, "accuracy": 0}) == (
        {"necessity": "inconclusive", "limit.singling_out": "error", "limit.accuracy": "error"},
        3,
    )


def test_strict_utility_holds_the_estimate_to_the_baselines_floor():
    assert judged(baseline=0.8 / 0.991, strict=True) == PASSES
    assert judged(baseline=0.8 / 0.989, strict=True) == ({"utility": "fail"}, 1)


def test_utility_allows_for_the_noise_of_both_scores_and_says_when_it_did():
    # A standard error of 0.01 each: the difference has 0.0141, and 1.645 of those are 0.0233.
    measured = {"test_score": around(0.8, 0.0196)}
    assert judged(measured, baseline=0.823 / 0.99) == PASSES
    assert judged(measured, baseline=0.824 / 0.99) == ({"utility": "fail"}, 1)
    assert "under its floor" in cautions(evidence(measured, baseline=0.82).predicate)[0]
    assert cautions(evidence(measured, baseline=0.8).predicate) == []


@pytest.mark.parametrize(("low", "high"), [(0.79, 1.5), (-math.inf, math.inf)])
def test_a_long_tail_or_an_unbounded_score_excuses_no_loss(low, high):
    measured = {"test_score": {"estimate": 0.8, "low": low, "high": high}}
    assert judged(measured, baseline=0.85) == ({"utility": "fail"}, 1)


@pytest.mark.parametrize("results", [{}, {"table": ContractResult(expectations=3)}])
def test_a_contract_that_did_not_run_or_ran_on_nothing_blocks(results):
    outcome = judged({"contracts": results}, contracts={"table": "table.yml"})
    assert outcome == ({"contract.table": "error"}, 3)


def test_a_waiver_holds_through_its_last_day_and_for_its_own_check():
    assert judged(declared={}, waivers=[waiver("declarations", 0)]) == PASSES
    assert judged(declared={}, waivers=[waiver("declarations", -1)])[1] == 1
    assert judged(declared={}, waivers=[waiver("utility", 9)])[1] == 1


def test_no_waiver_covers_a_digest_mismatch():
    waivers = [waiver(check, 9) for check in ("declarations", "utility", "training")]
    assert judged(current={"model": "0" * 64}, waivers=waivers) == ({"integrity": "fail"}, 3)


def test_a_group_is_called_hurt_only_where_its_error_is_shown_to_rise():
    effects = [
        {"attribute": "sex", "group": "F", "before": 0.2, "rise": around(0.1)},
        {"attribute": "sex", "group": "M", "before": 0.2, "rise": around(0.04)},
    ]
    found = cautions(evidence({"study": analysis() | {"by_group": effects}}).predicate)
    assert found == ["Minimising is shown to raise the error for 'sex: F'."]


def test_figures_from_a_clone_are_said_to_be():
    assert "those of a clone" in html(evidence(refit_on_all_rows=True))
    assert "those of a clone" not in html(evidence())


def test_a_new_check_is_one_function_and_one_row(monkeypatch):
    def check_rows(case):
        enough = case.measured.test_rows >= 2000
        yield Check(id="rows", status=Status.PASS if enough else Status.FAIL, reason="Counted.")

    for module in (table, verdict):
        monkeypatch.setattr(module, "CHECKS", (*module.CHECKS, table.CheckKind("rows", check_rows)))
    assert judged() == ({"rows": "fail"}, 1)
    assert judged(waivers=[waiver("rows", 1)]) == PASSES
    assert "Counted." in html(evidence())
