"""Telling MLflow what the gate decided.

Earlier verdicts are withdrawn before the gate judges, and the new one is written last. So however
the gate is stopped in between, no tag says that the model passed.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kedro_privacy.core.errors import ConfigError, PrivacyError
from kedro_privacy.evidence.formats import load_evidence
from kedro_privacy.plugin import mlflow_store
from kedro_privacy.plugin.layout import report_folder
from kedro_privacy.plugin.mlflow_store import Address
from kedro_privacy.plugin.project import Project, opened
from kedro_privacy.report.terminal import say

_VERDICT, _MODEL, _DAY = (f"kedro_privacy.{key}" for key in ("verdict", "model", "judged_on"))
_NOT_JUDGED = "not judged"
_VERDICTS = {0: "pass", 1: "blocked"}
"""By exit code. Any other means that the evidence is stale, or a check could not be computed."""
_REPORTS = ("report.html", "summary.md", "evidence.json")


def withdraw_all(root: Path, environment: str | None, models: Sequence[str]) -> None:
    """This needs neither the policy nor the pipelines, which may be what stops the gate."""
    with opened(root, environment, graph=False, bare=True) as project:
        try:
            names = list(models or project.policy.models)
        except PrivacyError:
            names = project.catalog_names
        for name in names:
            try:
                withdraw(project, name)
            except PrivacyError as error:
                say(f"MLflow may still show an earlier verdict on {name!r}. {error}", "yellow")


def withdraw(project: Project, model: str) -> None:
    """Replace each verdict that an earlier gate left on this model."""
    with mlflow_store.explained(f"The MLflow tags of {model!r} cannot be changed"):
        if (address := _address(project, model)) is None:
            return
        client = _client()
        for each in _versions(address):
            if _VERDICT in each.tags and (address.version or each.tags.get(_MODEL) == model):
                client.set_model_version_tag(each.name, each.version, _VERDICT, _NOT_JUDGED)
        if address.run_id and _run_tag(model) in client.get_run(address.run_id).data.tags:
            client.set_tag(address.run_id, _run_tag(model), _NOT_JUDGED)


def publish(project: Project, model: str, exit_code: int) -> None:
    """Log the reports that the gate has just written, and tag the run and registered versions."""
    folder, verdict = report_folder(project.root, model), _VERDICTS.get(exit_code, _NOT_JUDGED)
    record, digest = load_evidence(folder / "evidence.json").predicate, project.model_digest(model)
    # Evidence about other files has no place in this model's run.
    is_about_it = record.measured.fingerprint.model == digest.content
    tags = {_MODEL: model, _DAY: str(record.judged_on)}
    tags[_VERDICT] = verdict if is_about_it else _NOT_JUDGED
    with mlflow_store.explained(f"The verdict on {model!r} cannot be written to MLflow"):
        address = _address(project, model)
        if address is None or not (address.run_id or address.version):
            raise ConfigError(
                f"No MLflow run holds the files of {model!r}, so its verdict has nowhere to go. "
                "Store it with kedro-mlflow's artifact or tracking dataset and run `kedro run`, "
                "or gate it without MLflow."
            )
        client, tagged = _client(), []
        versions = [
            each
            for each in _versions(address)
            if address.version or _digest(f"models:/{each.name}/{each.version}") == digest.content
        ]
        if address.run_id:
            for name in _REPORTS if is_about_it else ():
                client.log_artifact(address.run_id, str(folder / name), f"privacy/{_key(model)}")
            client.set_tag(address.run_id, _run_tag(model), tags[_VERDICT])
            tagged.append(f"run {address.run_id}")
        for each in versions:
            for key, value in tags.items():
                client.set_model_version_tag(each.name, each.version, key, value)
            tagged.append(f"version {each.version} of {each.name}")
    say(f"Tagged as {tags[_VERDICT]!r} in MLflow: {', '.join(tagged)}.")


def _address(project: Project, model: str) -> Address | None:
    entry = project.entry(model)
    if mlflow_store.is_remote(entry):
        return project.mlflow_address(model)
    if not entry.get(mlflow_store.ARTIFACT):
        return None
    # The dataset does not remember its run, which is the one that holds the same bytes.
    digest = project.model_digest(model).content
    copies = mlflow_store.runs_holding(mlflow_store.artifact_path(entry))
    return next((each for each in copies if _digest(each.uri) == digest), None)


def _versions(address: Address) -> list[Any]:
    """The version that was asked for, or else all that come from the run, of whichever model."""
    if address.version:
        return [_client().get_model_version(*address.version)]
    if not address.run_id:
        return []
    return list(_client().search_model_versions(f"run_id = {address.run_id!r}"))


def _digest(uri: str) -> str:
    return mlflow_store.download(uri).digest()


def _run_tag(model: str) -> str:
    """One run may train several models."""
    return f"{_VERDICT}.{_key(model)}"


def _key(model: str) -> str:
    """MLflow allows few characters in a tag's key."""
    return re.sub(r"[^\w.-]", "_", model)


def _client() -> Any:
    from mlflow import MlflowClient

    return MlflowClient()
