"""Finding and fetching the files behind kedro-mlflow's datasets. No run is ever started.

MLflow is imported only for a dataset that needs it. kedro-mlflow's hook has by then pointed it at
the project's store and experiment.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from kedro_privacy.assessment.storage import ArtifactPath
from kedro_privacy.core.errors import EvidenceError, PrivacyError

ARTIFACT = "MlflowArtifactDataset"
TRACKING = "MlflowModelTrackingDataset"
REGISTRY = "MlflowModelRegistryDataset"
MAX_RUNS = 1000
"""How far back an experiment is searched for a file. Each run costs a request."""


@dataclass(frozen=True)
class Address:
    """One model in MLflow, by a URI that no alias or later version redirects."""

    uri: str
    run_id: str | None = None
    version: tuple[str, str] | None = None
    """The registered name and version, if the model was asked for by those."""


@dataclass(frozen=True)
class Download(ArtifactPath):
    """A local copy, which is deleted along with this object."""

    scratch: "TemporaryDirectory[str]"


def kind(entry: Mapping[str, Any]) -> str:
    return str(entry.get("type")).rpartition(".")[2]


def is_logged_model(entry: Mapping[str, Any]) -> bool:
    return kind(entry) in (TRACKING, REGISTRY)


def is_remote(entry: Mapping[str, Any]) -> bool:
    """Whether loading the dataset reads from MLflow, and not from a file of its own."""
    return is_logged_model(entry) or bool(entry.get(ARTIFACT) and entry.get("run_id"))


def logged_name(entry: Mapping[str, Any]) -> str | None:
    """The name under which a tracking dataset logs, unless it is fixed to one model or run."""
    if kind(entry) != TRACKING or entry.get("run_id") or _load_args(entry).get("model_uri"):
        return None
    return _model_name(entry)


def artifact_path(entry: Mapping[str, Any]) -> str:
    """Where in a run an artifact dataset logs its file."""
    name = PurePosixPath(entry.get("filepath") or entry["path"]).name
    return str(PurePosixPath(entry.get("artifact_path") or "", name))


def find(entry: Mapping[str, Any]) -> Address:
    """What a dataset that `is_remote` stands for now."""
    if kind(entry) == REGISTRY:
        version = entry.get("stage_or_version") or "latest"
        suffix = f"@{entry['alias']}" if entry.get("alias") else f"/{version}"
        return pin(f"models:/{entry['model_name']}{suffix}")
    if uri := _load_args(entry).get("model_uri"):
        return pin(uri)
    if run_id := entry.get("run_id"):
        path = _model_name(entry) if kind(entry) == TRACKING else artifact_path(entry)
        return pin(f"runs:/{run_id}/{path}")
    return _last_logged(_model_name(entry))


def pin(uri: str) -> Address:
    """Follow an alias, a stage or `latest` to its version, and find the model's run."""
    from mlflow import MlflowClient

    scheme, _, path = uri.partition(":/")
    if scheme != "models":
        return Address(uri, path.split("/")[0] if scheme == "runs" else None)
    client, (name, _, suffix) = MlflowClient(), path.partition("/")
    if suffix.isdigit():
        found = client.get_model_version(name, suffix)
    elif suffix:
        stages = None if suffix.lower() == "latest" else [suffix]
        if not (versions := client.get_latest_versions(name, stages)):
            raise EvidenceError(f"MLflow's registry has no version at {uri}. Register one.")
        found = max(versions, key=lambda each: int(each.version))
    elif "@" in name:
        found = client.get_model_version_by_alias(*name.rsplit("@", 1))
    else:
        return Address(uri, client.get_logged_model(name).source_run_id)
    version = (found.name, str(found.version))
    return Address("models:/{}/{}".format(*version), found.run_id or None, version)


def download(uri: str) -> Download:
    from mlflow.artifacts import download_artifacts

    scratch = TemporaryDirectory(prefix="kedro-privacy-")
    path = Path(download_artifacts(artifact_uri=uri, dst_path=scratch.name))
    if path.is_dir():
        # Some MLflow releases add this note to a download from the registry, and to no other.
        (path / "registered_model_meta").unlink(missing_ok=True)
    copy = ArtifactPath.at(str(path))
    return Download(copy.fs, copy.path, scratch)


def load(entry: Mapping[str, Any], copy: Download) -> Any:
    """As the dataset would load it, but from the very files that are digested."""
    arguments = {key: value for key, value in _load_args(entry).items() if key != "model_uri"}
    flavor = import_module(entry.get("flavor") or "mlflow.pyfunc")
    return flavor.load_model(model_uri=copy.path, **arguments)


def runs_holding(path: str) -> Iterator[Address]:
    """The experiment's copies of an artifact: the running one's first, then the newest."""
    import mlflow

    client, active = mlflow.MlflowClient(), mlflow.active_run()
    runs = mlflow.search_runs(max_results=MAX_RUNS, output_format="list")
    for run in [active, *runs] if active else runs:
        beside = client.list_artifacts(run.info.run_id, path.rpartition("/")[0] or None)
        if any(each.path == path for each in beside):
            yield Address(f"runs:/{run.info.run_id}/{path}", run.info.run_id)


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """MLflow's messages are left out, since the URIs in them may hold a password."""
    try:
        yield
    except PrivacyError:
        raise
    except Exception as error:
        cause = getattr(error, "error_code", type(error).__name__)
        raise EvidenceError(
            f"{failure} ({cause}). Check its entry in the catalog, and that mlflow.yml in this "
            "environment names the store that holds it."
        ) from None


def _last_logged(name: str) -> Address:
    """The running pipeline's model of that name, or else the experiment's newest."""
    import mlflow

    if hasattr(mlflow, "search_logged_models"):
        # MLflow 3 keeps models apart from their runs' artifacts. It lists the newest first.
        models = mlflow.search_logged_models(output_format="list")
        found = [
            Address(each.model_uri, each.source_run_id)
            for each in models
            if each.name == name and each.status == "READY"
        ]
        if active := mlflow.active_run():
            found.sort(key=lambda each: each.run_id != active.info.run_id)
        last = next(iter(found), None)
    else:
        last = next(runs_holding(name), None)
    if last is None:
        raise EvidenceError(
            f"The project's MLflow experiment has no model named {name!r}. Run `kedro run` first."
        )
    return last


def _model_name(entry: Mapping[str, Any]) -> str:
    saving = entry.get("save_args") or {}
    names = (saving.get("name"), entry.get("artifact_path"), saving.get("artifact_path"))
    return next(filter(None, names), "model")


def _load_args(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    return entry.get("load_args") or {}
