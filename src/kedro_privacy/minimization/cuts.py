"""The space in which a unit is one cut of one column, so columns and ranges are chosen together."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.results import MAX_LEVELS
from kedro_privacy.minimization.scales import Scale, scale_of
from kedro_privacy.minimization.space import Candidate, Effort, Numbers
from kedro_privacy.tables.encoding import ranked, standardised
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.wide import WIDE, stacked

# Each cut is a column for the surrogates, so more cuts give finer ranges and a slower search.
MAX_CUTS = 300
# Small tables get fewer cuts, which would otherwise fit their noise.
_ROWS_PER_CUT = 8
# Quantile bins of a column. The forest's splits in one bin count as one cut, so more bins give
# finer cuts, each with less evidence.
_CELLS = 48
# The forest only proposes cuts. Many trees on few rows each give varied cuts at a bounded cost.
_TREES = 60
_TREE_ROWS = 2_500


class Unit(NamedTuple):
    column: int
    cut: float | None
    """None stands for the exact value."""


class CutSpace:
    """A `Space` whose units are the cuts at which a forest gains most in predicting the label."""

    def __init__(
        self,
        sample: LabeledData,
        columns: Sequence[int],
        exact: set[int],
        staying: set[int],
        balance: bool,
        seed: int,
    ) -> None:
        """`exact` columns are kept as they are, and `staying` ones in some form."""
        self._scales = {j: scale_of(sample, j) for j in columns}
        gains = _gains(sample, self._scales, balance, seed)
        max_cuts = min(MAX_CUTS, max(len(sample) // _ROWS_PER_CUT, MAX_LEVELS))
        units = _proposed(gains, self._scales, exact, max_cuts)
        worth = {j: sum(gain for gain, _ in gains[j].values()) for j in columns}
        ranking = sorted((j for j in columns if worth[j] > 0), key=lambda j: -worth[j])
        uncut = [j for j in ranking if self._scales[j].fixed][:MAX_CUTS]
        first = {unit.column: unit for unit in reversed(units)}
        required = [Unit(j, None) for j in sorted(exact)]
        required += [first.get(j) or self._halved(j) for j in sorted(staying - exact)]
        self.units = list(dict.fromkeys([*required, *units, *(Unit(j, None) for j in uncut)]))
        self.size = len(self.units)
        self.effort = Effort(shrink=0.9 if self.size > MAX_CUTS / 2 else 0.8, exact_units=4)
        self.required = frozenset(range(len(required)))
        self._coarsening = cache(lambda j, cuts: self._scales[j].coarsening(cuts))

    def _halved(self, column: int) -> Unit:
        """For a column that must stay although it does not help to predict the label."""
        scale = self._scales[column]
        if scale.fixed:
            return Unit(column, None)
        cut = scale.cut_near(float(np.median(scale.sorted)))
        return Unit(column, cut if scale.leaves_enough([cut]) else None)

    def numbers(self, X: pd.DataFrame, linear: bool) -> Numbers:
        positions = cache(lambda j: self._scales[j].positions(X.iloc[:, j]))
        encode = standardised if linear else ranked
        parts = []
        for column, cut in self.units:
            if cut is None:
                parts.append(encode(X.iloc[:, column]).reshape(len(X), -1))
            else:
                side = np.where(np.isnan(positions(column)), -1, positions(column) >= cut)
                parts.append(side.astype(np.float32)[:, None])
        return Numbers.join(parts)

    def columns_of(self, unit: int) -> tuple[int, ...]:
        return (self.units[unit].column,)

    def width(self, candidate: Candidate) -> int:
        return len({self.units[unit].column for unit in candidate})

    def plan(self, candidate: Candidate) -> CollectionPlan:
        cuts: dict[int, list[float | None]] = {}
        for column, cut in (self.units[unit] for unit in candidate):
            cuts.setdefault(column, []).append(cut)
        coarse = tuple(
            (j, self._coarsening(j, tuple(sorted(each))))  # type: ignore[type-var]
            for j, each in sorted(cuts.items())
            if None not in each and self._scales[j].merges_values(len(each))
        )
        return CollectionPlan(tuple(sorted(cuts)), coarse)


def _gains(
    sample: LabeledData, scales: dict[int, Scale], balance: bool, seed: int
) -> dict[int, dict[int, tuple[float, float]]]:
    """For each column and stretch of its values: how much a forest gains there, and where."""
    columns = sorted(scales, key=sample.names.__getitem__)
    ordered = {j: scales[j].sorted for j in columns}
    centre = np.array([np.median(ordered[j]) if len(ordered[j]) else 0.0 for j in columns])

    def centred(j: int, middle: float) -> np.ndarray:
        """Trees work in float32, which large values with small differences would not survive."""
        at = scales[j].positions(sample.X.iloc[:, j])
        at = np.where(np.isnan(at), ordered[j][0] if len(ordered[j]) else 0.0, at)
        return np.clip(at - middle, -1e30, 1e30).astype(np.float32)[:, None]

    X = stacked(map(centred, columns, centre), len(columns) > WIDE, shift=False)
    labels = sample.labels()
    options = {"max_samples": min(_TREE_ROWS, len(sample)), "random_state": seed}
    if sample.classify:
        leaves = min(48 + 3 * int(labels.max()), 256)
        weights = "balanced" if balance else None
        forest = RandomForestClassifier(
            _TREES,
            criterion="entropy",
            max_leaf_nodes=leaves,
            max_features=max(len(columns) // 5, min(len(columns), 8)),
            class_weight=weights,
            **options,
        )
    else:
        forest = RandomForestRegressor(
            _TREES,
            max_leaf_nodes=128,
            max_features=max(len(columns) // 2, min(len(columns), 8)),
            **options,
        )
    splits = []
    for tree in (each.tree_ for each in forest.fit(X, labels).estimators_):
        mass, inner = tree.weighted_n_node_samples * tree.impurity, tree.children_left >= 0
        gain = mass - mass[tree.children_left] - mass[tree.children_right]
        splits.append(np.column_stack([tree.feature, tree.threshold, gain])[inner])
    found = pd.DataFrame(np.vstack(splits), columns=["feature", "at", "gain"])
    gains: dict[int, dict[int, tuple[float, float]]] = {j: {} for j in columns}
    for feature, own in found.sort_values("at").groupby("feature"):
        j = columns[int(feature)]
        at = own["at"] + centre[int(feature)]
        cells = np.searchsorted(ordered[j], at) * _CELLS // max(len(ordered[j]), 1)
        for cell, near in own.assign(at=at).groupby(cells):
            total = near["gain"].cumsum().to_numpy()
            middle = near["at"].iloc[min(np.searchsorted(total, total[-1] / 2), len(total) - 1)]
            gains[j][int(cell)] = (float(total[-1]), float(middle))
    return gains


def _proposed(
    gains: dict[int, dict[int, tuple[float, float]]],
    scales: dict[int, Scale],
    exact: set[int],
    max_cuts: int,
) -> list[Unit]:
    """The cuts that gain most, the best first. A cut takes most of its neighbours' credit."""
    left = {
        (j, cell): gain
        for j, cells in gains.items()
        if j not in exact and not scales[j].fixed
        for cell, (gain, _) in cells.items()
    }
    taken: dict[int, list[float]] = {j: [] for j in gains}
    units: list[Unit] = []
    while left and len(units) < max_cuts:
        j, cell = max(left, key=left.__getitem__)
        del left[j, cell]
        cut = scales[j].cut_near(gains[j][cell][1])
        if len(taken[j]) + 1 < MAX_LEVELS and scales[j].leaves_enough([*taken[j], cut]):
            taken[j].append(cut)
            units.append(Unit(j, cut))
            for near in {(j, cell - 1), (j, cell + 1)} & left.keys():
                left[near] *= 0.3
    return units
