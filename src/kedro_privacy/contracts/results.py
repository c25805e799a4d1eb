"""What a contract found: counts, and never a value."""

from collections.abc import Mapping, Sequence

from kedro_privacy.core.errors import ContractError
from kedro_privacy.core.results import Frozen
from kedro_privacy.core.status import Status

_MAX_BREACHES_SHOWN = 5
"""Enough to see a pattern, in a message that still fits a terminal."""


class Breach(Frozen):
    """An expectation that broke, and in how many rows."""

    expectation: str
    column: str | None = None
    rows: int | None = None
    cause: str | None = None

    def __str__(self) -> str:
        where = f" on {self.column!r}" if self.column is not None else ""
        rows = f" in {self.rows:,} row(s)" if self.rows else ""
        return f"{self.expectation}{where} failed{rows}" + (f": {self.cause}" if self.cause else "")


class ContractResult(Frozen):
    """The outcome of a contract on a table. One that checked nothing is an error, not a pass."""

    rows: int = 0
    expectations: int = 0
    breaches: tuple[Breach, ...] = ()
    draft: bool = False
    not_run: str | None = None
    """Why it could not be checked."""

    @property
    def status(self) -> Status:
        if self.not_run or not self.rows or not self.expectations:
            return Status.ERROR
        if self.breaches:
            return Status.FAIL
        return Status.INCONCLUSIVE if self.draft else Status.PASS

    def __str__(self) -> str:
        if self.not_run:
            return f"It did not run. {self.not_run}"
        if not self.rows:
            return "It ran on nothing: the table has no rows."
        if not self.expectations:
            return "It checked nothing: the contract has no expectations."
        if self.breaches:
            shown = "; ".join(map(str, self.breaches[:_MAX_BREACHES_SHOWN]))
            hidden = len(self.breaches) - _MAX_BREACHES_SHOWN
            more = f"; and {hidden} more" if hidden > 0 else ""
            return f"{len(self.breaches)} of {self.expectations} expectations broke: {shown}{more}."
        held = f"All {self.expectations} expectations held on {self.rows:,} rows."
        if self.draft:
            return f"{held} But the contract is a draft: review it, then remove `draft: true`."
        return held


def require(results: Mapping[str, ContractResult]) -> None:
    for name, result in results.items():
        if result.status in (Status.FAIL, Status.ERROR):
            raise ContractError(f"The contract on {name} does not hold. {result}")


def combined(results: Sequence[ContractResult]) -> ContractResult:
    """Several contracts on one table, as one. If any could not be checked, neither could that."""
    for result in results:
        if result.status is Status.ERROR:
            return result
    return ContractResult(
        rows=results[0].rows,
        expectations=sum(result.expectations for result in results),
        breaches=tuple(breach for result in results for breach in result.breaches),
        draft=any(result.draft for result in results),
    )
