"""`kedro-privacy audit` and `gate`: a policy whose names are the paths of files."""

from collections.abc import Sequence
from pathlib import Path

from kedro_privacy.assessment.file_source import FileSource
from kedro_privacy.assessment.model_assessment import ModelAssessment
from kedro_privacy.cli import gating
from kedro_privacy.core.errors import ConfigError
from kedro_privacy.core.names import report_folders, safe_name
from kedro_privacy.evidence.policy import Policy, load_policy

_REPORTS = "privacy-reports"


def audit(path: Path, models: Sequence[str], output: Path | None, n_jobs: int | None) -> int:
    policy = _load(path)
    folders = _folders(policy, models, output or path.parent / _REPORTS)

    def run(model: str) -> int:
        job = _assessment(policy, path, model, folders[model])
        return gating.audit_model(job, folders[model], path, n_jobs)

    return gating.for_each(folders, run, gating=False)


def gate(path: Path, models: Sequence[str], output: Path | None) -> int:
    reports = output or path.parent / _REPORTS
    with gating.withdrawing_on_failure(lambda: report_folders(reports, models).items()):
        policy = _load(path)
        folders = _folders(policy, models, reports)

        def run(model: str) -> int:
            job = _assessment(policy, path, model, folders[model])
            return gating.gate_model(job, folders[model])

        return gating.for_each(folders, run, gating=True)


def _load(path: Path) -> Policy:
    if not path.is_file():
        raise ConfigError(f"There is no policy at {path}. Give the path of its YAML file.")
    policy = load_policy(path)
    if policy.portraits:
        raise ConfigError(f"{path} has `portraits`, which only `kedro privacy gate` can judge.")
    return policy


def _folders(policy: Policy, models: Sequence[str], reports: Path) -> dict[str, Path]:
    for model in models:
        policy.of(model)
    return {model: reports.resolve() / safe_name(model) for model in models or policy.models}


def _assessment(policy: Policy, path: Path, model: str, folder: Path) -> ModelAssessment:
    entry = policy.of(model)
    return ModelAssessment(FileSource(model, entry, path.resolve().parent, folder), entry)
