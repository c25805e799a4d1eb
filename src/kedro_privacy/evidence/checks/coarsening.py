"""`coarsening`: where the policy asks, no exact value is kept that a range could replace."""

from collections.abc import Iterator

from kedro_privacy.core.errors import listed
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case
from kedro_privacy.evidence.field_findings import is_justified
from kedro_privacy.evidence.statement import Check
from kedro_privacy.minimization.results import MAX_LEVELS


def check_coarsening(case: Case) -> Iterator[Check]:
    measured, policy = case.measured, case.policy
    if not policy.coarsen:
        return
    advice = measured.study.coarse or measured.study.result
    exact = [
        name
        for name in (*advice.coarsened, *advice.dropped)
        if measured.used.get(name, 0) > MAX_LEVELS and not is_justified(name, measured, policy)
    ]
    if measured.study.result.loss is None:
        status = Status.INCONCLUSIVE
        reason = "There are too few training rows to tell which features can be coarsened."
    elif not advice.coarsened:
        status, reason = Status.PASS, "No coarsening was found to hold the threshold."
    elif exact:
        status = Status.FAIL
        reason = (
            f"Exact values are not needed of {listed(exact)}. Apply collection_spec.yml, or give "
            "each a reason under `justifications`."
        )
    else:
        status = Status.PASS
        reason = (
            f"Each feature advised to be coarsened has at most {MAX_LEVELS} values, or a "
            "justification."
        )
    yield Check(id="coarsening", status=status, reason=reason)
