"""Getting any dataset of a project, stored or not. Nothing is saved, and nothing is confirmed."""

import copy
import inspect
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
from kedro.pipeline.node import Node

from kedro_privacy.core.errors import ConfigError, did_you_mean
from kedro_privacy.models.redaction import redact_errors
from kedro_privacy.plugin.project import Project, is_parameter, no_logs, storage_lines
from kedro_privacy.plugin.trainers import Trainers


class Loader:
    """Gets any dataset: stored ones by loading, in-memory ones by running the nodes upstream."""

    def __init__(
        self,
        project: Project,
        models: Iterable[str],
        given: Mapping[str, Any] | None = None,
        tables: Iterable[str] = (),
    ) -> None:
        """`models` and `tables` are the datasets that are known to be such."""
        self._project, self.trainers = project, Trainers(project, models, tables)
        self._data = dict(given or {})
        self._joined: dict[str, pd.DataFrame] = {}
        self.recomputed: list[str] = []

    def __getitem__(self, name: str) -> Any:
        """The dataset as a node is given it."""
        if name in self._data:
            return self._data[name]
        if node := self._maker(name):
            self._refuse_to_run(node, name, set())
            data = self._run(node, name)
        elif is_parameter(name) or name in self._project.catalog:
            data = self._project.load(name)
        else:
            raise ConfigError(
                f"{name!r} is not in the catalog, and no node makes it."
                f"{did_you_mean(name, self._project.dataset_names)} Correct it in the policy."
            )
        # Chunks can be read only once, so each reader gets its own.
        if not isinstance(data, Iterator):
            self._data[name] = data
        return data

    def __contains__(self, name: str) -> bool:
        return name in self._data

    def whole(self, name: str) -> Any:
        """The dataset, with any chunks or partitions of a table joined."""
        if name in self._joined:
            return self._joined[name]
        data = parts = self[name]
        if self._kind(name).endswith(("PartitionedDataset", "IncrementalDataset")):
            parts = (part() if callable(part) else part for _, part in sorted(data.items()))
        if not isinstance(parts, Iterator):
            return data
        with no_logs(), redact_errors(f"Reading the parts of {name}"):
            if not isinstance(first := next(parts, None), pd.DataFrame | pd.Series):
                return data
            table = pd.concat([first, *parts])
        numbered_anew = table.index.has_duplicates and not any(table.index.names)
        self._joined[name] = table.reset_index(drop=True) if numbered_anew else table
        return self._joined[name]

    def again(self) -> "Loader":
        """A loader that shares what was loaded, and runs the nodes afresh."""
        loaded = {name: data for name, data in self._data.items() if name not in self.recomputed}
        other = Loader(self._project, (), loaded)
        other.trainers = self.trainers
        return other

    def _maker(self, name: str) -> Node | None:
        """The node that must run to give this dataset, if any must."""
        if name in self._data or is_parameter(name) or self._project.is_stored(name):
            return None
        return self._project.producer(name)

    def _kind(self, name: str) -> str:
        return "" if is_parameter(name) else str(self._project.entry(name).get("type"))

    def _refuse_to_run(self, node: Node, wanted: str, checked: set[Node]) -> None:
        """Raise, before any node runs, if `wanted` needs one that must not run or cannot."""
        checked.add(node)
        if model := self.trainers.model_made_by(node):
            raise self._to_store(
                wanted, f"comes from the node that trains {model!r}, which is never run again"
            )
        for name in node.inputs:
            if self._kind(name).endswith("IncrementalDataset") and self._is_spent(name):
                raise self._to_store(
                    wanted,
                    f"comes from {name}, an IncrementalDataset, which no longer gives the "
                    "partitions that the model was trained on",
                )
            if (earlier := self._maker(name)) and earlier not in checked:
                self._refuse_to_run(earlier, wanted, checked)

    def _is_spent(self, name: str) -> bool:
        return any(name in node.confirms for node in self._project.nodes) or not self[name]

    def _to_store(self, wanted: str, cause: str) -> ConfigError:
        node = self._project.producer(wanted)
        assert node is not None
        lost = [n for n in node.outputs if self._maker(n) and not self.trainers.is_model(n)]
        lost = lost if wanted in lost else [wanted, *lost]
        return ConfigError(
            f"{lost[0]} exists only in memory, and {cause}. Add these lines to the catalog, and "
            f"run the pipeline again:\n\n{storage_lines(lost)}"
        )

    def _run(self, node: Node, wanted: str) -> Any:
        # Nodes may change their inputs, which Kedro's own datasets would have copied.
        inputs = {name: _copied(self[name]) for name in node.inputs}
        with no_logs(), redact_errors(f"Running the node {node.name!r} to recompute {wanted}"):
            outputs = node.run(inputs)
            if inspect.isgeneratorfunction(node.func):
                # Kedro saves each chunk in turn, and a dataset in memory keeps the last.
                outputs = {name: deque(chunks, maxlen=1)[0] for name, chunks in outputs.items()}
        for name, data in outputs.items():
            if self._maker(name):
                self.recomputed.append(name)
                if not isinstance(data, Iterator):
                    self._data[name] = data
        return outputs[wanted]


def _copied(data: Any) -> Any:
    if isinstance(data, Iterator):
        return data
    try:
        return copy.deepcopy(data)
    except TypeError:
        return data
