"""One grower for pooled, horizontal and vertical rows. Only the source of its counts differs.

Trees are complete, and their nodes are numbered level by level, so that their shape says nothing.
A node that does not split sends every row left.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from pydantic import Field

from kedro_privacy.core.results import Frozen
from kedro_privacy.federated.job import MAX_CLASSES
from kedro_privacy.federated.mpc.histograms import BINS
from kedro_privacy.federated.mpc.team import Team, secure_sum

_EVERY_BIN = 2**BINS - 1
"""The `lefts` of a node that does not split."""


class ForestPlan(Frozen):
    """What every role knows of a forest before it grows. The centre is sent these fields."""

    trees: int = Field(ge=1, le=500)
    depth: int = Field(ge=1, le=10)
    classes: int = Field(ge=2, le=MAX_CLASSES)
    least_leaf: int
    ordered: tuple[bool, ...]
    """For each column, whether its bins have an order."""
    seed: int = Field(ge=0)

    def candidates(self, tree: int) -> np.ndarray:
        """For each node, the columns that it may split on."""
        draws = np.random.default_rng([self.seed, tree]).random((2**self.depth, len(self.ordered)))
        return draws.argsort()[:-1, : math.isqrt(len(self.ordered))]


class Splits(NamedTuple):
    """By tree and node."""

    columns: np.ndarray
    """-1 for none."""
    lefts: np.ndarray
    """A bit for each bin that goes left."""

    def go_left(self, binned: np.ndarray, ring: type) -> np.ndarray:
        """By tree, node and row: 1 or 0."""
        found = np.zeros((*self.columns.shape, binned.shape[1]), ring)
        found[self.lefts == _EVERY_BIN] = 1
        own = self.columns >= 0
        found[own] = self.lefts[own].astype(np.uint16)[:, None] >> binned[self.columns[own]] & 1
        return found


class HistogramSource(Protocol):
    """Where `grow` gets each level's counts. It keeps track of which rows are in which node."""

    def counts(self, columns: np.ndarray) -> np.ndarray | None:
        """By tree, node, column, class and bin. None at a role that is not to see them."""

    def distribute_splits(self, chosen: Splits | None, shape: tuple[int, ...]) -> Splits:
        """What this role is to know of the level's splits."""

    def descend(self, splits: Splits) -> None: ...


def grow(source: HistogramSource, plan: ForestPlan, trees: range) -> dict[str, np.ndarray]:
    """The splits; and where the counts are seen, the leaves' classes and each level's impurity."""
    candidates = np.array([plan.candidates(tree) for tree in trees])
    levels, impurities, leaves = [], [], None
    for level in range(plan.depth):
        columns, chosen = candidates[:, level_of(level)], None
        if (counts := source.counts(columns)) is not None:
            chosen, leaves = _best(counts, columns, plan)
            impurities.append(1 - _purity(leaves).sum(axis=1) / leaves.sum(axis=(1, 2)).clip(1))
        levels.append(source.distribute_splits(chosen, columns.shape[:2]))
        if level + 1 < plan.depth:
            source.descend(levels[-1])
    found = dict(zip(Splits._fields, map(np.hstack, zip(*levels, strict=True)), strict=True))
    if leaves is None:
        return found
    shares = leaves / leaves.sum(axis=2, keepdims=True).clip(1)
    return found | {"leaves": shares, "curve": np.transpose(impurities)}


def level_of(level: int) -> slice:
    return slice(2**level - 1, 2 ** (level + 1) - 1)


def forest_probabilities(forest: dict[str, np.ndarray], binned: np.ndarray) -> np.ndarray:
    """The class probabilities of a forest whose splits are all here."""
    found = np.zeros((binned.shape[1], forest["leaves"].shape[2]))
    rows = np.arange(binned.shape[1])
    for columns, lefts, leaves in zip(*map(forest.get, (*Splits._fields, "leaves")), strict=True):
        node = np.zeros(len(rows), int)
        for _ in range(len(columns).bit_length()):
            node = 2 * node + 2 - (lefts[node] >> binned[columns[node], rows] & 1)
        found += leaves[node - len(columns)]
    return found / len(forest["leaves"])


