"""Setting up the surrogates for one problem: which rows they see, and which kind they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kedro_privacy.minimization.cuts import CutSpace
from kedro_privacy.minimization.problem import Problem
from kedro_privacy.minimization.space import Space
from kedro_privacy.minimization.surrogates import (
    FastSurrogate,
    SensitiveFirst,
    Surrogate,
    Uniqueness,
)
from kedro_privacy.models.inspection import final_step, parts
from kedro_privacy.risk.identification import among, lookup_split, sample_candidates
from kedro_privacy.risk.matching import Lookup
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import Split, at_most, blocks, has_repeats
from kedro_privacy.tables.wide import rows_of

# A surrogate is fitted thousands of times, and only has to rank candidates. More rows rank them
# more steadily, and slow the whole search.
_TRAIN_ROWS = 4_000
_TEST_ROWS = 2_000
# A linear fit is much cheaper than a forest's, so it gets this many times the rows.
_LINEAR_FACTOR = 4
# A sample makes rows look more unique than they are, and hashing is cheap, so this one is large.
_UNIQUENESS_ROWS = 30_000
# Each tree node stores a number for each person, so the identification surrogate faces few.
_PEOPLE = 40
# What a sensitive column counts as, beside its measured risk. Uniqueness only settles ties, so
# there it can outweigh any flag. Identification is traded against the score, so there it is slight.
_SENSITIVE_UNIQUENESS, _SENSITIVE_IDENTIFICATION = 0.1, 0.01
# On noisy labels a linear model of the cuts ranks them far more steadily than trees do, and is
# cheaper. It is blind to interactions, so it must explain this share of what the trees explain.
_MIN_ADDITIVE_SHARE = 0.85
# Where trees explain more of the label's variance than this, they are steady, and need fewer cuts.
_MAX_EXPLAINED_IF_NOISY = 0.5
_NONLINEAR_STEPS = {
    "KBinsDiscretizer",
    "Nystroem",
    "PolynomialFeatures",
    "RBFSampler",
    "SplineTransformer",
}


def is_linear(fitted: Any) -> bool:
    nonlinear = any(type(part).__name__ in _NONLINEAR_STEPS for part in parts(fitted))
    return hasattr(final_step(fitted), "coef_") and not nonlinear


def for_problem(
    problem: Problem, space: Space, folds: Sequence[Split], linear: bool
) -> tuple[Surrogate, Surrogate]:
    """One for utility, and one for the risk that is minimised."""
    data, seed = problem.data, problem.seed
    utility = for_utility(data, space, folds, linear, problem.balance, seed)
    if not linear and isinstance(space, CutSpace) and _is_additive(utility):
        utility = for_utility(data, space, folds, True, problem.balance, seed)
    if problem.hide is None:
        risk = for_risk(data, space, folds, has_repeats(data.people), seed)
        units = range(space.size) if problem.sensitive else ()
        sensitive = frozenset(u for u in units if problem.sensitive & set(space.columns_of(u)))
        extra = _SENSITIVE_UNIQUENESS if isinstance(risk, Uniqueness) else _SENSITIVE_IDENTIFICATION
        return utility, SensitiveFirst(risk, sensitive, extra) if sensitive else risk
    hidden = problem.attributes[problem.hide].as_label(data)
    return utility, replace(for_utility(hidden, space, folds, False, True, seed), trees=4)


def _is_additive(trees: FastSurrogate) -> bool:
    """Whether the label is noisy, and a sum of steps explains about as much as these trees do."""
    unweighted = replace(trees, weights=np.ones(len(trees.target)))
    steps = unweighted.least_squares
    by_trees = unweighted.score(range(len(trees.numbers.spans))) - (1 - steps.variance)
    if by_trees > _MAX_EXPLAINED_IF_NOISY * steps.variance:
        return False
    return steps.variance - steps.error >= _MIN_ADDITIVE_SHARE * by_trees


def for_utility(
    data: LabeledData, space: Space, folds: Sequence[Split], linear: bool, balance: bool, seed: int
) -> FastSurrogate:
    rng = np.random.default_rng(seed)
    labels = data.labels()
    balance = balance and data.classify

    def sample(rows: np.ndarray, count: int) -> np.ndarray:
        count *= _LINEAR_FACTOR if linear else 1
        if not balance or len(rows) <= count:
            return at_most(rows, count, seed)
        odds = 1 / np.bincount(labels[rows])[labels[rows]]
        return np.sort(rng.choice(rows, count, replace=False, p=odds / odds.sum()))

    rows, local = _renumbered(
        [Split(sample(train, _TRAIN_ROWS), sample(test, _TEST_ROWS)) for train, test in folds]
    )
    target = labels[rows]
    if not data.classify:
        target = (target - target.mean()) / (target.std() or 1.0)
    weights = np.ones(len(rows))
    if data.weights is not None:
        # A small floor, so that no class and no fold weighs nothing.
        weights = data.weights[rows] + 1e-6 * data.weights.mean()
    if balance:
        weights = weights / np.bincount(target, weights)[target]
    surrogate = FastSurrogate(
        space.numbers(rows_of(data.X, rows), linear), target, weights, local, seed
    )
    if linear:
        return replace(surrogate, trees=0)
    # Noisy labels need larger leaves.
    options = [replace(surrogate, min_samples_split=size) for size in (4, 16, 64)]
    return max(options, key=lambda option: option.score(range(space.size), extrapolate=False))


def for_risk(
    data: LabeledData, space: Space, folds: Sequence[Split], identifying: bool, seed: int
) -> Surrogate:
    rows = np.unique(np.concatenate([np.concatenate(fold) for fold in folds]))
    if identifying and (usable := _identification_folds(data, rows, folds, seed)):
        assert data.people is not None
        searched = rows
        rows, local = _renumbered(usable)
        people = np.unique(data.people[rows], return_inverse=True)[1]
        numbers = space.numbers(rows_of(data.X, rows), linear=False)
        trees = FastSurrogate(numbers, people, np.ones(len(rows)), local, seed, trees=4)
        return _or_lookup(trees, data, space, searched, seed)
    part = data.take(at_most(rows, _UNIQUENESS_ROWS, seed))
    return Uniqueness(space.numbers(part.X, linear=False), part.people)


def _or_lookup(
    trees: FastSurrogate, data: LabeledData, space: Space, rows: np.ndarray, seed: int
) -> Surrogate:
    """Trees cannot learn a person from a row or two, and a lookup on their fixed columns can."""
    assert data.people is not None
    split = lookup_split(data, rows, seed)
    if not len(split.test):
        return trees
    rows, [local] = _renumbered([split])
    numbers = space.numbers(rows_of(data.X, rows), linear=False)
    lookup = Lookup(numbers.matrix, numbers.spans, data.people[rows], local)
    return lookup if lookup.calibrated_score() > max(trees.score(range(space.size)), 0) else trees


def _identification_folds(
    data: LabeledData, rows: np.ndarray, folds: Sequence[Split], seed: int
) -> list[Split]:
    assert data.people is not None
    people = sample_candidates(data, rows, _PEOPLE, seed)
    usable = [among(data, fold, people) for fold in folds]
    if not all(len(fold.test) for fold in usable):
        # The folds hold out whole people, and nobody can be named without having been seen.
        block = blocks(data.take(rows), seed, 3)
        usable = [among(data, Split(rows[block != k], rows[block == k]), people) for k in range(3)]
    return [fold.capped(_TRAIN_ROWS, _TEST_ROWS, seed) for fold in usable if len(fold.test)]


def _renumbered(folds: Sequence[Split]) -> tuple[np.ndarray, tuple[Split, ...]]:
    """The rows that the folds use, and the folds as positions among those."""
    rows = np.unique(np.concatenate([np.concatenate(fold) for fold in folds]))
    return rows, tuple(Split(*(np.searchsorted(rows, side) for side in fold)) for fold in folds)
