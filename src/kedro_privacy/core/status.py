"""What a check can conclude."""

from enum import Enum


class Status(str, Enum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    ERROR = "error"
    WAIVED = "waived"
    NOT_APPLICABLE = "not_applicable"

    @property
    def blocks(self) -> bool:
        return self not in (Status.PASS, Status.WAIVED, Status.NOT_APPLICABLE)
