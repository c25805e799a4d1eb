"""Letting a blocked check through, until a date."""

from collections.abc import Iterable
from datetime import date, datetime, timezone

from kedro_privacy.core.status import Status
from kedro_privacy.evidence.policy import Waiver
from kedro_privacy.evidence.statement import Check, Judgement


def today() -> date:
    return datetime.now(timezone.utc).date()


def with_waivers(
    checks: Iterable[Check], waivers: tuple[Waiver, ...], day: date
) -> tuple[Check, ...]:
    return tuple(waived(check, waivers, day) for check in checks)


def waived(check: Check, given: tuple[Waiver, ...], day: date) -> Check:
    waivers = [waiver for waiver in given if waiver.check == check.id]
    if not (waivers and check.status.blocks):
        return check
    waiver = max(waivers, key=lambda each: each.expires)
    if waiver.expires < day:
        reason = f"{check.reason} Its waiver expired on {waiver.expires}."
        return check.model_copy(update={"reason": reason})
    return check.model_copy(update={"status": Status.WAIVED, "waiver": waiver})


def waiver_state(waiver: Waiver, judgement: Judgement) -> str:
    if any(check.waiver == waiver for check in judgement.checks):
        return "in use"
    return "expired" if waiver.expires < judgement.judged_on else "not in use"
