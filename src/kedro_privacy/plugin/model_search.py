"""Finding the models that a project stores, and saying why any cannot be used."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kedro_privacy.assessment.bundles import models_in
from kedro_privacy.core.errors import PrivacyError, listed
from kedro_privacy.models.inspection import is_model
from kedro_privacy.plugin import mlflow_store
from kedro_privacy.plugin.project import Project, storage_lines
from kedro_privacy.plugin.trainers import (
    Trainers,
    consumers,
    data_inputs,
    may_hold_model,
    peek_model,
)


@dataclass
class Models:
    usable: dict[str, Any] = field(default_factory=dict)
    """What each dataset holds, or None for one that is likely a model and cannot be loaded yet."""
    unusable: dict[str, str] = field(default_factory=dict)
    """Why each of the others is left out of the policy."""


def find_models(project: Project, trainers: Trainers) -> Models:
    found, in_memory = Models(), []
    for name in dict.fromkeys([*project.dataset_names, *project.catalog_names]):
        node = project.producer(name)
        if not may_hold_model(project, name) or (node and name not in node.outputs):
            continue
        if not project.is_stored(name):
            in_memory += [name] if trainers.is_model(name) else []
            continue
        try:
            stored = project.load_model(name) if node else _peek_file(project, name)
        except PrivacyError as error:
            if trainers.is_model(name):
                found.usable[name] = None
                found.unusable[name] = str(error)
            continue
        if not (inside := models_in(stored)):
            continue
        if reason := _obstacle(project, trainers, name, inside):
            found.unusable[name] = reason
        else:
            found.usable[name] = stored
    nothing_stored = not found.usable
    for name in in_memory:
        if _passed_on(project, trainers, name):
            continue
        lines = storage_lines([name]).replace("05_model_input", "06_models")
        found.unusable[name] = (
            f"{name} is not stored yet. Add these lines to the catalog, and run `kedro run`:"
            f"\n\n{lines}\n"
        )
        if nothing_stored:
            found.usable[name] = None
    return found


def omitted_models(project: Project) -> list[str]:
    """The fitted models that the project stores, and that its policy does not name."""
    named, found = {name.split("@")[0] for name in project.policy.models}, []
    for name in dict.fromkeys([*project.dataset_names, *project.catalog_names]):
        if name.split("@")[0] in named or not may_hold_model(project, name):
            continue
        with suppress(PrivacyError):
            logged = mlflow_store.is_logged_model(project.entry(name))
            if logged or models_in(_peek_file(project, name)):
                found.append(name)
    return found


def _peek_file(project: Project, name: str) -> Any:
    """None for a query or an API, which is never called just to see what it gives."""
    entry = project.entry(name)
    if entry.get("filepath") or entry.get("path") or mlflow_store.is_logged_model(entry):
        return peek_model(project, name)
    return None


def _obstacle(
    project: Project, trainers: Trainers, name: str, inside: dict[str, Any]
) -> str | None:
    lineage = trainers.lineage(name)
    if not any(data_inputs(node) for node in lineage):
        return "No node trains it from a dataset. If it ships, add it with its splits by hand."
    if not any(map(is_model, inside.values())):
        kinds = sorted({type(each).__name__ for each in inside.values()})
        return (
            f"It holds {listed(kinds)}, without scikit-learn's fit, predict and get_params. Add it "
            "by hand, and name a function that trains it as `fit`."
        )
    if len(inside) > 1 and (later := _passed_on(project, trainers, name)):
        return f"It holds {len(inside)} models, from which {listed(later)} is made."
    return None


def _passed_on(project: Project, trainers: Trainers, name: str) -> list[str]:
    """The models that are made from this one."""
    return [made for node in consumers(project, name) if (made := trainers.model_made_by(node))]
