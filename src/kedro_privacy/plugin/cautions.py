"""What a project shows that the evidence on its models does not cover."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.assessment.bundles import model_at, models_in, transformers_in
from kedro_privacy.assessment.stored_model import StoredModel
from kedro_privacy.core.errors import PrivacyError, listed
from kedro_privacy.evidence.formats import load_evidence
from kedro_privacy.models.inspection import objects_in
from kedro_privacy.plugin.drafting import one_line
from kedro_privacy.plugin.layout import report_folder
from kedro_privacy.plugin.model_search import omitted_models
from kedro_privacy.plugin.node_code import NodeCode
from kedro_privacy.plugin.project import Project
from kedro_privacy.plugin.threshold_search import find_thresholds
from kedro_privacy.plugin.trainers import SKIPPED_ROWS, Trainers, peek_model
from kedro_privacy.report.terminal import say
from kedro_privacy.tables.polars_tables import is_polars

_MIN_ROWS = 100
"""A shorter table beside a model is likelier to hold its metrics than people."""


def say_cautions(project: Project, models: Iterable[str]) -> list[str]:
    trainers = Trainers(project, project.policy.models, ())
    cautions = list(_about_other_models(project, trainers))
    for name in filter(project.policy.models.__contains__, models):
        # What cannot be read is for the audit or the gate to report.
        with suppress(PrivacyError):
            if (stored := peek_model(project, name)) is not None:
                cautions += _about_file(name, stored)
                cautions += _about_threshold(project, name, stored)
        with suppress(PrivacyError):
            cautions += _about_rows(project, trainers, name)
    for caution in cautions:
        say(caution, "yellow")
    return cautions


def _about_other_models(project: Project, trainers: Trainers) -> Iterator[str]:
    if omitted := omitted_models(project):
        yield (
            f"Note: the project also stores the model {listed(omitted)}, which the policy omits. "
            "Nothing here is about that one: add it under `models` if it ships."
        )
    savers = (node for node in project.nodes if NodeCode.of(node.func).saves)
    if names := [node.name for node in savers if trainers.trains_aside(node)]:
        yield (
            f"Note: a model is trained, and saved outside the catalog, in {listed(names)}. "
            "Nothing here is about that one: if it ships, return it, and add it under `models`."
        )


def _about_file(name: str, stored: Any) -> Iterator[str]:
    """The whole file is released, and `verify` vouches for all of its bytes."""
    if (count := len(set(map(id, models_in(stored).values())))) > 1:
        yield (
            f"Note: {name!r} holds {count} models, and only the one at `key` is measured. Store "
            "that one by itself, so that no other ships under its evidence."
        )
    if (rows := _longest_table(stored)) >= _MIN_ROWS:
        yield (
            f"Note: {name!r} holds a table of {rows} rows. If they are about people, whoever gets "
            "the model can read them, and no risk figure counts that. Store the model without it."
        )


def _longest_table(stored: Any) -> int:
    """An array inside an estimator does not count, since its coefficients are one too."""
    keys = [*models_in(stored), *transformers_in(stored)]
    estimators = [model_at("", stored, [key]) for key in keys]
    learned = set(map(id, objects_in(estimators)))
    tables = (
        each
        for each in objects_in(stored)
        if isinstance(each, pd.DataFrame)
        or is_polars(each)
        or (isinstance(each, np.ndarray) and id(each) not in learned)
    )
    shapes: list[tuple[int, ...]] = [getattr(each, "shape", ()) for each in tables]
    return max((shape[0] for shape in shapes if len(shape) == 2), default=0)


def _about_rows(project: Project, trainers: Trainers, name: str) -> Iterator[str]:
    """A clone that gives the model's very answers shows that no row was skipped."""
    policy = project.policy.of(name)
    if policy.split or policy.fit or not trainers.may_skip_rows(name):
        return
    evidence = load_evidence(report_folder(project.root, name) / "evidence.json")
    training = evidence.predicate.measured.training
    if training is None or training.clones != "identical":
        yield f"Note: the code that trains {name!r} {SKIPPED_ROWS}"


def _about_threshold(project: Project, name: str, stored: Any) -> Iterator[str]:
    policy = project.policy.of(name)
    if policy.decision_threshold is not None:
        return
    model = StoredModel.unwrap(name, model_at(name, stored, policy.key), policy.fit is not None)
    if found := find_thresholds(project, name, stored, model.estimator):
        yield (
            f"Note: the figures on {name!r} are about decisions at a probability of 0.5. If it "
            "decides at another, set `decision_threshold` in the policy. The project has "
            f"{' and '.join(map(one_line, found[:3]))}."
        )
