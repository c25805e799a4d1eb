"""A model file and tables on a disk, for teams that have no Kedro project."""

import io
from pathlib import Path
from typing import Any

import joblib

from kedro_privacy.assessment.source import ModelDigest, ModelSource
from kedro_privacy.assessment.storage import ArtifactPath
from kedro_privacy.core.errors import ConfigError, DataError, EvidenceError
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.tables.files import read_table


class FileSource(ModelSource):
    """Every name in the policy is a path, from the policy's own folder."""

    def __init__(
        self, name: str, policy: ModelPolicy, root: Path, report_folder: Path | None
    ) -> None:
        refuse_releases(policy)
        self.name, self.root, self.report_folder = name, root, report_folder
        self.environment = None
        self._pipeline = policy.audit.preprocessing.pipeline if policy.audit.preprocessing else None
        self._loaded: dict[str, Any] = {}

    def load(self, dataset: str) -> Any:
        if dataset not in self._loaded:
            read = read_model if dataset == self._pipeline else read_table
            self._loaded[dataset] = read(self.root / dataset)
        return self._loaded[dataset]

    def load_model(self) -> Any:
        return read_model(self.root / self.name)

    def digest_model(self) -> ModelDigest:
        path = self.root / self.name
        try:
            return ArtifactPath.at(str(path)).digests()
        except OSError:
            raise EvidenceError(f"There is no model to read at {path}.") from None


def read_model(path: Path) -> Any:
    return unpickle(model_bytes(path), str(path))


def model_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise EvidenceError(f"There is no model to read at {path}: {error.strerror}.") from None


def unpickle(content: bytes, name: str) -> Any:
    """What pickle, cloudpickle or joblib wrote. It runs the file's code, as loading any does."""
    try:
        return joblib.load(io.BytesIO(content))
    except (ImportError, AttributeError) as error:
        raise DataError(
            f"{name} needs code that cannot be imported here: {error}. Run this where that code is "
            "installed, or add its folder to PYTHONPATH."
        ) from None
    except Exception as error:
        raise DataError(
            f"{name} cannot be loaded ({type(error).__name__}). It must be written by pickle or "
            "joblib, under the versions that are installed here."
        ) from None


def refuse_releases(policy: ModelPolicy) -> None:
    if policy.releases:
        raise ConfigError(
            "`releases` are made by a Kedro pipeline. Outside Kedro, remove that key and noise the "
            "table with LDPPerturber, on the ledger that `budget` names."
        )
