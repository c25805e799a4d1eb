"""`inputs`: the model reads neither the person's id nor its own label."""

from collections.abc import Iterator

from kedro_privacy.core.errors import listed
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case, not_assessed
from kedro_privacy.evidence.statement import Check


def check_inputs(case: Case) -> Iterator[Check]:
    found = case.measured.forbidden_inputs
    if found is None:
        yield not_assessed("inputs")
        return
    faults = []
    if ids := [name for name, kind in found.items() if kind == "id"]:
        faults.append(f"The model reads the person's id, as {listed(ids)}.")
    if labels := [name for name, kind in found.items() if kind == "label"]:
        faults.append(f"The model reads its own label, as {listed(labels)}.")
    if faults:
        status, reason = Status.FAIL, " ".join([*faults, "Train it without that column."])
    elif case.policy.subject:
        status, reason = Status.PASS, "The model reads neither the person's id nor its own label."
    else:
        status, reason = Status.PASS, "The model does not read its own label. No id is named."
    yield Check(id="inputs", status=status, reason=reason)
