"""The contracts that bear on one model: finding them, and running them for the evidence."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from kedro.io import DataCatalog

from kedro_privacy.contracts.contract import DataContract, check, digest_contract
from kedro_privacy.contracts.results import ContractResult, combined
from kedro_privacy.core.digests import digest_value
from kedro_privacy.core.errors import DataError
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.plugin.layout import policy_path
from kedro_privacy.plugin.project import Loader, Project


class Contracts:
    """Those of the policy, and the catalog's validators on anything that feeds the model."""

    def __init__(self, project: Project, model: str, policy: ModelPolicy, loader: Loader) -> None:
        self._loader = loader
        self.by_dataset: dict[str, list[DataContract]] = {}
        base = Project(project.root, _base_validators(project.root))
        for name in project.upstream([*policy.datasets, model, *policy.releases]):
            effective, declared = (each.contract_options(name) for each in (project, base))
            # An environment replaces a whole entry, and must not take its contract away with it.
            if effective is not None and "${" in str(declared):
                declared = None
            for options in (effective, declared):
                if options is not None:
                    path = options.get("path") and project.root / options["path"]
                    self._add(name, DataContract(**{**options, "path": path}))
        for name, path in policy.contracts.items():
            self._add(name, DataContract(project.root / path))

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
                    results[name] = combined([check(c, self._loader[name]) for c in contracts])
                except DataError as error:
                    results[name] = ContractResult(not_run=str(error))
        return results

    def _add(self, name: str, contract: DataContract) -> None:
        known = self.by_dataset.setdefault(name, [])
        if digest_contract(contract) not in map(digest_contract, known):
            known.append(contract)


def holding(table: pd.DataFrame, absent: tuple[str, ...] = ()) -> DataContract:
    """The contract that a table has rows, exactly these columns, and none of `absent`."""
    columns = {str(label): {"missing": True} for label in table.columns}
    return DataContract(
        rules={"min_rows": 1, "columns": columns, "other_columns": False, "absent": absent}
    )


def _base_validators(root: Path) -> DataCatalog:
    """A catalog of just the validators in `base`.

    The files are read directly: a second config loader would replace the first one's resolvers.
    """
    entries: dict[str, Any] = {}
    base = policy_path(root).parent
    for path in sorted(base.rglob("*.y*ml")):
        if any(part.startswith("catalog") for part in path.relative_to(base).parts):
            for name, entry in (yaml.safe_load(path.read_bytes()) or {}).items():
                if isinstance(entry, dict) and not str(name).startswith("_"):
                    ours = "DataContract" in str(entry.get("validator"))
                    entries[name] = {"type": "MemoryDataset"} | (
                        {"validator": entry["validator"]} if ours else {}
                    )
    return DataCatalog.from_config(entries)
