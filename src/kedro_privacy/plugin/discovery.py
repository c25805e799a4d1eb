"""Working out from a project's graph and catalog what its policy should say."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.assessment.stored_model import StoredModel
from kedro_privacy.core.errors import PrivacyError
from kedro_privacy.evidence.special_categories import special_category, words
from kedro_privacy.models.inspection import classifies, is_fitted, is_model
from kedro_privacy.plugin.loader import Loader
from kedro_privacy.plugin.project import Project, is_parameter
from kedro_privacy.tables.joining import ids_by_index
from kedro_privacy.tables.labeled_data import as_table

_MODEL_WORDS = {"model", "regressor", "classifier", "estimator", "clf"}
_PERSON_WORDS = {
    *("account", "applicant", "client", "company", "customer", "driver", "employee", "household"),
    *("member", "owner", "participant", "patient", "person", "speaker", "student", "subject"),
    "user",
}
_ID_WORDS = {"id", "uid", "uuid", "key", "no", "number"}
_SENSITIVE_WORDS = {"age", "birth", "dob", "gender", "marital", "nationality", "sex"}
_LABEL_WORDS = {"y", "label", "labels", "target", "targets"}
_TEST_WORDS = {"test", "holdout"}


@dataclass
class Guess:
    """A best guess if there is one, and what else it could be."""

    value: str | None = None
    others: list[str] = field(default_factory=list)

    @classmethod
    def among(cls, options: Iterable[str], hints: set[str]) -> "Guess":
        options = list(dict.fromkeys(options))
        hinted = [name for name in options if words(name.rpartition(".")[2]) & hints] or options
        value = hinted[0] if len(hinted) == 1 else None
        return cls(value, [name for name in options if name != value])


@dataclass
class Draft:
    model: str
    train_X: Guess = field(default_factory=Guess)
    train_y: Guess = field(default_factory=Guess)
    test_X: Guess = field(default_factory=Guess)
    test_y: Guess = field(default_factory=Guess)
    target: Guess | None = None
    subject: tuple[str, str] | None = None
    other_subjects: list[tuple[str, str]] = field(default_factory=list)
    sensitive: list[str] = field(default_factory=list)
    scoring: str | None = None
    problems: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        guesses = (self.train_X, self.train_y, self.test_X, self.test_y, self.target)
        return all(guess is None or guess.value for guess in guesses)


def find_models(project: Project) -> dict[str, Any]:
    """Each model by name, with None for one that is likely but cannot be loaded yet."""
    found = {}
    for name in project.dataset_names:
        if not (_may_hold_model(project, name) and _trained_on_data(project, name)):
            continue
        try:
            if project.is_stored(name):
                if is_model(model := project.load(name)):
                    found[name] = model
                continue
        except PrivacyError:
            pass
        if re.split(r"[\W_]+", name.lower())[-1] in _MODEL_WORDS or "06_models" in str(
            project.entry(name).get("filepath")
        ):
            found[name] = None
    stored = {name: model for name, model in found.items() if project.is_stored(name)}
    return stored or found


def omitted_models(project: Project) -> list[str]:
    """The fitted models that the project stores, and that its policy does not name."""
    named, found = {name.split("@")[0] for name in project.policy.models}, []
    for name in dict.fromkeys([*project.dataset_names, *project.catalog_names]):
        if name.split("@")[0] in named or is_parameter(name) or not _may_hold_model(project, name):
            continue
        entry = project.entry(name)
        with suppress(PrivacyError):
            if entry.get("filepath") or entry.get("path"):
                pickled = "pickle." in str(entry.get("type"))
                thing = project.load_if_cheap(name) if pickled else project.load(name)
                if is_model(thing) and is_fitted(thing):
                    found.append(name)
    return found


def _may_hold_model(project: Project, name: str) -> bool:
    kind = str(project.entry(name).get("type")).lower()
    holds_tables = re.search(r"pandas|polars|spark|matplotlib|plotly|yaml|text\.|json\.", kind)
    return not holds_tables and "_privacy_" not in name


def _trained_on_data(project: Project, name: str) -> bool:
    node = project.producer(name)
    return node is not None and not all(map(is_parameter, node.inputs))


def draft(project: Project, loader: Loader, name: str, model: Any) -> Draft:
    found = Draft(name)
    trainer = project.producer(name)
    assert trainer is not None
    fed = [each for each in trainer.inputs if not is_parameter(each)]
    scored = [each for node in project.nodes if name in node.inputs for each in node.inputs]
    siblings = [each for source in fed if (n := project.producer(source)) for each in n.outputs]
    rest = [each for each in (*scored, *siblings, *trainer.outputs) if each not in (*fed, name)]
    rest = [
        each for each in dict.fromkeys(rest) if not is_parameter(each) and "_privacy_" not in each
    ]
    for dataset in (*fed, *rest):
        try:
            data = loader[dataset]
        except PrivacyError as error:
            if str(error) not in found.problems:
                found.problems.append(str(error))
            continue
        if isinstance(data, pd.DataFrame | pd.Series | np.ndarray):
            found.tables[dataset] = as_table(data)

    def is_label(dataset: str) -> bool:
        table = found.tables.get(dataset)
        hinted = bool(words(dataset.rpartition(".")[2]) & _LABEL_WORDS)
        return hinted or (table is not None and table.shape[1] == 1 and "x" not in words(dataset))

    def pick(names: list[str], hints: set[str]) -> tuple[Guess, Guess]:
        tables = [each for each in names if each in found.tables or each not in loader]
        X = Guess.among((each for each in tables if not is_label(each)), hints)
        labels = [each for each in tables if is_label(each) and _same_length(found, each, X.value)]
        return X, Guess.among(labels, hints | _LABEL_WORDS if X.value is None else hints)

    found.train_X, found.train_y = pick(fed, {"train", "training"})
    if any(words(each) & _TEST_WORDS for each in rest):
        rest = [each for each in rest if words(each) & _TEST_WORDS]
    found.test_X, found.test_y = pick(rest, _TEST_WORDS)
    stored = None if model is None else StoredModel.unwrap(name, model)
    if stored is not None:
        found.scoring = "balanced_accuracy" if classifies(stored.estimator) else "r2"
    if (X := found.tables.get(found.train_X.value or "")) is not None:
        _find_columns(project, loader, found, X)
        if not (found.train_y.value or found.train_y.others):
            _find_target(found, X, stored)
    return found


def _same_length(found: Draft, labels: str, X: str | None) -> bool:
    both = labels in found.tables and X in found.tables
    return not both or len(found.tables[labels]) == len(found.tables[X or ""])


def _find_target(found: Draft, X: pd.DataFrame, stored: StoredModel | None) -> None:
    """The label is a column of the training table that the model does not read."""
    taken = {*((stored and stored.feature_names) or ())}
    unread = [str(label) for label in X.columns if label not in taken and not _id_rank(str(label))]
    found.train_y, found.test_y = Guess(found.train_X.value), Guess(found.test_X.value)
    found.target = Guess.among(unread, _LABEL_WORDS)


def _id_rank(name: str) -> int:
    """3 for a name like user_id, 2 for one like user, 1 for any other id, and otherwise 0."""
    parts = words(name) or {name}
    if parts & _PERSON_WORDS and parts <= _PERSON_WORDS | _ID_WORDS:
        return 2 + bool(parts & _ID_WORDS)
    return int(bool(parts & {"id", "uid", "uuid"}))


def _find_columns(project: Project, loader: Loader, found: Draft, X: pd.DataFrame) -> None:
    assert found.train_X.value
    ids: dict[str, tuple[int, str]] = {}
    sensitive = [str(label) for label in X.columns]
    for dataset in reversed(project.upstream([found.train_X.value])):
        try:
            table = loader[dataset] if dataset in loader or project.is_stored(dataset) else None
        except PrivacyError:
            continue
        if not isinstance(table, pd.DataFrame):
            continue
        own_index = (
            [name for name in X.index.names if name] if dataset == found.train_X.value else []
        )
        for column in (*table.columns, *own_index):
            if not isinstance(column, str) or not (rank := _id_rank(column)):
                continue
            if dataset != found.train_X.value:
                try:
                    usable = not pd.isna(ids_by_index(X, table, column)).any()
                except PrivacyError:
                    usable = False
                if not usable:
                    rank = 0
            if column not in ids or rank > ids[column][0]:
                ids[column] = (rank, dataset)
    best = max((rank for rank, _ in ids.values()), default=0)
    leaders = [(dataset, column) for column, (rank, dataset) in ids.items() if rank == best > 0]
    found.subject = leaders[0] if len(leaders) == 1 else None
    found.other_subjects = [(d, c) for c, (_, d) in ids.items() if (d, c) != found.subject]
    found.sensitive = [n for n in sensitive if words(n) & _SENSITIVE_WORDS or special_category(n)]
