"""Cheap models in place of the estimator and the adversary, to compare thousands of candidates.

They only propose. Every figure, and the choice itself, comes from the user's estimator.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor
from sklearn.utils import gen_batches

from kedro_privacy.minimization.least_squares import LeastSquares
from kedro_privacy.minimization.space import Numbers
from kedro_privacy.risk.singling_out import singled_out
from kedro_privacy.tables.splits import Split

Predictor = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | float]]
"""From rows, to predictions and the part of their squared error that more trees would remove."""
# Bounds the memory that the trees' decision paths take. Smaller batches of rows are slower.
_PATH_CELLS = 1 << 22
# Among more units than this nearly every row is unique without any one, so none is left out to see.
_MAX_UNITS_LEFT_OUT = 80


class Surrogate(Protocol):
    """A cheap estimate of the utility or the risk of a set of units, and of each unit's part."""

    def score(self, units: Sequence[int]) -> float: ...

    def importance(self, units: Sequence[int]) -> np.ndarray: ...


@dataclass(frozen=True)
class FastSurrogate:
    """A few extra trees, or a linear model. Its squared error is smooth where accuracy jumps."""

    numbers: Numbers
    target: np.ndarray
    """Class codes, or a standardised number."""
    weights: np.ndarray
    folds: tuple[Split, ...]
    seed: int
    trees: int = 8
    """With 0, the model is linear."""
    min_samples_split: int = 4

    def score(self, units: Sequence[int], extrapolate: bool = True) -> float:
        """1 less the squared error; by default, extrapolated to infinitely many trees."""
        X = self._matrix(units)
        scores = [
            self._score(self._fit(X, fold.train), X[fold.test], fold.test, extrapolate)
            for fold in self.folds
        ]
        return float(np.mean(scores))

    def importance(self, units: Sequence[int]) -> np.ndarray:
        """How far the score falls without each unit, with no refitting."""
        if not self.trees:
            return self.least_squares.elimination(units).importance()
        X = self._matrix(units)
        owner = np.repeat(np.arange(len(units)), [len(self.numbers.spans[unit]) for unit in units])
        return np.mean([self._credit(X, owner, fold) for fold in self.folds], axis=0)

    @cached_property
    def least_squares(self) -> LeastSquares:
        return LeastSquares.of(self.numbers, self.target, self.weights)

    def _credit(self, X: np.ndarray, owner: np.ndarray, fold: Split) -> np.ndarray:
        """Takes out of each prediction the steps that a unit's splits made towards it.

        That costs one pass over the paths, where shuffling costs one for each unit.
        """
        trees = self._grow(X[fold.train], self.target[fold.train], 2 * self.trees, len(owner))
        steps, makers = [], []
        for tree, values in trees:
            parent = np.zeros(tree.node_count, int)
            inner = np.flatnonzero(tree.children_left >= 0)
            parent[tree.children_left[inner]] = parent[tree.children_right[inner]] = inner
            steps.append((values - values[parent]) / len(trees))
            makers.append(owner[np.maximum(tree.feature[parent], 0)])
        step, maker, count = np.vstack(steps), np.concatenate(makers), owner[-1] + 1

        def rises(rows: np.ndarray) -> np.ndarray:
            test, truth = X[rows], self.target[rows]
            predicted = sum(values[tree.apply(test)] / len(trees) for tree, values in trees)
            paths = sparse.hstack([tree.decision_path(test) for tree, _ in trees]).tocoo()
            pair, pairs = pd.factorize(paths.row.astype(int) * count + maker[paths.col])
            visits = sparse.csr_array(
                (np.ones(len(pair), np.float32), (pair, paths.col)), (len(pairs), len(step))
            )
            credit, (row, unit) = visits @ step, np.divmod(pairs, count)
            classes = np.eye(step.shape[1], dtype=np.float32)
            wanted = classes[truth] if self._classify else truth[:, None]
            rise = np.einsum("ij,ij->i", credit, 2 * (wanted - predicted)[row] + credit)
            return np.bincount(unit, rise * self.weights[rows][row], count)

        # On sparse bits the trees are hundreds of levels deep.
        size = max(_PATH_CELLS // (step.shape[1] * sum(t.max_depth + 1 for t, _ in trees)), 1)
        total = sum(rises(fold.test[block]) for block in gen_batches(len(fold.test), size))
        return total / self.weights[fold.test].sum()

    @property
    def _classify(self) -> bool:
        return self.target.dtype.kind != "f"

    def _matrix(self, units: Sequence[int]) -> np.ndarray:
        columns = [j for unit in units for j in self.numbers.spans[unit]]
        return np.ascontiguousarray(self.numbers.matrix[:, columns])

    def _score(
        self, fit: Predictor, X: np.ndarray, rows: np.ndarray, extrapolate: bool = True
    ) -> float:
        predicted, excess = fit(X)
        truth = self.target[rows]
        if self._classify:
            right = predicted[np.arange(len(rows)), truth]
            error = 1 - 2 * right + np.einsum("ij,ij->i", predicted, predicted)
        else:
            error = (predicted[:, 0] - truth) ** 2
        weights = self.weights[rows]
        return 1 - float((error - excess * extrapolate) @ weights / weights.sum())

    def _fit(self, X: np.ndarray, rows: np.ndarray) -> Predictor:
        fit = self._fit_trees if self.trees else self._fit_linear
        return fit(X[rows], self.target[rows])

    def _grow(
        self, X: np.ndarray, target: np.ndarray, count: int, salt: int = 0
    ) -> list[tuple[Any, np.ndarray]]:
        """Trees, each with the prediction at every node."""
        kind = ExtraTreeClassifier if self._classify else ExtraTreeRegressor
        # Trying more columns at each split than is usual makes useless ones matter less.
        tried = max(round(X.shape[1] ** 0.5), min(round(X.shape[1] / 2), 10))
        X, rng = np.asfortranarray(X), np.random.RandomState(self.seed + salt)
        trees = []
        unchecked = config_context(assume_finite=True, skip_parameter_validation=True)
        with unchecked, warnings.catch_warnings():
            # With a class for each person, scikit-learn suspects a regression.
            warnings.filterwarnings("ignore", "The number of unique classes")
            for _ in range(count):
                model = kind(
                    max_features=tried, min_samples_split=self.min_samples_split, random_state=rng
                )
                tree = model.fit(X, target, check_input=False).tree_
                values = tree.value[:, 0].astype(np.float32)
                if self._classify:
                    values = np.zeros((tree.node_count, self.target.max() + 1), np.float32)
                    values[:, model.classes_] = tree.value[:, 0]
                trees.append((tree, values))
        return trees

    def _fit_trees(self, X: np.ndarray, target: np.ndarray) -> Predictor:
        grown = self._grow(X, target, self.trees)
        trees = [(tree, values, np.einsum("ij,ij->i", values, values)) for tree, values in grown]

        def predict(test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            total, squares = np.zeros((len(test), trees[0][1].shape[1]), np.float32), 0.0
            for tree, values, norms in trees:
                leaves = tree.apply(test)
                total += values.take(leaves, axis=0)
                squares = squares + norms.take(leaves)
            total /= len(trees)
            spread = squares / len(trees) - np.einsum("ij,ij->i", total, total)
            return total, spread / (len(trees) - 1)

        return predict

    def _fit_linear(self, X: np.ndarray, target: np.ndarray) -> Predictor:
        """Ridge regression, or linear discriminant analysis, without the cost of validation."""
        centre = X.mean(axis=0)
        X, ridge = (X - centre).astype(float), 1e-3 * np.eye(X.shape[1])
        if not self._classify:
            slope = np.linalg.solve(X.T @ X / len(X) + ridge, X.T @ target / len(X))
            return lambda test: (((test - centre) @ slope + target.mean())[:, None], 0.0)
        members = np.eye(self.target.max() + 1)[target]
        counts = members.sum(axis=0) + 1e-6
        means = members.T @ X / counts[:, None]
        within = X - means[target]
        slopes = np.linalg.solve(within.T @ within / len(X) + ridge, means.T)
        offsets = np.log(counts) - np.einsum("ij,ji->i", means, slopes) / 2

        def predict(test: np.ndarray) -> tuple[np.ndarray, float]:
            logits = (test - centre) @ slopes + offsets
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True), 0.0

        return predict


class Uniqueness:
    """The surrogate for singling out: the share of unique rows, counted by hashing."""

    def __init__(self, numbers: Numbers, people: np.ndarray | None) -> None:
        self._people = people
        self._hashes = [
            pd.util.hash_array(
                pd.util.hash_pandas_object(
                    pd.DataFrame(numbers.matrix[:, span]), index=False
                ).to_numpy()
                + np.uint64(unit)
            )
            for unit, span in enumerate(numbers.spans)
        ]

    def score(self, units: Sequence[int]) -> float:
        codes = pd.factorize(sum(self._hashes[unit] for unit in units))[0]
        # The entropy tells apart views in which nobody is unique yet.
        return float(singled_out(codes, self._people).mean() + 0.05 * _entropy(codes))

    def importance(self, units: Sequence[int]) -> np.ndarray:
        """The entropy that each unit adds to the rest, and a little of its own.

        Among many columns, dropping any one hides nobody.
        """
        together = sum(self._hashes[unit] for unit in units)
        whole = _entropy(pd.factorize(together)[0])
        own = self._entropies[list(units)]
        if len(units) > _MAX_UNITS_LEFT_OUT:
            return 0.02 * own
        rest = [_entropy(pd.factorize(together - self._hashes[unit])[0]) for unit in units]
        return whole - np.array(rest) + 0.02 * own

    @cached_property
    def _entropies(self) -> np.ndarray:
        return np.array([_entropy(pd.factorize(hashes)[0]) for hashes in self._hashes])


@dataclass(frozen=True)
class SensitiveFirst:
    """A risk that counts a little extra for each sensitive unit, which then goes first."""

    risk: Surrogate
    units: frozenset[int]
    extra: float

    def score(self, units: Sequence[int]) -> float:
        return self.risk.score(units) + self.extra * len(self.units.intersection(units))

    def importance(self, units: Sequence[int]) -> np.ndarray:
        return self.risk.importance(units) + self.extra * np.isin(units, list(self.units))


def _entropy(codes: np.ndarray) -> float:
    """From 0, where all rows are alike, to 1, where all differ."""
    shares = np.bincount(codes) / len(codes)
    return float(-(shares @ np.log(shares)) / np.log(len(codes)))
