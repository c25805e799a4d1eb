"""A model and tables that the caller holds in memory."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kedro_privacy.assessment.file_source import unpickle
from kedro_privacy.assessment.source import ModelDigest, ModelSource
from kedro_privacy.core.errors import ConfigError, did_you_mean, listed


class MemorySource(ModelSource):
    """The model is measured from its bytes, so that the evidence is about what can be saved."""

    def __init__(self, name: str, model: bytes, datasets: Mapping[str, Any]) -> None:
        self.name, self._model, self._datasets = name, model, datasets
        self.root, self.report_folder, self.environment = Path.cwd(), None, None

    def load(self, dataset: str) -> Any:
        if dataset not in self._datasets:
            raise ConfigError(
                f"There is no table called {dataset!r}.{did_you_mean(dataset, self._datasets)} "
                f"There are {listed(self._datasets)}."
            )
        return self._datasets[dataset]

    def load_model(self) -> Any:
        return unpickle(self._model, self.name)

    def digest_model(self) -> ModelDigest:
        return ModelDigest(hashlib.sha256(self._model).hexdigest())

    def function(self, name: str) -> Callable[..., Any] | None:
        return self._datasets.get(name)

    def is_stored(self, dataset: str) -> bool:
        return False
