"""`fields`: where the policy asks, no identifier or sensitive field is held without a reason."""

from collections.abc import Iterator

from kedro_privacy.core.errors import listed
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case
from kedro_privacy.evidence.field_findings import FieldFinding, field_findings
from kedro_privacy.evidence.special_categories import is_special
from kedro_privacy.evidence.statement import Check

_NO_USE = {"feature", "blank filter", "inactive filter"}
"""For a field that the model does not read. The minimisation pipeline has dropped its features, and
a plain `dropna()` or `drop_duplicates()` makes such a filter of any column."""


def check_fields(case: Case) -> Iterator[Check]:
    if not case.policy.fields.require_reasons:
        return
    found, inventory = field_findings(case.measured, case.policy), case.measured.inventory
    unread = [each for each in found if each.field.mark and not (each.read or each.purpose)]
    idle = [each for each in unread if set(each.field.roles) <= _NO_USE]
    unjustified = [e for e in found if (e.sensitive or e.field.mark) and not e.justification]
    unexplained = [each for each in unjustified if not (each.read or each.purpose)]
    untraced = [each for each in unexplained if "not traced" in each.field.roles]
    unproven = [each for each in unjustified if each.read and not each.needed_itself]
    unproven += filter(_is_looked_up, unexplained)
    faults, doubts = [], []
    if idle:
        faults.append(
            f"Unused identifiers or special categories: "
            f"{listed(each.name for each in idle)}. Stop collecting them, or say under "
            "`fields.purposes` what each is for."
        )
    if unproven:
        faults.append(
            f"Sensitive inputs that are not shown to be needed: "
            f"{listed(each.name for each in unproven)}. Take them out of the model, or give each "
            "a reason under `justifications`."
        )
        if indirect := [each.name for each in unproven if each.finding in (None, "needed")]:
            faults.append(
                f"Not weighed alone, as the key of a lookup or beside other fields in one feature: "
                f"{listed(indirect)}."
            )
    if untraced:
        doubts.append(
            f"Identifiers or sensitive fields whose use could not be traced: "
            f"{listed(each.name for each in untraced)}. Say under `fields.purposes` what each "
            "is for."
        )
    if inventory is None:
        doubts.append("This evidence lists no fields. Audit again.")
    elif inventory.unread:
        doubts.append(
            f"The fields of {listed(inventory.unread)} are not known. Let the audit load them with "
            "`fields.read`, or name a later table under `fields.collected`."
        )
    status = Status.FAIL if faults else Status.INCONCLUSIVE if doubts else Status.PASS
    reason = " ".join([*faults, *doubts]) or (
        f"Of {len(found)} fields, {sum(bool(each.field.mark or each.sensitive) for each in found)} "
        "are marked or sensitive. None of those lacks a use or a reason."
    )
    yield Check(id="fields", status=status, reason=reason)


def _is_looked_up(found: FieldFinding) -> bool:
    """What is joined on an illness or on sex tells the model of it. An identifier only pairs."""
    mark = found.field.mark
    telling = found.sensitive or (mark is not None and is_special(mark.kind))
    return telling and "join key" in found.field.roles
