"""Shadow models: clones with known training rows, which show what training on a row looks like."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import at_most, dealt

# Pairs of clones, each on half of the rows. On three tables, twice as many added under 0.01 of AUC.
PAIRS = 4
# A row's variance is pulled towards that of all rows, as if by this many more clones.
_PRIOR_CLONES = 4
# A small booster on four numbers learns nothing more from more examples.
_MAX_EXAMPLES = 40_000
_TINY = 1e-12


def fit_of(model: ModelAdapter, data: LabeledData) -> np.ndarray:
    """How well the model fits each row, on a scale where chance varies about evenly."""
    scores = model.scores(data.X, data.groups)
    if model.classes is None:
        return -np.sqrt(np.abs(scores[:, 0] - data.y))
    own = (scores * (data.y[:, None] == model.classes)).sum(axis=1)
    # The logit would stretch a forest's 0 and 1 without end.
    return np.arcsin(np.sqrt(own.clip(0, 1))) if hasattr(model.estimator, "predict_proba") else own


@dataclass(frozen=True)
class Shadows:
    """How each scored row is fitted by clones that trained on it, and by clones that did not."""

    inside: np.ndarray
    outside: np.ndarray
    """Each has a line for a pair of clones, and a column for a scored row."""
    judge: HistGradientBoostingClassifier
    """It has learned from the clones alone, and never sees who is in the model that it attacks."""

    @classmethod
    def fit(
        cls,
        model: ModelAdapter,
        data: LabeledData,
        units: np.ndarray,
        scored: np.ndarray,
        seed: int,
        runner: JobRunner,
    ) -> "Shadows":
        """Rows of one of the `units` are trained on together or not at all."""
        strata = data.labels() if data.classify else np.zeros(len(data), int)
        halves = np.array([dealt(units, strata, 2, seed + pair) == 0 for pair in range(PAIRS)])
        sides = [np.flatnonzero(side) for half in halves for side in (half, ~half)]
        jobs = ((model, data, rows, scored, seed + 1 + at) for at, rows in enumerate(sides))
        fits = np.array(runner.map(fit_of_clone, jobs))
        inside = np.where(halves[:, scored], fits[::2], fits[1::2])
        outside = np.where(halves[:, scored], fits[1::2], fits[::2])
        return cls(inside, outside, _train_judge(inside, outside, seed))

    def likelihood_ratio(self, fit: np.ndarray) -> np.ndarray:
        """LiRA (Carlini et al., arXiv 2112.03570), with what few clones say pulled to the mean."""
        inside, outside = self.inside.mean(axis=0), self.outside.mean(axis=0)
        own = (self.inside.var(axis=0, ddof=1) + self.outside.var(axis=0, ddof=1)) / 2
        usual, freedom = own.mean() + _TINY, 2 * PAIRS - 2
        variance = (freedom * own + _PRIOR_CLONES * usual) / (freedom + _PRIOR_CLONES)
        gain = inside - outside
        trust = max(0.0, 1 - 2 * usual / PAIRS / (gain.var() + _TINY))
        # Training on a row does not make it fit worse, so a negative gain is noise.
        gain = np.maximum(gain.mean() + trust * (gain - gain.mean()), 0.01 * gain.std())
        return gain * (fit - (inside + outside) / 2) / variance

    def learned_ratio(self, fit: np.ndarray) -> np.ndarray:
        """The same ratio with no bell curve assumed: a classifier has learned its shape."""
        return self.judge.decision_function(_compared(fit, self.inside, self.outside))


def fit_of_clone(
    model: ModelAdapter, data: LabeledData, rows: np.ndarray, scored: np.ndarray, seed: int
) -> np.ndarray:
    if data.classify:
        # Some estimators refuse to train unless every class is present.
        labels = data.labels()
        classes, firsts = np.unique(labels, return_index=True)
        rows = np.union1d(rows, firsts[~np.isin(classes, labels[rows])])
    return fit_of(model.refit(data.take(rows), seed, reseed=True), data.take(scored))


def _compared(fit: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    gain, middle = (inside - outside).mean(axis=0), (inside + outside).mean(axis=0) / 2
    return np.column_stack([fit - middle, gain, middle, gain * (fit - middle)])


def _train_judge(
    inside: np.ndarray, outside: np.ndarray, seed: int
) -> HistGradientBoostingClassifier:
    """Each pair of clones in turn is attacked by means of the others."""
    examples = np.vstack(
        [
            _compared(fits[pair], np.delete(inside, pair, 0), np.delete(outside, pair, 0))
            for fits in (inside, outside)
            for pair in range(PAIRS)
        ]
    )
    rows = at_most(np.arange(len(examples)), _MAX_EXAMPLES, seed)
    judge = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=40,
        max_leaf_nodes=16,
        min_samples_leaf=100,
        early_stopping=False,
        random_state=seed,
    )
    return judge.fit(examples[rows], rows < len(examples) / 2)
