"""Whether a model that no clone repeats exactly was fitted on the split that the policy describes.

Being like its clones is not enough: where training is random, a model from any other split is
too. So it must also be nearer to them than to the clones of each rival split, on the rows that
the two splits place differently.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.pooling import joined
from kedro_privacy.tables.splits import at_most

_CLONES = 4
"""Of each split. By chance, four all lie nearer than four others once in 70 times."""
_MAX_ROWS = 5_000
"""Disputed rows that are compared. More would hardly sharpen a mean."""


def bears_out(
    model: ModelAdapter,
    train: LabeledData,
    test: LabeledData,
    rivals: Sequence[np.ndarray],
    runner: JobRunner,
) -> bool:
    """`rivals` hold the training rows of other splits, as positions in `train` and then `test`."""
    everything, described = joined(train, test), np.arange(len(train))
    disputed = [at_most(np.setxor1d(described, rows), _MAX_ROWS, 0) for rows in rivals]
    compared = np.unique(np.concatenate(disputed))
    sample = everything.take(compared)

    def errors_of_clones(rows: np.ndarray) -> np.ndarray:
        jobs = ((model, everything.take(rows), sample, seed) for seed in range(1, 1 + _CLONES))
        return np.array(list(runner.map(_errors_of_clone, jobs)))

    stored, own = model.errors(sample), errors_of_clones(described)
    for rows, differing in zip(rivals, disputed, strict=True):
        at = np.isin(compared, differing)
        near, far = (
            ((clones - stored)[:, at] ** 2).mean(axis=1) for clones in (own, errors_of_clones(rows))
        )
        chance = np.mean([((a - b)[at] ** 2).mean() for a, b in combinations(own, 2)])
        # A model of these rows lies as far from their clones as they do from each other.
        if near.max() >= far.min() or near.mean() > (chance + far.mean()) / 2:
            return False
    return True


def _errors_of_clone(
    model: ModelAdapter, rows: LabeledData, sample: LabeledData, seed: int
) -> np.ndarray:
    return model.refit(rows, seed, reseed=True).errors(sample)
