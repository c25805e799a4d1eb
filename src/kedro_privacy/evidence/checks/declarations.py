"""`declarations`: the team has said who processes the data, why, and for how long."""

from collections.abc import Iterator

from kedro_privacy.core.errors import listed
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case
from kedro_privacy.evidence.policy import Declared
from kedro_privacy.evidence.policy_sections import is_filled
from kedro_privacy.evidence.statement import Check

_REQUIRED = ("controller", "purpose", "legal_basis", "retention")


def check_declarations(case: Case) -> Iterator[Check]:
    yield declarations(case.policy.declared)


def declarations(declared: Declared) -> Check:
    if blank := [key for key in _REQUIRED if not is_filled(getattr(declared, key))]:
        status, reason = Status.FAIL, f"Fill in {listed(blank)} under `declared`."
    else:
        status, reason = Status.PASS, "Controller, purpose, legal basis and retention are given."
    return Check(id="declarations", status=status, reason=reason)
