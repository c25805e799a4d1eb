"""Identification: naming the person behind a new row, having seen other rows of theirs."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.core.intervals import clustered_share
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.risk.adversaries import attack_inputs, guess, quick_attacker, strongest_guesses
from kedro_privacy.risk.results import Risk
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import Split, clusters, last_block

MAX_PEOPLE = 200
_MAX_TRAIN_ROWS = 20_000
_MAX_TEST_ROWS = 10_000
_MIN_TEST_ROWS = 5


def sample_candidates(data: LabeledData, rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    """The people among whom the adversary chooses: drawn by their share of the rows."""
    assert data.people is not None
    people, sizes = np.unique(data.people[rows], return_counts=True)
    if len(people) <= most:
        return people
    return np.random.default_rng(seed).choice(people, most, replace=False, p=sizes / sizes.sum())


def among(data: LabeledData, split: Split, people: np.ndarray) -> Split:
    """The rows of these people, less test rows of anyone whom the adversary has not seen."""
    assert data.people is not None
    train = split.train[np.isin(data.people[split.train], people)]
    return Split(train, split.test[np.isin(data.people[split.test], data.people[train])])


def same_people(data: LabeledData, split: Split, seed: int) -> Split:
    """`split`, unless it holds out whole people: then a split of those people's own rows."""
    assert data.people is not None
    if np.isin(data.people[split.test], data.people[split.train]).mean() >= 0.25:
        return split
    return last_block(data, split.test, seed)


@dataclass(frozen=True)
class Identification:
    """The attack, set up once so that every view of the table faces the same people and rows."""

    data: LabeledData
    split: Split
    estimator: Any
    adversary: ModelAdapter | None
    seed: int

    @classmethod
    def prepare(
        cls,
        data: LabeledData,
        split: Split,
        estimator: Any,
        adversary: ModelAdapter | None,
        seed: int,
    ) -> "Identification | None":
        """None where too few people have rows on both sides."""
        assert data.people is not None
        split = same_people(data, split, seed)
        known = split.test[np.isin(data.people[split.test], data.people[split.train])]
        split = among(data, split, sample_candidates(data, known, MAX_PEOPLE, seed))
        split = split.capped(_MAX_TRAIN_ROWS, _MAX_TEST_ROWS, seed)
        if len(split.test) < _MIN_TEST_ROWS or len(np.unique(data.people[split.train])) < 2:
            return None
        return cls(data, split, estimator, adversary, seed)

    def measure(self, view: pd.DataFrame, runner: JobRunner) -> dict[str, Risk]:
        """What the user's adversary, or the strongest of the panel, reaches on `view`."""
        if self.adversary is not None:
            name, guesses = self.adversary.name, self._own_guesses(self.adversary, view)
        else:
            name, guesses = strongest_guesses(
                self.data, view, self.split, self._people, self.estimator, self.seed, runner
            )
        return {"identification": self._risk(name, guesses)} | self._most_exposed(name, guesses)

    def quickly(self, view: pd.DataFrame) -> Risk:
        """A cheaper attack, for comparing single columns."""
        inputs = attack_inputs(
            view, self.split.capped(5_000, _MAX_TEST_ROWS, self.seed), self._people
        )
        return self._risk("extra trees", guess(quick_attacker(self.seed), *inputs))

    def _most_exposed(self, name: str, guesses: np.ndarray) -> dict[str, Risk]:
        """Half of each person's rows find the most exposed tenth; the other half is scored."""
        truth = self._people[self.split.test]
        rows = pd.DataFrame({"person": truth, "hit": guesses == truth})
        own = rows.groupby("person")
        scored = own.cumcount() >= (own["hit"].transform("size") + 1) // 2
        eligible = rows[~scored & rows["person"].isin(rows["person"][scored])]
        rates = eligible.groupby("person")["hit"].agg(lambda hit: (hit.sum() + 1) / (len(hit) + 2))
        top = rates.nlargest(max(math.ceil(len(rates) / 10), 2)).index
        tested = rows[scored & rows["person"].isin(top)]
        if len(tested) < _MIN_TEST_ROWS:
            return {}
        # These people are fixed, so it is their rows that vary.
        stretches = (
            tested.groupby("person").ngroup() * len(rows) + own.cumcount()[tested.index] // 3
        )
        named = pd.Series(guesses).value_counts(normalize=True)
        risk = Risk(
            reached=clustered_share(tested["hit"].to_numpy(), stretches.to_numpy()),
            # An adversary that always names one person is always right about them.
            baseline=float(tested["person"].map(named).fillna(0).mean()),
            attack=f"{name}, on the most exposed tenth of people",
            rows=len(tested),
        )
        return {"most_exposed": risk}

    @property
    def _people(self) -> np.ndarray:
        assert self.data.people is not None
        return self.data.people

    def _own_guesses(self, adversary: ModelAdapter, view: pd.DataFrame) -> np.ndarray:
        train, test = self.split
        people, codes = np.unique(self._people[train], return_inverse=True)
        rows = self.data.take(train)
        naming = replace(rows, X=view.iloc[train], y=codes, classify=True, weights=None)
        return people[adversary.refit(naming, self.seed, rows.X).predict(view.iloc[test])]

    def _risk(self, name: str, guesses: np.ndarray) -> Risk:
        train, test = self.split
        truth = self._people[test]
        return Risk(
            reached=clustered_share(guesses == truth, clusters(self.data.take(test))),
            baseline=float(np.mean(truth == np.bincount(self._people[train]).argmax())),
            attack=f"{name}, among {len(np.unique(self._people[train]))} people",
            rows=len(test),
        )
