"""Identification: naming the person behind a new row, having seen other rows of theirs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import DataError
from kedro_privacy.core.intervals import clustered_share
from kedro_privacy.core.work import Work
from kedro_privacy.risk.adversaries import Guesser, panel, quick_guesser
from kedro_privacy.risk.results import Risk
from kedro_privacy.tables.encoding import standardised
from kedro_privacy.tables.refitting import guarded, refit
from kedro_privacy.tables.splits import Split, blocks, clusters
from kedro_privacy.tables.task import Task

MOST_PEOPLE = 200
_MOST_TRAIN_ROWS = 20_000
_MOST_TEST_ROWS = 10_000
_LEAST_TEST_ROWS = 5
_TRIAL_TREES = 40


def line_up(task: Task, rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    """The people among whom the adversary chooses: drawn by their share of the rows."""
    assert task.people is not None
    people, sizes = np.unique(task.people[rows], return_counts=True)
    if len(people) <= most:
        return people
    return np.random.default_rng(seed).choice(people, most, replace=False, p=sizes / sizes.sum())


def among(task: Task, split: Split, people: np.ndarray) -> Split:
    """The rows of these people, less test rows of anyone whom the adversary has not seen."""
    assert task.people is not None
    train = split.train[np.isin(task.people[split.train], people)]
    return Split(train, split.test[np.isin(task.people[split.test], task.people[train])])


def same_people(task: Task, split: Split, seed: int) -> Split:
    """`split`, unless it holds out whole people: then a split of those people's own rows."""
    assert task.people is not None
    if np.isin(task.people[split.test], task.people[split.train]).mean() >= 0.25:
        return split
    return _last_block(task, split.test, seed)


def _last_block(task: Task, rows: np.ndarray, seed: int) -> Split:
    last = blocks(task.take(rows), seed, 4) == 3
    return Split(rows[~last], rows[last])


@dataclass(frozen=True)
class Identification:
    """The attack, set up once so that every view of the table faces the same people and rows."""

    task: Task
    split: Split
    trial: Split
    """A split of the training rows, on which the strongest adversary is picked."""
    estimator: Any
    adversary: Any
    seed: int

    @classmethod
    def prepare(
        cls, task: Task, split: Split, estimator: Any, adversary: Any, seed: int
    ) -> "Identification | None":
        """None where too few people have rows on both sides."""
        assert task.people is not None
        split = same_people(task, split, seed)
        known = split.test[np.isin(task.people[split.test], task.people[split.train])]
        split = among(task, split, line_up(task, known, MOST_PEOPLE, seed))
        split = split.capped(_MOST_TRAIN_ROWS, _MOST_TEST_ROWS, seed)
        if len(split.test) < _LEAST_TEST_ROWS or len(np.unique(task.people[split.train])) < 2:
            return None
        trial = _last_block(task, np.arange(len(task))[split.train], seed)
        return cls(task, split, trial, estimator, adversary, seed)

    def measure(self, view: pd.DataFrame, work: Work) -> Risk:
        """What the user's adversary, or the strongest of the panel, reaches on `view`."""
        if self.adversary is not None:
            return self._risk(type(self.adversary).__name__, self._own_guesses(view))
        people = len(np.unique(self._people[self.split.train]))
        members = panel(self.estimator, people, self.seed, _TRIAL_TREES)
        trial = self._inputs(view, self.trial)
        truth = self._people[self.trial.test]
        hits = work.map(_hits, ((member, *trial, truth) for member in members.values()))
        name = list(members)[int(np.argmax(hits))]
        strongest = panel(self.estimator, people, self.seed)[name]
        return self._risk(name, _guess(strongest, *self._inputs(view, self.split)))

    def quickly(self, view: pd.DataFrame) -> Risk:
        """A cheaper attack, for comparing single columns."""
        split = self.split.capped(5_000, _MOST_TEST_ROWS, self.seed)
        return self._risk(
            "extra trees", _guess(quick_guesser(self.seed), *self._inputs(view, split))
        )

    @property
    def _people(self) -> np.ndarray:
        assert self.task.people is not None
        return self.task.people

    def _inputs(self, view: pd.DataFrame, split: Split) -> tuple[np.ndarray, ...]:
        rows = view.iloc[np.concatenate(split)]
        numbers = np.hstack([standardised(column) for _, column in rows.items()])
        cut = len(split.train)
        return numbers[:cut], self._people[split.train], numbers[cut:]

    def _own_guesses(self, view: pd.DataFrame) -> np.ndarray:
        train, test = self.split
        people, codes = np.unique(self._people[train], return_inverse=True)
        full, framed = self.task.X.iloc[train], self.task.framed
        model = refit(self.adversary, view.iloc[train], codes, full, framed, self.seed)
        with guarded("Predicting with the adversary", view):
            return people[np.ravel(model.estimator.predict(model.shown(view.iloc[test])))]

    def _risk(self, name: str, guesses: np.ndarray) -> Risk:
        train, test = self.split
        truth = self._people[test]
        return Risk(
            reached=clustered_share(guesses == truth, clusters(self.task.take(test))),
            baseline=float(np.mean(truth == np.bincount(self._people[train]).argmax())),
            attack=f"{name}, among {len(np.unique(self._people[train]))} people",
            rows=len(test),
        )


def _guess(member: Guesser, *inputs: np.ndarray) -> np.ndarray:
    with guarded("The adversary"):
        return member(*inputs)


def _hits(member: Guesser, *inputs: np.ndarray) -> int:
    try:
        return int(np.sum(_guess(member, *inputs[:-1]) == inputs[-1]))
    except DataError:
        # The task model's family may be unable to learn this many classes. Others then win.
        return -1
