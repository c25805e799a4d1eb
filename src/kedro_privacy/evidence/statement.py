"""What evidence on a model and on a portrait share: an in-toto Statement, with its verdict."""

from collections.abc import Iterable
from datetime import date
from typing import Literal

from pydantic import ConfigDict, Field, field_validator

from kedro_privacy.core.results import Frozen
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.policy import Waiver

Verdict = Literal["pass", "blocked"]
FILE_DIGEST, FOLDER_DIGEST = "sha256", "dirHash"
"""in-toto's names for the two algorithms."""


class Check(Frozen):
    id: str
    status: Status
    reason: str
    waiver: Waiver | None = None


def verdict_of(checks: Iterable[Check]) -> Verdict:
    return "blocked" if any(check.status.blocks for check in checks) else "pass"


class Judgement(Frozen):
    """The part of a predicate that says what was decided."""

    version: int
    marking: str
    verdict: Verdict
    judged_on: date
    checks: tuple[Check, ...]


class Artifact(Frozen):
    """in-toto has a reader ignore the fields and the digest algorithms that it does not know."""

    model_config = ConfigDict(extra="ignore")

    name: str
    digest: dict[str, str]

    @field_validator("digest")
    @classmethod
    def _can_be_checked(cls, digest: dict[str, str]) -> dict[str, str]:
        if not digest.keys() & {FILE_DIGEST, FOLDER_DIGEST}:
            raise ValueError(f"it has no {FILE_DIGEST} or {FOLDER_DIGEST}")
        return digest


class Statement(Frozen):
    """Unknown fields are ignored here, as in-toto asks. In the predicate they are refused, since
    one could be a condition that we would fail to apply.
    """

    model_config = ConfigDict(populate_by_name=True, extra="ignore")

    statement: Literal["https://in-toto.io/Statement/v1"] = Field(
        default="https://in-toto.io/Statement/v1", alias="_type"
    )
    subject: tuple[Artifact]
    predicateType: str
    predicate: Judgement

    @property
    def name(self) -> str:
        return self.subject[0].name

    @property
    def blockers(self) -> list[Check]:
        return [check for check in self.predicate.checks if check.status.blocks]

    @property
    def exit_code(self) -> int:
        """0 if it passes, 3 if it is stale or something could not be computed, and otherwise 1."""
        if any(check.id == "integrity" or check.status is Status.ERROR for check in self.blockers):
            return 3
        return 1 if self.blockers else 0

    def to_json(self) -> str:
        return self.model_dump_json(indent=2, by_alias=True) + "\n"
