"""The random forest. Across columns, only its owner knows which way a split sends a row."""

from typing import Any

import numpy as np
from pydantic import Field

from kedro_privacy.core.results import Frozen
from kedro_privacy.federated.data.blurring import secret_of
from kedro_privacy.federated.data.party_data import PartyData, Teams
from kedro_privacy.federated.job import MAX_CLASSES, MAX_ROWS, Settings
from kedro_privacy.federated.models.trees import (
    ForestPlan,
    HorizontalSource,
    Splits,
    forest_probabilities,
    grow,
    level_of,
)
from kedro_privacy.federated.mpc.histograms import BINS, BinLayout, SecureHistograms
from kedro_privacy.federated.mpc.shares import SecretShared, beaver_product, share, without_centre
from kedro_privacy.federated.mpc.team import Team, routine, to_fixed_point

_MAX_BATCH_NUMBERS = 1 << 23
"""The most secret numbers in one array, where a single tree allows.

That is 16 or 32 MiB across columns. A rule of thumb: larger batches need fewer rounds of messages,
and more memory.
"""
_VOTE_SCALE = 31_000
"""The integer that stands for a probability of 1.

It is large for precision's sake, yet with 1% of blur from each of three partners it still fits 16
signed bits.
"""
_SCORE_SHIFT = np.uint64(48)
"""Moves 16-bit parts to the top of 64 bits, where their sum wraps as it does in 16."""


class _GrowingPlan(Frozen):
    grid: BinLayout
    growth: ForestPlan


class _RoutingPlan(Frozen):
    rows: int = Field(ge=1, le=MAX_ROWS)
    trees: int = Field(ge=1, le=500)
    depth: int = Field(ge=1, le=10)
    classes: int = Field(ge=2, le=MAX_CLASSES)


