"""`necessity`: each feature that is shown to be removable is gone, or justified."""

from collections.abc import Iterator

from kedro_privacy.core.errors import listed
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case
from kedro_privacy.evidence.statement import Check

_FIX = "Take them out of the model, or give each a reason under `justifications`."


def check_necessity(case: Case) -> Iterator[Check]:
    measured, policy = case.measured, case.policy
    used = [feature for feature in measured.study.features if feature.name in measured.used]
    unjustified = [feature for feature in used if not policy.justifies(feature.name)]
    removable = [feature.name for feature in unjustified if feature.finding == "removable"]
    undetermined = [feature.name for feature in unjustified if feature.finding == "undetermined"]
    if measured.study.result.loss is None:
        status = Status.INCONCLUSIVE
        reason = "There are too few training rows to tell which features are needed."
    elif removable:
        status, reason = Status.FAIL, f"Shown to be removable: {listed(removable)}. {_FIX}"
    elif undetermined and policy.strict:
        status = Status.INCONCLUSIVE
        reason = f"The policy is strict, and these are undetermined: {listed(undetermined)}. {_FIX}"
    elif measured.study.result.cut_short and 0 < len(undetermined) == len(unjustified):
        status = Status.INCONCLUSIVE
        reason = "`max_time` ended the search before it had found anything. Raise or remove it."
    else:
        status = Status.PASS
        reason = (
            f"Nothing has to be removed. Of {len(used)} features: "
            f"{len(unjustified) - len(undetermined)} needed, {len(used) - len(unjustified)} "
            f"justified, {len(undetermined)} undetermined."
        )
        if advised := [feature.name for feature in unjustified if not feature.kept]:
            reason += f" Advised to go, but not shown to be removable: {listed(advised)}."
    yield Check(id="necessity", status=status, reason=reason)
