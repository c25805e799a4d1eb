"""`preprocessing`: the model behaves as if it was trained with each declared step."""

from collections.abc import Iterator

from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case
from kedro_privacy.evidence.record import FairnessResult
from kedro_privacy.evidence.statement import Check

_STATUSES = {"pass": Status.PASS, "fail": Status.FAIL, "inconclusive": Status.INCONCLUSIVE}


def check_declared_steps(case: Case) -> Iterator[Check]:
    if not case.policy.audit.preprocessing:
        return
    fairness = case.measured.validation or FairnessResult()
    status, reason = Status.ERROR, fairness.problem or "It did not run."
    if result := fairness.preprocessing:
        status, reason = _STATUSES[result.verdict], str(result)
    yield Check(id="preprocessing", status=status, reason=reason)
