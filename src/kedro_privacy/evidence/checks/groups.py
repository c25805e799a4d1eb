"""`groups`: fairness and inference were measured on the sensitive values as collected."""

from collections.abc import Iterator

from kedro_privacy.core.errors import listed
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case, not_assessed
from kedro_privacy.evidence.statement import Check


def check_groups(case: Case) -> Iterator[Check]:
    if not case.policy.sensitive:
        return
    found = case.measured.sensitive_columns
    if found is None:
        yield not_assessed("groups")
    elif merged := [name for name, column in found.items() if column.merged]:
        yield Check(
            id="groups",
            status=Status.FAIL,
            reason=f"The values of {listed(merged)} were merged before the split, which can hide a "
            "gap between groups, and those that were collected cannot be matched to the rows. Keep "
            "the index from the collected table to the splits. Or keep a copy of the column in X, "
            "which the model does not read, and list that under `sensitive`.",
        )
    else:
        places = ", ".join(f"{name!r} in {column.dataset}" for name, column in found.items())
        yield Check(id="groups", status=Status.PASS, reason=f"The groups are those of {places}.")