def fit(teams: Teams, data: PartyData, settings: Settings) -> dict[str, np.ndarray]:
    team = teams.columns
    forest_plan = ForestPlan(
        trees=settings.n_estimators,
        depth=settings.max_depth,
        classes=data.classes,
        least_leaf=settings.min_leaf,
        ordered=tuple(data.ordered(team).tolist()),
        seed=settings.seed,
    )
    if not team.alone:
        forest = _grow_shared(team, _GrowingPlan(grid=data.grid(team), growth=forest_plan), data)
    else:
        assert data.y is not None
        batches = []
        per_tree = 2**forest_plan.depth * len(forest_plan.ordered) * BINS
        for trees in _batches(forest_plan.trees, _MAX_BATCH_NUMBERS // per_tree):
            weights = bootstrap(data.binned, trees, len(data), forest_plan.seed)
            source = HorizontalSource(teams.rows, data.binned, data.y, data.classes, weights)
            batches.append(grow(source, forest_plan, trees))
        forest = _joined(batches)
    return forest | ({"curve": forest["curve"].mean(axis=0)} if "curve" in forest else {})


def scores(team: Team, forest: dict[str, np.ndarray], data: PartyData) -> np.ndarray:
    """This member's part of the class scores, in the ring of 2**64."""
    if team.alone:
        return to_fixed_point(forest_probabilities(forest, data.binned))
    trees, nodes = forest["columns"].shape
    plan = _RoutingPlan(rows=len(data), trees=trees, depth=nodes.bit_length(), classes=data.classes)
    votes = _route_shared(team, plan, forest, data)
    if data.blur is not None:
        votes += np.rint(data.blur * _VOTE_SCALE).astype(np.int16).view(np.uint16)
    return votes.astype(np.uint64) << _SCORE_SHIFT


def probabilities(_: dict[str, np.ndarray], found: np.ndarray) -> np.ndarray:
    found = found.clip(0)
    return found / found.sum(axis=1, keepdims=True)


def bootstrap(binned: np.ndarray, trees: range, draws: int, seed: int) -> np.ndarray:
    """How often each tree draws each row. Only who has the table can repeat it.

    A label holder who knew the weights could solve enough histograms for a partner's bins.
    """
    secret, rows = int(secret_of(binned, seed), 16), binned.shape[1]
    drawn = (np.random.default_rng([secret, t]).integers(rows or 1, size=draws) for t in trees)
    return np.array([np.bincount(each, minlength=rows) for each in drawn])


@routine
def _grow_shared(
    team: Team, plan: _GrowingPlan, data: PartyData | None = None
) -> dict[str, np.ndarray]:
    grid, forest_plan = plan.grid, plan.growth
    binned = None if data is None else data.binned
    histograms, batches = SecureHistograms(team, grid, binned), []
    classes = np.zeros((forest_plan.classes, grid.rows), grid.ring)
    if data is not None and team.leads:
        classes[data.y, np.arange(grid.rows)] = 1
    labels = share(team, classes)
    per_tree = grid.rows * forest_plan.classes * 2 ** (forest_plan.depth - 1)
    for trees in _batches(forest_plan.trees, _MAX_BATCH_NUMBERS // per_tree):
        drawn = np.zeros((len(trees), 1, 1, grid.rows), grid.ring)
        if binned is not None and not team.leads:
            draws = grid.rows // (len(team.members) - 1)
            drawn[:, 0, 0] = bootstrap(binned, trees, draws, forest_plan.seed)
        weights = share(team, beaver_product(team, share(team, drawn), labels))
        batches.append(
            grow(_VerticalSource(team, grid, histograms, binned, weights), forest_plan, trees)
        )
        team.report_progress(trees.stop / forest_plan.trees)
    return _joined(batches)


class _VerticalSource:
    """Each row's weight by tree, node and class stays secret. The leader sees its sums by bin."""

    def __init__(
        self,
        team: Team,
        grid: BinLayout,
        bins: SecureHistograms,
        binned: np.ndarray | None,
        weights: SecretShared,
    ) -> None:
        self._team, self._grid, self._bins = team, grid, bins
        self._binned, self._weights = binned, weights

    def counts(self, columns: np.ndarray) -> np.ndarray | None:
        trees, nodes, classes, rows = self._weights.terms[0].shape
        lines = self._weights.map(lambda term: term.reshape(-1, rows))
        found = self._bins.reveal(lines, columns.reshape(trees * nodes, -1).repeat(classes, axis=0))
        if found is None:
            return None
        return found.reshape(trees, nodes, classes, *found.shape[1:]).swapaxes(2, 3)

    def distribute_splits(self, chosen: Splits | None, shape: tuple[int, ...]) -> Splits:
        """Each member gets the splits on its own columns, numbered among those."""
        team, owners = self._team, self._grid.owners
        if team.is_centre:
            return Splits(np.full(shape, -1), np.zeros(shape, int))
        if chosen is None:
            return Splits(
                *team.link.receive_array(team.members[0], "splits", np.int64, (2, *shape))
            )
        owner, told = np.where(chosen.columns < 0, 0, owners[chosen.columns]), []
        for at in range(len(team.members)):
            columns = np.where(owner == at, chosen.columns - (owners < at).sum(), -1)
            told.append(Splits(columns, np.where(owner == at, chosen.lefts, 0)))
        for member, splits in zip(team.members[1:], told[1:], strict=True):
            team.link.send(member, "splits", np.array(splits, np.int64))
        return told[0]

    def descend(self, splits: Splits) -> None:
        lefts = _shared_lefts(self._team, splits, self._binned, self._grid.rows, self._grid.ring)
        self._weights = _children(self._team, self._weights, lefts[:, :, None])


@routine
def _route_shared(
    team: Team, plan: _RoutingPlan, forest: Any = None, data: PartyData | None = None
) -> np.ndarray:
    blank = np.zeros((plan.trees, 2**plan.depth - 1), int)
    splits = Splits(forest["columns"], forest["lefts"]) if forest else Splits(blank, blank)
    votes = np.zeros((plan.trees, 2**plan.depth, plan.classes), np.uint16)
    if team.leads:
        votes[:] = np.rint(forest["leaves"] * (_VOTE_SCALE // plan.trees))
    leaves, parts = share(team, votes), []
    for rows in _batches(plan.rows, _MAX_BATCH_NUMBERS // (plan.trees * 2**plan.depth)):
        binned = None if data is None else data.binned[:, rows.start : rows.stop]
        lefts = _shared_lefts(team, splits, binned, len(rows), np.uint16)
        # The root holds every row.
        inside = lefts[:, :1].map(lambda left: np.hstack([left, -left]))
        if not team.is_centre:
            inside.terms[0][:, 1] += 1
        for level in range(1, plan.depth):
            inside = _children(team, inside, lefts[:, level_of(level)])
        parts.append(
            beaver_product(team, inside, leaves, lambda m, v: np.einsum("tlr,tlc->cr", m, v).T)
        )
        team.report_progress(rows.stop / plan.rows)
    return without_centre(team, np.vstack(parts))


def _shared_lefts(
    team: Team, splits: Splits, binned: np.ndarray | None, rows: int, ring: type
) -> SecretShared:
    """Every member gives a part for every node, so that nobody learns whose split it is."""
    if binned is None:
        return share(team, np.zeros((*splits.columns.shape, rows), ring))
    return share(team, splits.go_left(binned, ring))


def _children(team: Team, parents: SecretShared, lefts: SecretShared) -> SecretShared:
    def paired(left: np.ndarray, parent: np.ndarray) -> np.ndarray:
        both = np.empty((len(parent), 2 * parent.shape[1], *parent.shape[2:]), parent.dtype)
        both[:, ::2] = left
        np.subtract(parent, left, out=both[:, 1::2])
        return both

    return share(team, beaver_product(team, parents, lefts)).map(paired, parents)


def _batches(count: int, size: int) -> list[range]:
    return [range(count)[start : start + max(size, 1)] for start in range(0, count, max(size, 1))]


def _joined(batches: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}
