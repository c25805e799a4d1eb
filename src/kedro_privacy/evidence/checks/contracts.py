"""`contract.<dataset>`: each contract ran, on some rows, and held."""

from collections.abc import Iterator

from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case
from kedro_privacy.evidence.statement import Check


def check_contracts(case: Case) -> Iterator[Check]:
    results = case.measured.contracts
    for dataset in dict.fromkeys([*results, *case.current.contracts, *case.policy.contracts]):
        status, reason = Status.ERROR, "It did not run."
        if result := results.get(dataset):
            status, reason = result.status, str(result)
        yield Check(id=f"contract.{dataset}", status=status, reason=reason)
