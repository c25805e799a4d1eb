"""The contracts that bear on one model, and running them for the evidence."""

from collections.abc import Collection

import pandas as pd

from kedro_privacy.assessment.source import ModelSource
from kedro_privacy.contracts.contract import DataContract, check, digest_contract
from kedro_privacy.contracts.results import ContractResult, combined
from kedro_privacy.core.digests import digest_value
from kedro_privacy.core.errors import DataError
from kedro_privacy.evidence.policy import ModelPolicy


class Contracts:
    """Those of the source, such as a catalog's validators, and those of the policy."""

    def __init__(self, source: ModelSource, policy: ModelPolicy) -> None:
        self._source = source
        self.by_dataset: dict[str, list[DataContract]] = {}
        for name, contracts in source.contracts().items():
            for contract in contracts:
                self._add(name, contract)
        for name, path in policy.contracts.items():
            self._add(name, DataContract(source.root / path))

    def digests(self) -> dict[str, str]:
        return {
            name: digest_value([digest_contract(contract) for contract in each])
            for name, each in self.by_dataset.items()
        }

    def run(self, only: Collection[str] | None = None) -> dict[str, ContractResult]:
        """They are run here even if the catalog ran them: its validation can be turned off."""
        results = {}
        for name, contracts in self.by_dataset.items():
            if only is None or name in only:
                try:
                    table = self._source.load(name)
                    results[name] = combined([check(each, table) for each in contracts])
                except DataError as error:
                    results[name] = ContractResult(not_run=str(error))
        return results

    def _add(self, name: str, contract: DataContract) -> None:
        known = self.by_dataset.setdefault(name, [])
        if digest_contract(contract) not in map(digest_contract, known):
            known.append(contract)


def holding(table: pd.DataFrame) -> DataContract:
    """The contract that a table has rows, and exactly these columns."""
    columns = {str(label): {"missing": True} for label in table.columns}
    return DataContract(rules={"min_rows": 1, "columns": columns, "other_columns": False})
