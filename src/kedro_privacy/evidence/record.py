"""The evidence record: an in-toto Statement about one stored model."""

import json
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import ConfigDict, Field, ValidationError

from kedro_privacy.audit.results import AuditReport, GroupEffect, PreprocessingReport
from kedro_privacy.contracts.results import ContractResult
from kedro_privacy.core.errors import EvidenceError
from kedro_privacy.core.results import Frozen, Interval
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.policy import ModelPolicy, Waiver
from kedro_privacy.ldp.results import Account, TableRelease
from kedro_privacy.minimization.results import Feature, Minimization
from kedro_privacy.risk.results import Risk
from kedro_privacy.tables.levels import Groups, Ranges

FORMAT_VERSION = 1
MOST_BYTES = 20_000_000


class Fingerprint(Frozen):
    """Digests of everything that a measurement rests on."""

    model: str
    policy: str
    data: dict[str, str]
    contracts: dict[str, str]

    def differences(self, other: "Fingerprint") -> list[str]:
        found = ["the model"] * (self.model != other.model)
        found += ["the policy"] * (self.policy != other.policy)
        for what, mine, theirs in (
            ("the dataset", self.data, other.data),
            ("the contract for", self.contracts, other.contracts),
        ):
            names = sorted({*mine, *theirs})
            found += [f"{what} {name!r}" for name in names if mine.get(name) != theirs.get(name)]
        return found


class Study(Frozen):
    """Which of a table's features an estimator needs."""

    version: Literal[1] = 1
    rests_on: str
    """A digest of the rows and the settings."""
    estimator: str
    """A digest of the estimator's parameters."""
    baseline: float
    result: Minimization
    features: tuple[Feature, ...]
    coarse: Minimization | None = None
    """The advice with coarsening, where `result` only drops."""
    spec: dict[str, Ranges | Groups | None] | None = None
    """The ranges and groups. They name common categories, so only a policy that asks gets them."""
    contracts: dict[str, ContractResult] = Field(default_factory=dict)
    """Those that the minimisation pipeline checked on its outputs."""
    by_group: tuple[GroupEffect, ...] = ()
    notes: tuple[str, ...] = ()


class Stage(Frozen):
    """A dataset of the project, and which of the columns of interest it holds."""

    dataset: str
    stored: bool
    upstream: bool
    columns: int | None = None
    """None if it was not inspected."""
    holds: tuple[str, ...] = ()


class Provenance(Frozen):
    created: datetime
    commit: str | None
    uncommitted_changes: bool
    environment: str | None
    versions: dict[str, str]


class Spending(Frozen):
    """The ledger and the noised tables. Unlike the rest, each judgement reads them afresh."""

    account: Account | None
    tables: dict[str, TableRelease] = Field(default_factory=dict)
    problems: tuple[str, ...] = ()


class Validation(Frozen):
    report: AuditReport | None = None
    topic: str | None = None
    """What the ledger knows this model and these rows by."""
    table_topic: str | None = None
    """The same for the preprocessing check's table."""
    columns: tuple[str, ...] = ()
    """Those of the test rows, read by the model or not."""
    preprocessing: PreprocessingReport | None = None
    problem: str | None = None


class Measurements(Frozen):
    fingerprint: Fingerprint
    provenance: Provenance
    estimator: str
    used: dict[str, int]
    """The features that the stored model reads, and how many distinct values each has."""
    minimized: bool
    """Whether the model was trained on what the study chose."""
    retired: tuple[str, ...] = ()
    """Features that earlier evidence had, and that the model no longer reads."""
    test_score: Interval
    membership: Risk | None
    train_rows: int
    test_rows: int
    study: Study
    baseline: float | None
    """The policy's, or else the minimisation pipeline's."""
    contracts: dict[str, ContractResult]
    flow: tuple[Stage, ...] = ()
    spending: Spending | None = None
    validation: Validation | None = None
    notes: tuple[str, ...] = ()

    @property
    def risks(self) -> dict[str, Risk]:
        """Those of the stored model, and of the features as it reads them."""
        view = self.study.result.after if self.minimized else self.study.result.before
        risks = (view.risks if view else {}) | {"membership": self.membership}
        return {name: risk for name, risk in risks.items() if risk}


class Check(Frozen):
    id: str
    status: Status
    reason: str
    waiver: Waiver | None = None


class Predicate(Frozen):
    version: Literal[1] = 1
    marking: str = "internal, not differentially private"
    verdict: Literal["pass", "blocked"]
    judged_on: date
    checks: tuple[Check, ...]
    changes: tuple[str, ...] | None = None
    """What differs from the evidence before. None if there was none."""
    policy: ModelPolicy
    measured: Measurements


class Artifact(Frozen):
    name: str
    digest: dict[Literal["sha256"], str] = Field(min_length=1)


class Statement(Frozen):
    """Each kind has a `predicate`, with its checks and its verdict."""

    model_config = ConfigDict(populate_by_name=True)

    statement: Literal["https://in-toto.io/Statement/v1"] = Field(
        default="https://in-toto.io/Statement/v1", alias="_type"
    )
    subject: tuple[Artifact]
    predicateType: str
    predicate: Any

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


class Evidence(Statement):
    predicateType: Literal["urn:kedro-privacy:evidence"] = "urn:kedro-privacy:evidence"
    predicate: Predicate


def load_evidence(path: Path) -> Evidence:
    return cast(Evidence, load_statement(path, Evidence))


def load_statement(path: Path, *kinds: type[Statement]) -> Statement:
    again = "Run `kedro privacy audit` to write it."
    try:
        if path.stat().st_size > MOST_BYTES:
            raise EvidenceError(f"{path} is over the limit of {MOST_BYTES:,} bytes for evidence.")
        data = json.loads(path.read_bytes())
        version = data["predicate"]["version"]
    except OSError as error:
        raise EvidenceError(f"No evidence at {path}: {error.strerror}. {again}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise EvidenceError(f"{path} is damaged, or is not evidence. {again}") from None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise EvidenceError(f"{path} is in the newer format {version}. Upgrade kedro-privacy.")
    try:
        known = {kind.model_fields["predicateType"].default: kind for kind in kinds}
        return known.get(str(data.get("predicateType")), kinds[0]).model_validate(data)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise EvidenceError(f"{path} is damaged at {where}. {again}") from None
