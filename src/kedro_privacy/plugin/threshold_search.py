"""Noticing that a classifier may not be cut at 0.5. No data can confirm that, so `init` asks."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from kedro_privacy.assessment.bundles import numbers_in
from kedro_privacy.core.errors import PrivacyError
from kedro_privacy.evidence.special_categories import words
from kedro_privacy.models.inspection import final_step
from kedro_privacy.plugin.node_code import NodeCode
from kedro_privacy.plugin.project import Project, is_parameter
from kedro_privacy.plugin.trainers import consumers

_THRESHOLD_WORDS = {"threshold", "thresh", "cutoff"}
_THRESHOLD_CLASSIFIERS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")


def find_thresholds(project: Project, model: str, stored: Any, estimator: Any) -> list[Any]:
    """The values that `decision_threshold` may need. `stored` is, or holds, the `estimator`."""
    if not _cuts_at_half(estimator):
        return []
    options: list[Any] = [{"key": key} for key in _keys(numbers_in(stored))]
    users = consumers(project, model)
    later = [node for user in users for name in user.outputs for node in consumers(project, name)]
    # A trainer may tune the threshold, or pick the model by it.
    for node in dict.fromkeys(filter(None, (project.producer(model), *users, *later))):
        code = NodeCode.of(node.func)
        if code.predicts:
            options += filter(_is_other_cut, code.compared)
        for name in (*node.inputs, *node.outputs):
            with suppress(PrivacyError):
                options += _in_dataset(project, name)
    return [each for at, each in enumerate(options) if each not in options[:at]]


def _cuts_at_half(estimator: Any) -> bool:
    is_binary = len(getattr(estimator, "classes_", ())) == 2
    cuts_itself = type(final_step(estimator)).__name__ in _THRESHOLD_CLASSIFIERS
    return is_binary and hasattr(estimator, "predict_proba") and not cuts_itself


def _in_dataset(project: Project, name: str) -> Iterator[Any]:
    is_named_so = bool(words(name) & _THRESHOLD_WORDS)
    if is_parameter(name) or _is_small_file(project, name):
        value = project.load(name)
        if isinstance(value, Mapping):
            yield from ({"dataset": name, "key": key} for key in _keys(numbers_in(value)))
        elif is_named_so and isinstance(value, float) and _is_other_cut(value):
            yield name
    elif is_named_so:
        yield name


def _is_small_file(project: Project, name: str) -> bool:
    """Metrics and settings are kept in these, and tables are not."""
    kind = str(project.entry(name).get("type"))
    return kind.endswith(("json.JSONDataset", "yaml.YAMLDataset"))


def _keys(numbers: Mapping[str, float]) -> list[str]:
    return [
        key
        for key, value in numbers.items()
        if words(key) & _THRESHOLD_WORDS and _is_other_cut(value)
    ]


def _is_other_cut(value: float) -> bool:
    return 0 < value < 1 and value != 0.5
