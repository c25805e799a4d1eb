"""Getting any dataset of a project, stored or not. Nothing is saved."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from kedro.pipeline.node import Node

from kedro_privacy.core.errors import (
    ConfigError,
    did_you_mean,
)
from kedro_privacy.models.redaction import redact_errors
from kedro_privacy.plugin.project import Project, is_parameter, no_logs, storage_lines


class Loader:
    """Gets any dataset: stored ones by loading, in-memory ones by running the nodes upstream."""

    def __init__(
        self, project: Project, models: Iterable[str], given: Mapping[str, Any] | None = None
    ) -> None:
        self._project, self._models = project, set(models)
        self._data = dict(given or {})
        self.recomputed: list[str] = []

    def __getitem__(self, name: str) -> Any:
        if name not in self._data:
            project = self._project
            if is_parameter(name) or project.is_stored(name):
                self._data[name] = project.load(name)
            elif node := project.producer(name):
                self._run(node, name)
            elif name in project.catalog:
                self._data[name] = project.load(name)
            else:
                raise ConfigError(
                    f"{name!r} is not in the catalog, and no node makes it."
                    f"{did_you_mean(name, project.dataset_names)} Correct it in the policy."
                )
        return self._data[name]

    def __contains__(self, name: str) -> bool:
        return name in self._data

    def again(self) -> "Loader":
        """A loader that shares what was loaded, and runs the nodes afresh."""
        loaded = {name: data for name, data in self._data.items() if name not in self.recomputed}
        return Loader(self._project, self._models, loaded)

    def _run(self, node: Node, wanted: str) -> None:
        if trained := self._models & set(node.outputs):
            in_memory = [name for name in node.outputs if not self._project.is_stored(name)]
            raise ConfigError(
                f"{wanted} exists only inside the node that trains {min(trained)!r}, which an "
                "audit never runs. Store it by adding these lines to the catalog, and run the "
                f"pipeline again:\n\n{storage_lines(in_memory)}"
            )
        # Nodes may change their inputs, which Kedro's own datasets would have copied.
        inputs = {name: _copied(self[name]) for name in node.inputs}
        with no_logs(), redact_errors(f"Running the node {node.name!r} to recompute {wanted}"):
            outputs = node.run(inputs)
        for name, data in outputs.items():
            if not self._project.is_stored(name) and name not in self._data:
                self._data[name] = data
                self.recomputed.append(name)


def _copied(data: Any) -> Any:
    try:
        return copy.deepcopy(data)
    except TypeError:
        return data
