"""Identification: naming the person behind a new row, having seen other rows of theirs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from kedro_privacy.core.intervals import clustered_share, wilson
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.core.results import Interval
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.risk import adversaries
from kedro_privacy.risk.matching import last_rows, match, pairs_of
from kedro_privacy.risk.results import Risk
from kedro_privacy.risk.statistics import highest
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import Split, clusters, last_block

# The attack models have a class for each person, so their time and memory grow with the people.
# Naming one among fewer is easier, so the cap does not flatter the table.
MAX_PEOPLE = 200
# Several models are fitted for each view. More rows make a stronger attack and a narrower interval,
# and take longer.
_MAX_TRAIN_ROWS = 20_000
_MAX_TEST_ROWS = 10_000
# A share of fewer rows says nothing, so the risk is left unmeasured.
_MIN_TEST_ROWS = 5
# Rows that are known to be one person's, as those of one recording or one statement are.
POOLED_ROWS = 10
# What the adversary must still know of a person, once ten of their rows are set aside.
_MIN_KNOWN_ROWS = 5
# Each row joins this many sets of ten, so that the figure does not rest on one way to deal them.
_DEALS = 5
# Added to each chance before its log is taken, so that one row cannot rule the right person out.
_DOUBT = 0.01
_MATCHING = "a lookup on the columns that stay the same for a person"


def sample_candidates(
    data: LabeledData, rows: np.ndarray, max_people: int, seed: int
) -> np.ndarray:
    """The people among whom the adversary chooses: drawn by their share of the rows."""
    assert data.people is not None
    people, sizes = np.unique(data.people[rows], return_counts=True)
    if len(people) <= max_people:
        return people
    return np.random.default_rng(seed).choice(
        people, max_people, replace=False, p=sizes / sizes.sum()
    )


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


def lookup_split(data: LabeledData, rows: np.ndarray, seed: int) -> Split:
    """The first and the last of `rows` of some people who have several."""
    assert data.people is not None
    rows = rows[_rows_of_owner(data.people[rows]) > 1]
    rows = rows[np.isin(data.people[rows], sample_candidates(data, rows, MAX_PEOPLE, seed))]
    return Split(np.sort(last_rows(data.people, rows[::-1])), np.sort(last_rows(data.people, rows)))


@dataclass(frozen=True)
class Identification:
    """The attack, set up once so that every view of the table faces the same people and rows."""

    data: LabeledData
    split: Split
    estimator: Any
    adversary: ModelAdapter | None
    seed: int
    pairs: np.ndarray
    """Two rows of one person a line, and no test row. They show what stays the same."""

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
        pairs = pairs_of(data.people, np.setdiff1d(np.arange(len(data)), split.test), seed)
        return cls(data, split, estimator, adversary, seed, pairs)

    def measure(self, view: pd.DataFrame, runner: JobRunner) -> dict[str, Risk]:
        """What the user's adversary, or the strongest attack, reaches on `view`."""
        for_one, for_ten = self._attackers(view, runner)
        chances = {name: self._chances(name, view, self.split) for name in for_one}
        name = max(chances, key=lambda each: self._accuracy(chances[each], self.split))
        guesses = adversaries.guesses(chances[name], self.split, self._people)
        one = self._risk(name, guesses == self._people[self.split.test], self.split)
        found = {"identification": one}
        if split := self._pooled_split:
            known = chances if split is self.split else {}
            tens = (
                self._from_ten(n, known[n] if n in known else self._chances(n, view, split), split)
                for n in for_ten
            )
            ten = max(tens, key=lambda risk: risk.reached.estimate)
            found["identification_ten_rows"] = _at_least(ten, one, "one row tells as much as ten")
        if exposed := self._most_exposed(name, guesses):
            found["most_exposed"] = _at_least(exposed, one, "no tenth is shown to be more exposed")
        return found

    def quickly(self, view: pd.DataFrame) -> Risk:
        """Cheaper attacks, for comparing single columns."""
        split = self.split.capped(5_000, _MAX_TEST_ROWS, self.seed)
        inputs = adversaries.attack_inputs(view, split, self._people)
        chances = {
            "extra trees": adversaries.run(adversaries.quick_attacker(self.seed), *inputs),
            _MATCHING: self._chances(_MATCHING, view, split),
        }
        name = max(chances, key=lambda each: self._accuracy(chances[each], split))
        guesses = adversaries.guesses(chances[name], split, self._people)
        return self._risk(name, guesses == self._people[split.test], split)

    def _attackers(self, view: pd.DataFrame, runner: JobRunner) -> list[list[str]]:
        """Those to try on one row, and on ten.

        The lookup is always tried: with one known row a person, none is left to select it on.
        """
        if self.adversary is not None:
            return [[self.adversary.name]] * 2
        judges = (self._accuracy, lambda *given: float(self._pooled_hits(*given)[0].sum()))
        best = adversaries.strongest(
            self.data, view, self.split, self._people, self.estimator, self.seed, runner, judges
        )
        return [[name, _MATCHING] for name in best]

    def _chances(self, name: str, view: pd.DataFrame, split: Split) -> np.ndarray:
        if name == _MATCHING:
            pairs = self.pairs[~np.isin(self.pairs, split.test).any(axis=1)]
            return match(view, self._people, split, pairs)
        if self.adversary is None:
            return adversaries.chances_of(
                name, view, split, self._people, self.estimator, self.seed
            )
        rows = self.data.take(split.train)
        codes = np.unique(self._people[split.train], return_inverse=True)[1]
        by_person = replace(rows, X=view.iloc[split.train], y=codes, classify=True, weights=None)
        scores = self.adversary.refit(by_person, self.seed, rows.X).scores(view.iloc[split.test])
        return softmax(scores, axis=1) if scores.min() < 0 else scores

    @cached_property
    def _pooled_split(self) -> Split | None:
        """One in which most test rows are of people with ten. None where people have too few."""
        train, test = self.split
        if np.mean(_rows_of_owner(self._people[test]) >= POOLED_ROWS) >= 0.5:
            return self.split
        rows = np.concatenate([train, test])
        owners = pd.Series(self._people[rows])
        enough = _rows_of_owner(owners.to_numpy()) >= POOLED_ROWS + _MIN_KNOWN_ROWS
        if enough.mean() < 0.5:
            return None
        last = enough & (owners.groupby(owners).cumcount(ascending=False) < POOLED_ROWS).to_numpy()
        return Split(np.sort(rows[~last]), np.sort(rows[last]))

    def _pooled_hits(
        self, chances: np.ndarray, split: Split, least: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """For sets of up to ten test rows of one person: whether they name them, and one row."""
        rng, truth = np.random.default_rng(self.seed), self._people[split.test]
        logs, sets = np.log(chances + _DOUBT / chances.shape[1]), []
        for person in np.unique(truth):
            own = np.flatnonzero(truth == person)
            size = min(len(own), POOLED_ROWS)
            for _ in range(_DEALS if size >= least else 0):
                sets += list(rng.permutation(own)[: len(own) // size * size].reshape(-1, size))
        named = adversaries.guesses(
            np.array([logs[s].sum(axis=0) for s in sets]), split, self._people
        )
        first = np.array([each[0] for each in sets])
        return named == truth[first], split.test[first]

    def _from_ten(self, name: str, chances: np.ndarray, split: Split) -> Risk:
        hits, rows = self._pooled_hits(chances, split, least=POOLED_ROWS)
        risk = self._risk(name, hits, Split(split.train, rows))
        # The deals reuse the same rows, so only one of them counts as evidence.
        sets = max(len(hits) // _DEALS, 1)
        reached = _widest(risk.reached, wilson(risk.reached.estimate, sets))
        return risk.model_copy(update={"reached": reached, "rows": sets * POOLED_ROWS})

    def _most_exposed(self, name: str, guesses: np.ndarray) -> Risk | None:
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
            return None
        # These people are fixed, so it is their rows that vary.
        stretches = (
            tested.groupby("person").ngroup() * len(rows) + own.cumcount()[tested.index] // 3
        )
        named = pd.Series(guesses).value_counts(normalize=True)
        return Risk(
            reached=clustered_share(tested["hit"].to_numpy(), stretches.to_numpy()),
            # An adversary that always names one person is always right about them.
            baseline=float(tested["person"].map(named).fillna(0).mean()),
            attack=f"{name}, on the most exposed tenth of people",
            rows=len(tested),
        )

    @property
    def _people(self) -> np.ndarray:
        assert self.data.people is not None
        return self.data.people

    def _accuracy(self, chances: np.ndarray, split: Split) -> float:
        return adversaries.accuracy(self._people, chances, split)

    def _risk(self, name: str, hits: np.ndarray, split: Split) -> Risk:
        train, test = split
        return Risk(
            reached=clustered_share(hits, clusters(self.data.take(test))),
            baseline=float(
                np.mean(self._people[test] == np.bincount(self._people[train]).argmax())
            ),
            attack=f"{name}, among {len(np.unique(self._people[train]))} people",
            rows=len(test),
        )


def _rows_of_owner(people: np.ndarray) -> np.ndarray:
    return np.bincount(people)[people]


def _widest(one: Interval, other: Interval) -> Interval:
    low, high = min(one.low, other.low), max(one.high, other.high)
    return Interval(estimate=one.estimate, low=low, high=high)


def _at_least(risk: Risk, floor: Risk, why: str) -> Risk:
    """A risk that cannot truly be under `floor`, although its own rows may make it look so."""
    reached = highest([risk.reached, floor.reached])
    if risk.reached.estimate < floor.reached.estimate:
        risk = floor.model_copy(update={"attack": f"{floor.attack}; {why}"})
    return risk.model_copy(update={"reached": reached})
