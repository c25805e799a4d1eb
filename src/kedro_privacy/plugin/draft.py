"""What `init` has worked out about one model, and how sure it is."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from kedro_privacy.assessment.trials import Certainty
from kedro_privacy.evidence.special_categories import words


def name_words(dataset: str) -> set[str]:
    """Those of a dataset's name, without its namespace."""
    return words(dataset.rpartition(".")[2])


@dataclass
class Guess:
    """A best guess if there is one, and what else it could be."""

    value: str | None = None
    others: list[str] = field(default_factory=list)

    @classmethod
    def among(cls, options: Iterable[str], hints: set[str]) -> "Guess":
        options = list(dict.fromkeys(options))
        hinted = [name for name in options if name_words(name) & hints] or options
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
    settings: dict[str, Any] = field(default_factory=dict)
    """Further keys of the policy. A `Guess` among the values is a question for the team."""
    certainty: Certainty = "not confirmed"
    reason: str = "They are guessed from their names alone."
    subject: tuple[str | None, str] | None = None
    """The dataset, or None for X itself, and the column."""
    other_subjects: list[tuple[str | None, str]] = field(default_factory=list)
    sensitive: list[str] = field(default_factory=list)
    quasi_identifiers: list[str] = field(default_factory=list)
    scoring: str | None = None
    thresholds: list[Any] = field(default_factory=list)
    """What the project suggests for `decision_threshold`."""
    problems: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        guesses = (self.train_X, self.train_y, self.test_X, self.test_y, self.target)
        return all(
            each.value for each in (*guesses, *self.settings.values()) if isinstance(each, Guess)
        )

    def note(self, problem: object) -> None:
        if str(problem) not in self.problems:
            self.problems.append(str(problem))
