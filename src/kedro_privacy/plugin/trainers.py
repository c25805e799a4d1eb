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
    *("train", "test", "val", "validation", "columns", "weights"),
    *("scaler", "encoder", "encoders", "imputer", "preprocessor", "transformer", "vectorizer"),
}
_TABLE_TYPES = r"pandas|polars|spark|matplotlib|plotly|yaml|text\.|json\.|metric|partitions\."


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

    def lineage(self, model: str) -> list[Node]:
        """The nodes that train the model, then those that pick or wrap it."""
        node = self._project.producer(model)
        if node is None:
            return []
        earlier = [
            each for name in node.inputs if self.is_model(name) for each in self.lineage(name)
        ]
        return list(dict.fromkeys([*earlier, node]))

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
        code, parts = NodeCode.of(node.func), words(name.rpartition(".")[2])
        if re.split(r"[\W_]+", name.lower())[-1] in _MODEL_WORDS:
            # A node that is given no rows and fits nothing only sets an estimator up.
            return bool(data_inputs(node)) or code.fits
        if name in self._tables or (parts & _DATA_WORDS and not parts & _MODEL_WORDS):
            return False
        if project.is_stored(name):
            return code.fits_model or "06_models" in str(project.entry(name).get("filepath"))
        if not data_inputs(node) and not code.fits:
            return False
        later = [each for each in consumers(project, name) if self.model_made_by(each)]
        if code.fits_model or any(map(self.is_model, node.inputs)):
            return bool(later)
        # A node that gives a model and fits nothing was handed one, if it was handed no other.
        return any(
            not NodeCode.of(each.func).fits and self._lacks_model(each, name) for each in later
        )

    def _lacks_model(self, node: Node, but: str) -> bool:
        return not any(self.is_model(name) for name in node.inputs if name != but)


def peek_model(project: Project, name: str) -> Any:
    """A stored dataset that may be a model. None for a large or remote pickle."""
    pickled = "pickle." in str(project.entry(name).get("type"))
    return project.load_if_cheap(name) if pickled else project.load(name)
