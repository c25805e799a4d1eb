"""`utility`: the stored model still scores within the threshold of the baseline."""

from collections.abc import Iterator

from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case
from kedro_privacy.evidence.statement import Check
from kedro_privacy.minimization.results import floor_of


def check_utility(case: Case) -> Iterator[Check]:
    measured, policy = case.measured, case.policy
    baseline = measured.baseline if policy.baseline is None else policy.baseline
    if baseline is None:
        reason = "The policy has no baseline to compare with."
        yield Check(id="utility", status=Status.NOT_APPLICABLE, reason=reason)
        return
    floor, score = floor_of(baseline, policy.threshold), measured.test_score
    held = score.estimate >= floor - 1e-9 * abs(floor)
    whose = "A clone's" if policy.refit_on_all_rows else "The stored model's"
    reason = (
        f"{whose} test {measured.study.result.scoring} is {score:.4g}, "
        f"{'not under' if held else 'under'} the floor of {floor:.4g} (baseline {baseline:.4g}, "
        f"less {policy.threshold:.1%})."
    )
    if measured.minimized:
        reason += " These rows could veto the choice of features."
    if not held:
        reason += " Restore features, or improve the model."
    yield Check(id="utility", status=Status.PASS if held else Status.FAIL, reason=reason)
