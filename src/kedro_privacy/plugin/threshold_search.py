"""Noticing that a classifier may not be cut at 0.5. No data can confirm that, so `init` asks."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from kedro_privacy.assessment.bundles import numbers_in
from kedro_privacy.core.errors import PrivacyError, listed
from kedro_privacy.evidence.special_categories import words
from kedro_privacy.plugin.draft import Draft
from kedro_privacy.plugin.project import Project, is_parameter
from kedro_privacy.plugin.trainers import consumers

_THRESHOLD_WORDS = {"threshold", "thresh", "cutoff"}
_SHOWN = 3


def find_threshold(project: Project, found: Draft, stored: Any) -> None:
    own = {} if hasattr(stored, "best_threshold_") else numbers_in(stored)
    options = [f"{{key: {key}}}" for key in _keys(own)]
    users = consumers(project, found.model)
    later = [node for user in users for name in user.outputs for node in consumers(project, name)]
    for node in (*users, *later):
        for name in (*node.inputs, *node.outputs):
            if words(name) & _THRESHOLD_WORDS and not is_parameter(name):
                options.append(name)
            elif is_parameter(name):
                with suppress(PrivacyError):
                    options += _in_parameter(name, project.load(name))
    if options := list(dict.fromkeys(options)):
        found.note(
            "Does it decide at another probability than 0.5? Then set `decision_threshold`, or the "
            f"figures are about other decisions than yours. It may be {listed(options, _SHOWN)}."
        )


def _in_parameter(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (f"{{dataset: {name}, key: {key}}}" for key in _keys(numbers_in(value)))
    elif isinstance(value, float):
        yield from _keys({name: value})


def _keys(numbers: Mapping[str, float]) -> list[str]:
    return [
        key
        for key, value in numbers.items()
        if words(key) & _THRESHOLD_WORDS and 0 < value < 1 and value != 0.5
    ]
