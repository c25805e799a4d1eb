"""Record linkage: learning which columns stay the same for a person, and looking people up by them.

A classifier needs several rows of each person. This needs one, since what stays the same is learned
from anybody's rows. The weights are those of Fellegi and Sunter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from kedro_privacy.tables.encoding import ranked
from kedro_privacy.tables.splits import Split, at_most
from kedro_privacy.tables.wide import rows_of

# Two values are equal, or so far apart in rank. The steps let an age grow, or a height be misread.
_GAPS = np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3], np.float32)
# Enough to know how often a column stays the same to about a point.
_MAX_PAIRS = 3_000
# In nats. A column that says less of who is who only adds noise. A fixed coin toss says 0.69.
_MIN_INFORMATION = 0.1
# Each column compares every row with every person. A few dozen fixed ones name anybody.
_MAX_COLUMNS = 30


def pairs_of(people: np.ndarray, rows: np.ndarray, seed: int) -> np.ndarray:
    """Pairs of two of `rows` that are one person's, a pair a line."""
    rows = np.random.default_rng(seed).permutation(rows)
    rows = rows[np.argsort(people[rows], kind="stable")]
    first = at_most(np.flatnonzero(people[rows[:-1]] == people[rows[1:]]), _MAX_PAIRS, seed)
    return np.column_stack([rows[first], rows[first + 1]])


def last_rows(people: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each person's last among `rows`, in the order of the people's codes."""
    return rows[::-1][np.unique(people[rows[::-1]], return_index=True)[1]]


@dataclass(frozen=True)
class Agreement:
    """What it says of two rows, that they lie near or far in one column."""

    ranks: np.ndarray
    weights: np.ndarray
    """For each gap, the log of how much likelier it is within a person than between two."""
    information: float

    @classmethod
    def learn(cls, ranks: np.ndarray, pairs: np.ndarray) -> "Agreement":
        strangers = np.random.default_rng(0).integers(len(ranks), size=(2, _MAX_PAIRS))
        between = (_counts(*ranks[strangers]) + 0.1) / (_MAX_PAIRS + 0.1 * (len(_GAPS) + 1))
        # One imagined pair, which is equal half of the time. With no real one, equality decides.
        imagined = (between + (np.arange(len(between)) == 0)) / 2
        within = (_counts(*ranks[pairs.T]) + imagined) / (len(pairs) + 1)
        weights = np.log(within / between)
        return cls(ranks, weights.astype(np.float32), float(within @ weights))

    @property
    def is_telling(self) -> bool:
        return self.information >= _MIN_INFORMATION

    def evidence(self, rows: np.ndarray, known: np.ndarray) -> np.ndarray:
        """For each of `rows`, the weight in favour of each of the `known` rows."""
        return self.weights[_gaps(self.ranks[rows, None], self.ranks[known])]


def match(view: pd.DataFrame, people: np.ndarray, split: Split, pairs: np.ndarray) -> np.ndarray:
    """For each test row, the chance that it is each training person's."""
    known = last_rows(people, split.train)
    used = np.unique(np.concatenate([known, split.test, pairs.ravel()]))
    known, test, pairs = (np.searchsorted(used, each) for each in (known, split.test, pairs))
    learned = (Agreement.learn(ranked(column), pairs) for _, column in rows_of(view, used).items())
    telling = sorted((each for each in learned if each.is_telling), key=lambda a: -a.information)
    total = np.zeros((len(test), len(known)), np.float32)
    for agreement in telling[:_MAX_COLUMNS]:
        total += agreement.evidence(test, known)
    return softmax(total, axis=1)


class Lookup:
    """The same attack on many sets of columns, cheaply enough for a search to compare them."""

    def __init__(
        self, matrix: np.ndarray, spans: Sequence[Sequence[int]], people: np.ndarray, split: Split
    ) -> None:
        """`spans` lists the columns of `matrix`, which holds ranks, that belong to each unit."""
        pairs = pairs_of(people, np.arange(len(people)), 0)
        learned = ([Agreement.learn(matrix[:, j], pairs) for j in span] for span in spans)
        self._units = [[each for each in unit if each.is_telling] for unit in learned]
        self._known, self._test = last_rows(people, split.train), split.test
        self._own = people[self._test, None] == people[self._known]

    def score(self, units: Sequence[int]) -> float:
        """The mean chance that it gives to the right person."""
        return self._success(self._evidence(units))

    def importance(self, units: Sequence[int]) -> np.ndarray:
        """How far the score falls without each unit, and a little of what that unit says alone.

        Among many fixed columns, dropping any one hides nobody.
        """
        total = self._evidence(units)
        whole, found = self._success(total), np.zeros(len(units))
        for at, unit in enumerate(units):
            if self._units[unit]:
                alone = sum(each.information for each in self._units[unit])
                found[at] = whole - self._success(total - self._evidence([unit])) + 0.01 * alone
        return found

    def calibrated_score(self) -> float:
        """1 less the squared error with every unit, by which to compare it with a classifier."""
        chances = softmax(self._evidence(range(len(self._units))), axis=1)
        return 1 - float(((chances - self._own) ** 2).sum(axis=1).mean())

    def _evidence(self, units: Sequence[int]) -> np.ndarray:
        total = np.zeros(self._own.shape, np.float32)
        for unit in units:
            for agreement in self._units[unit]:
                total += agreement.evidence(self._test, self._known)
        return total

    def _success(self, evidence: np.ndarray) -> float:
        return float(softmax(evidence, axis=1)[self._own].sum() / len(evidence))


def _gaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    distance = np.abs(one - other)
    steps = np.zeros(distance.shape, np.uint8)
    for gap in _GAPS:
        steps += distance > gap
    return steps


def _counts(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.bincount(_gaps(one, other), minlength=len(_GAPS) + 1)
