"""What a check can conclude."""

import math
from enum import Enum

from kedro_privacy.core.results import Interval


class Status(str, Enum):
    """The outcome of one check. All but a pass, a waiver or "not applicable" block the gate."""

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    ERROR = "error"
    WAIVED = "waived"
    NOT_APPLICABLE = "not_applicable"

    @property
    def blocks(self) -> bool:
        return self not in (Status.PASS, Status.WAIVED, Status.NOT_APPLICABLE)


def status_against(found: Interval, limit: float, floor: bool = False) -> Status:
    """The cautious end decides a pass, and the other end a failure."""
    met, broken = found.high <= limit, found.low > limit
    if floor:
        met, broken = found.low >= limit, found.high < limit
    if broken:
        return Status.FAIL
    return Status.PASS if met and not math.isnan(found.estimate) else Status.INCONCLUSIVE
