"""Comparing a stored model with clones whose training rows we know.

A model that has seen its test rows fits them better than a clone that has not, and fits the
training rows no better. A model that is simply better than its clones is better on both.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kedro_privacy.core.errors import DataError
from kedro_privacy.core.intervals import HalfSamples
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.evidence.training import CloneFinding
from kedro_privacy.minimization.scoring import Metric, score_model
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.pooling import joined
from kedro_privacy.tables.splits import at_most, clusters

_MAX_ROWS = 10_000
"""Compared on each side. More would only show differences that are too small to matter."""
_RESEEDED_CLONES = 3
"""With the first clone, four: enough to see how much training varies by chance."""
_ROUNDING = 1e-5
"""Of the outputs' spread. Closer than this, two models differ only in the order of their sums."""
_FAR_CLOSER = 0.05
"""An honest model with two parameters lands this near a wrong clone once in a thousand times."""
_MIN_Z = 3.0
"""About one honest model in a thousand passes this by chance, in each of the two tests."""
_MIN_SHARE_OF_GAIN = 0.05
"""Of what seeing every test row gains. A test size raised from 0.2 to 0.25 gains a fifth."""
_MAX_SPREAD = 2.0
"""How much further from its clones a model may lie than they do from each other."""
_MAX_SCORE_GAP = 0.1
"""Of the score. A smaller gap is a caution, since findings compare clones with clones."""
_SEED = 0


@dataclass(frozen=True)
class Comparison:
    finding: CloneFinding
    stored_score: float
    clone_score: float
    scores_differ: bool


@dataclass(frozen=True)
class _Behaviour:
    """What one model does on the compared rows."""

    outputs: np.ndarray
    train_errors: np.ndarray
    test_errors: np.ndarray
    scores: np.ndarray
    """On the test rows, then on random halves of them."""

    @property
    def rounding(self) -> float:
        return _ROUNDING * float(self.outputs.std(axis=0).max())

    def distance(self, other: "_Behaviour") -> float:
        if self.outputs.shape != other.outputs.shape:
            return math.inf
        return float(np.sqrt(np.mean((self.outputs - other.outputs) ** 2)))


@dataclass(frozen=True)
class CloneComparison:
    """Fits as few clones as it takes: one, where that gives the stored model's very answers."""

    model: ModelAdapter
    train: LabeledData
    test: LabeledData
    metric: Metric
    fitted_on_all: bool = False
    """Whether the policy says that the model was fitted on the test rows too."""
    test_rows_withheld: bool = False
    """Whether the training record shows that. Only an exact match can then overrule it."""

    def run(self, runner: JobRunner) -> Comparison:
        everything = joined(self.train, self.test)
        rows = everything if self.fitted_on_all else self.train
        stored, first = self._behaviour(self.model), self._clone(rows)
        rounding = stored.rounding
        if stored.distance(first) <= rounding:
            return Comparison("identical", stored.scores[0], first.scores[0], scores_differ=False)
        seeds = range(1, 1 + _RESEEDED_CLONES)
        clones = [first, *runner.map(self._clone, ((rows, seed) for seed in seeds))]
        nearest = min(stored.distance(clone) for clone in clones)
        spread = max(one.distance(other) for one, other in combinations(clones, 2))
        finding: CloneFinding = "unlike"
        if self._saw_test_rows(stored, clones, everything):
            finding = "saw the test rows"
        elif nearest <= _MAX_SPREAD * spread + 100 * rounding:
            finding = "alike"
        clone_score = float(np.mean([clone.scores[0] for clone in clones]))
        return Comparison(finding, stored.scores[0], clone_score, self._apart(stored, clones))

    def is_identical(self) -> bool:
        """What `run` finds from its first clone alone."""
        rows = joined(self.train, self.test) if self.fitted_on_all else self.train
        stored = self._behaviour(self.model)
        return stored.distance(self._clone(rows)) <= stored.rounding

    def _saw_test_rows(
        self, stored: _Behaviour, clones: list[_Behaviour], both: LabeledData
    ) -> bool:
        nearest = min(stored.distance(clone) for clone in clones)
        # The test rows may be too few to train on.
        with suppress(DataError):
            if stored.distance(self._clone(self.test)) < _FAR_CLOSER * nearest:
                return True
        if self.fitted_on_all:
            return False
        informed = self._clone(both)
        if stored.distance(informed) < _FAR_CLOSER * nearest:
            return True
        if self.test_rows_withheld:
            return False
        usual = np.mean([clone.test_errors.mean() for clone in clones])
        gain, full_gain = usual - stored.test_errors.mean(), usual - informed.test_errors.mean()
        if gain < _MIN_SHARE_OF_GAIN * full_gain:
            return False
        on_test, test_variance = _lead(
            stored.test_errors, [each.test_errors for each in clones], self._sample(self.test)
        )
        on_train, train_variance = _lead(
            stored.train_errors, [each.train_errors for each in clones], self._sample(self.train)
        )
        return bool(
            on_test > _MIN_Z * math.sqrt(test_variance)
            and on_test - on_train > _MIN_Z * math.sqrt(test_variance + train_variance)
        )

    def _apart(self, stored: _Behaviour, clones: list[_Behaviour]) -> bool:
        scores = np.array([clone.scores for clone in clones])
        gaps = stored.scores - scores.mean(axis=0)
        gap = self._halves.interval(gaps, alpha=0.002, long_tail=False)
        by_chance = math.hypot(gap.high - gap.estimate, _MIN_Z * scores[:, 0].std(ddof=1))
        size = max(abs(stored.scores[0]), abs(scores[:, 0].mean()))
        return bool(abs(gap.estimate) > max(by_chance, _MAX_SCORE_GAP * size))

    def _clone(self, rows: LabeledData, seed: int = _SEED) -> _Behaviour:
        return self._behaviour(self.model.refit(rows, seed, reseed=seed != _SEED))

    def _behaviour(self, model: ModelAdapter) -> _Behaviour:
        train, test = self._sample(self.train), self._sample(self.test)
        return _Behaviour(
            np.vstack([model.scores(rows.X, rows.groups) for rows in (train, test)]),
            model.errors(train),
            model.errors(test),
            score_model(model, test, self.metric, self._halves).metric,
        )

    @property
    def _halves(self) -> HalfSamples:
        return HalfSamples.draw(clusters(self._sample(self.test)), _SEED)

    def _sample(self, rows: LabeledData) -> LabeledData:
        return rows.take(at_most(np.arange(len(rows)), _MAX_ROWS, _SEED))


def _lead(stored: np.ndarray, clones: list[np.ndarray], rows: LabeledData) -> tuple[float, float]:
    """How much better the stored model fits these rows than its clones, and the variance of that.

    Square roots keep a few large errors from drowning the rest. The variance covers the sampling
    of people, and the luck of one training.
    """
    differences = np.array(clones) - stored
    leads = np.sign(differences) * np.sqrt(np.abs(differences))
    by_row, mean = leads.mean(axis=0), float(leads.mean())
    by_person = np.bincount(np.unique(clusters(rows), return_inverse=True)[1], by_row - mean)
    sampling = by_person @ by_person / len(by_row) ** 2
    return mean, float(sampling + leads.mean(axis=1).var(ddof=1))