@dataclass
class HorizontalSource:
    """Counts from a team whose members each hold all the columns of their own rows."""

    team: Team
    binned: np.ndarray
    y: np.ndarray
    classes: int
    weights: np.ndarray
    """By tree and row."""

    def __post_init__(self) -> None:
        self._nodes = np.zeros(self.weights.shape, int)

    def counts(self, columns: np.ndarray) -> np.ndarray:
        trees, nodes, slots = columns.shape
        found, rows = np.zeros((trees, slots, nodes * self.classes * BINS)), np.arange(len(self.y))
        for tree, node in enumerate(self._nodes):
            cells = (node * self.classes + self.y) * BINS
            for slot, column in enumerate(columns[tree].T):
                bins = self.binned[column[node], rows]
                found[tree, slot] = np.bincount(cells + bins, self.weights[tree], found.shape[2])
        return secure_sum(self.team, found).reshape(trees, slots, nodes, -1, BINS).swapaxes(1, 2)

    def distribute_splits(self, chosen: Splits | None, shape: tuple[int, ...]) -> Splits:
        assert chosen is not None
        return chosen

    def descend(self, splits: Splits) -> None:
        rows = np.arange(len(self.y))
        for node, columns, lefts in zip(self._nodes, *splits, strict=True):
            node += node + 1 - (lefts[node] >> self.binned[columns[node], rows] & 1)


def _best(counts: np.ndarray, columns: np.ndarray, plan: ForestPlan) -> tuple[Splits, np.ndarray]:
    """Each node's split of least Gini impurity, and its two children's counts by class."""
    shape, slots = columns.shape[:2], columns.shape[2]
    counts, columns = counts.reshape(-1, *counts.shape[2:]), columns.reshape(-1, slots)
    nodes, whole = np.arange(len(counts)), counts[:, 0].sum(axis=2)
    orders = _orders(counts, whole, np.array(plan.ordered)[columns])
    by_bin = np.moveaxis(counts, 2, 3)[:, :, None]
    left = np.take_along_axis(by_bin, orders[..., None], 3).cumsum(axis=3)
    left = left.reshape(len(nodes), -1, plan.classes)
    right = whole[:, None] - left
    allowed = np.minimum(left.sum(axis=2), right.sum(axis=2)) >= plan.least_leaf
    purity = np.where(allowed, _purity(left) + _purity(right), 0)
    best = purity.argmax(axis=1)
    splits = purity[nodes, best] > _purity(whole) + 1e-9
    slot, order, last = np.unravel_index(best, orders.shape[1:])
    lefts = (1 << orders[nodes, slot, order]).cumsum(axis=1)[nodes, last]
    chosen = np.where(splits, columns[nodes, slot], -1), np.where(splits, lefts, _EVERY_BIN)
    first = np.where(splits[:, None], left[nodes, best], whole)
    children = np.stack([first, whole - first], axis=1).reshape(shape[0], -1, plan.classes)
    return Splits(*(each.reshape(shape) for each in chosen)), children


def _orders(counts: np.ndarray, whole: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Two orders of each column's bins.

    Ranges keep theirs, with missing first or last. Categories go by their share of the node's
    commonest class, or of its second.
    """
    leading = np.argsort(-whole, kind="stable")[:, None, :2, None]
    sizes = counts.sum(axis=2, keepdims=True)
    shares = np.where(sizes > 0, np.take_along_axis(counts, leading, 2) / sizes.clip(1), 2)
    ranges = np.array([np.arange(BINS), np.roll(np.arange(BINS), -1)])
    return np.where(ordered[..., None, None], ranges, shares.argsort(kind="stable"))


def _purity(counts: np.ndarray) -> np.ndarray:
    return (counts**2).sum(axis=-1) / counts.sum(axis=-1).clip(1)
