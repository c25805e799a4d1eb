"""Which datasets hold models and which nodes train them, found without running any node."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from kedro.pipeline.node import Node

from kedro_privacy.assessment.bundles import models_in
from kedro_privacy.core.errors import PrivacyError
from kedro_privacy.evidence.special_categories import words
from kedro_privacy.plugin.node_code import NodeCode
from kedro_privacy.plugin.project import Project, is_parameter

_MODEL_WORDS = {
    *("model", "models", "regressor", "regressors", "classifier", "classifiers", "clf"),
    *("estimator", "estimators", "booster"),
}
_DATA_WORDS = {
    *("x", "y", "data", "dataset", "df", "table", "set", "features", "labels", "target", "input"),
    *("train", "test", "val", "validation", "columns", "weights", "scaled", "encoded"),
    *("scaler", "encoder", "encoders", "imputer", "preprocessor", "transformer", "vectorizer"),
}
_TABLE_TYPES = r"pandas|polars|spark|matplotlib|plotly|yaml|text\.|json\.|metric|partitions\."

SKIPPED_ROWS = (
    "splits or samples the rows that it is given. If it fits on only some, membership is "
    "understated, since all are counted as members. Choose the rows in a node of their own, and "
    "name those as `train`."
)
"""Finishes a sentence about the code that trains a model."""


def may_hold_model(project: Project, name: str) -> bool:
    kind = str(project.entry(name).get("type")).lower()
    return not (is_parameter(name) or "_privacy_" in name or re.search(_TABLE_TYPES, kind))


def data_inputs(node: Node) -> list[str]:
    return [name for name in node.inputs if not is_parameter(name) and "_privacy_" not in name]


def consumers(project: Project, name: str) -> list[Node]:
    stem = name.split("@")[0]
    return [node for node in project.nodes if any(n.split("@")[0] == stem for n in node.inputs)]


class Trainers:
    """A stored dataset shows whether it is a model. Of one in memory, names and code must tell."""

    def __init__(self, project: Project, models: Iterable[str], tables: Iterable[str]) -> None:
        """`models` and `tables` are the datasets that are already known to be such."""
        self._project, self._tables = project, set(tables)
        self._is_model = dict.fromkeys(models, True)

    def model_made_by(self, node: Node) -> str | None:
        return next(filter(self.is_model, node.outputs), None)

    def trains_aside(self, node: Node) -> bool:
        """Whether it fits a model, and not just to prepare another's data, as a selector does."""
        return NodeCode.of(node.func).fits_model and not self._leads_to_model(node, set())

    def _leads_to_model(self, node: Node, seen: set[Node]) -> bool:
        seen.add(node)
        if self._tables.intersection(node.outputs) or self.model_made_by(node):
            return True
        later = (each for name in node.outputs for each in consumers(self._project, name))
        return any(self._leads_to_model(each, seen) for each in later if each not in seen)

    def lineage(self, model: str) -> list[Node]:
        """The nodes that train the model, then those that pick or wrap it."""
        node = self._project.producer(model)
        if node is None:
            return []
        earlier = [
            each for name in node.inputs if self.is_model(name) for each in self.lineage(name)
        ]
        return list(dict.fromkeys([*earlier, node]))

    def may_skip_rows(self, model: str) -> bool:
        """Whether the code that trains the model splits or samples the rows that it is given."""
        return any(NodeCode.of(node.func).picks_rows for node in self.lineage(model))

    def is_model(self, name: str) -> bool:
        if name not in self._is_model:
            # Nodes of different pipelines may form a cycle.
            self._is_model[name] = False
            self._is_model[name] = may_hold_model(self._project, name) and self._decide(name)
        return self._is_model[name]

    def _decide(self, name: str) -> bool:
        project, node = self._project, self._project.producer(name)
        if project.is_stored(name):
            with suppress(PrivacyError):
                if (stored := peek_model(project, name)) is not None:
                    return bool(models_in(stored))
        if node is None:
            return False
        code, last = NodeCode.of(node.func), re.split(r"[\W_]+", name.lower())[-1]
        if last in _MODEL_WORDS:
            # A node that is given no rows and fits nothing only sets an estimator up.
            return bool(data_inputs(node)) or code.fits
        named_as_data = last in _DATA_WORDS or bool(words(name) & {"x", "y"})
        if project.is_stored(name):
            in_models_folder = "06_models" in str(project.entry(name).get("filepath"))
            return not named_as_data and (code.fits_model or in_models_folder)
        could_be = code.fits_model or any(map(self.is_model, node.inputs))
        if name in self._tables or not (could_be or (data_inputs(node) and not named_as_data)):
            return False
        later = [each for each in consumers(project, name) if self.model_made_by(each)]
        if could_be and not named_as_data:
            users = consumers(project, name) if code.fits_model else []
            return bool(later) or any(self._predicts_with(each, name) for each in users)
        return any(self._must_be_handed_a_model(each, name) for each in later)

    def _predicts_with(self, node: Node, name: str) -> bool:
        return NodeCode.of(node.func).predicts and self._must_be_handed_a_model(node, name)

    def _must_be_handed_a_model(self, node: Node, through: str) -> bool:
        """Whether a node fits no model, and gets none through another input."""
        others = (name for name in node.inputs if name != through)
        return not NodeCode.of(node.func).fits and not any(map(self.is_model, others))


def peek_model(project: Project, name: str) -> Any:
    """A stored dataset that may be a model. None for a large or remote pickle."""
    pickled = "pickle." in str(project.entry(name).get("type"))
    return project.load_if_cheap(name) if pickled else project.load_model(name)
