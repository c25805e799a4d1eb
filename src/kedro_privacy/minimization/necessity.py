"""A row a feature: what the score loses without it, and how much it identifies."""

import math

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import normalized_mutual_info_score

from kedro_privacy.core.intervals import ALPHA
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.core.results import Interval
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.problem import Problem
from kedro_privacy.minimization.results import Feature, Finding
from kedro_privacy.minimization.scoring import prefetch, within
from kedro_privacy.minimization.space import ColumnSpace
from kedro_privacy.minimization.surrogate_setup import for_utility
from kedro_privacy.risk.identification import Identification
from kedro_privacy.risk.results import Risk
from kedro_privacy.risk.singling_out import singling_out
from kedro_privacy.tables.encoding import is_ordered, ranked
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import at_most

# How high the upper end of the joint loss may be, in thresholds. The search spends up to one
# threshold and the interval adds its half-width, so at 1 hardly anything could be shown removable.
# A higher value demands removals on weaker evidence.
REMOVABLE_WITHIN = 2.5
# Features that get a loss and a risk of their own. Each costs a fit and an attack.
MAX_FEATURES_ALONE = 150
# Features are reported as interchangeable only where one nearly determines the other.
_MIN_ASSOCIATION = 0.9
# Features measured between two progress updates: enough to keep the workers busy.
_BATCH = 8


def assess(
    problem: Problem, plan: CollectionPlan, threshold: float, runner: JobRunner
) -> tuple[Feature, ...]:
    names = problem.data.names
    if not problem.measurable:
        return tuple(Feature(name=name, kept=True, finding="undetermined") for name in names)
    dropped = [j for j in problem.full.columns if j not in plan.columns]
    examined = [*plan.columns, *dropped][:MAX_FEATURES_ALONE]
    losses: dict[int, Interval] = {}
    risks: dict[int, Risk] = {}
    for start in range(0, len(examined), _BATCH):
        batch = examined[start : start + _BATCH]
        pairs = {j: (plan.including({j}), plan.without({j})) for j in batch}
        prefetch([problem.reporting], [p for pair in pairs.values() for p in pair], runner)
        losses |= {j: problem.reporting.loss(*pair) for j, pair in pairs.items()}
        alone = runner.map(
            _risk_alone,
            (
                (problem.identification, problem.data, problem.partition.report.test, j)
                for j in batch
            ),
        )
        risks.update(zip(batch, alone, strict=True))
        runner.advance((start + _BATCH) / len(examined))
    removable = _removable(problem, dropped, threshold)
    joint = problem.reporting.loss(problem.full, plan)
    alike = _alike(problem, examined)

    def finding(j: int) -> Finding:
        if j in removable:
            return "removable"
        if j in plan.columns and j in losses and losses[j].low > 0:
            without = problem.reporting.loss(problem.full, plan.without({j}))
            if not within(without.estimate, threshold):
                return "needed"
        return "undetermined"

    def rows_to_tell(j: int) -> int | None:
        if j in dropped:
            return _rows(problem, joint, REMOVABLE_WITHIN * threshold - joint.estimate)
        return _rows(problem, losses[j], losses[j].estimate) if j in losses else None

    return tuple(
        Feature(
            name=names[j],
            kept=j in plan.columns,
            finding=(found := finding(j)),
            loss=losses.get(j),
            risk=risks.get(j),
            rows_to_tell=rows_to_tell(j) if found == "undetermined" else None,
            like=tuple(names[other] for other in alike.get(j, ())),
        )
        for j in problem.full.columns
    )


def _risk_alone(
    attack: Identification | None, data: LabeledData, rows: np.ndarray, column: int
) -> Risk:
    view = data.X.iloc[:, [column]]
    return attack.quickly(view) if attack else singling_out(data, view, rows)


def _removable(problem: Problem, dropped: list[int], threshold: float) -> set[int]:
    """The most dropped features that are shown to cost little together.

    Where all of them are too many, the less useful half and quarter are tried. The order comes
    from the rows of the search, and those further looks get wider intervals.
    """

    def shown(columns: list[int], alpha: float) -> bool:
        loss = problem.reporting.loss(problem.full, problem.full.without(set(columns)), alpha)
        return loss.high <= REMOVABLE_WITHIN * threshold

    if not dropped or shown(dropped, ALPHA):
        return set(dropped)
    space = ColumnSpace([(j,) for j in problem.full.columns], set())
    surrogate = for_utility(
        problem.data, space, problem.partition.search, False, True, problem.seed
    )
    worth = surrogate.importance(range(space.size))
    order = sorted(dropped, key=worth.__getitem__)
    for size in dict.fromkeys((len(order) // 2, len(order) // 4)):
        if size and shown(order[:size], ALPHA / 3):
            return set(order[:size])
    return set()


def _rows(problem: Problem, loss: Interval, room: float) -> int | None:
    """The rows at which the interval's half-width would shrink to `room`, to two figures."""
    half = (loss.high - loss.low) / 2
    if not 0 < room < half < math.inf:
        return None
    rows = len(problem.data) * (half / room) ** 2
    return int(float(f"{rows:.2g}")) if rows < 1e9 else None


def _alike(problem: Problem, columns: list[int]) -> dict[int, list[int]]:
    """For each column, those linked to it by a rank correlation, or shared information, of 0.9."""
    X = problem.data.X.iloc[at_most(problem.partition.report.train, 5_000, problem.seed), columns]
    ranks = pd.DataFrame({i: ranked(X.iloc[:, i]) for i in range(len(columns))})
    strength = ranks.corr().abs().fillna(0).to_numpy(copy=True)
    levels = ranks.nunique()
    for i in (i for i in range(len(columns)) if not is_ordered(X.iloc[:, i])):
        strength[i], strength[:, i] = 0, 0
        # With nearly as many levels as rows, any two columns seem to determine each other.
        for j in levels.index[levels.between(2, len(X) / 10) & (1 < levels[i] <= len(X) / 10)]:
            codes = (pd.factorize(ranks[k])[0] for k in (i, j))
            strength[i, j] = strength[j, i] = normalized_mutual_info_score(*codes)
    group = connected_components(strength >= _MIN_ASSOCIATION, directed=False)[1]
    return {
        column: [columns[j] for j in np.flatnonzero(group == group[i]) if j != i]
        for i, column in enumerate(columns)
    }
