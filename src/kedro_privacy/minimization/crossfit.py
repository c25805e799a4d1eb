"""Choosing how many cuts to keep, by repeating the whole search without each block of rows.

Hundreds of cuts fit the rows that chose them far better than fresh ones, and one held-out block
is too noisy to correct that. So every block takes a turn as the unused one.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kedro_privacy.core.work import Work
from kedro_privacy.minimization import stand_ins
from kedro_privacy.minimization.cuts import CutSpace
from kedro_privacy.minimization.plan import Plan
from kedro_privacy.minimization.problem import Problem
from kedro_privacy.minimization.scoring import (
    Holdout,
    prefetch,
    prefetch_pairs,
    relative_loss,
    within,
)
from kedro_privacy.minimization.search import Search
from kedro_privacy.minimization.selection import TIME_SHARE
from kedro_privacy.tables.splits import Split, at_most, last_block
from kedro_privacy.tables.task import Task

_SAMPLE_ROWS = 20_000
_SEARCH_ROWS = 60_000
_RISK_PRICE = 0.12
_LEAST_ROWS = 5
_MOST_FOLDS = 3


@dataclass(frozen=True)
class Descent:
    """Nested plans from one search, the smallest first."""

    sizes: tuple[int, ...]
    plans: tuple[Plan, ...]
    cut_short: bool

    def at(self, size: int) -> Plan:
        return self.plans[max(bisect_right(self.sizes, size) - 1, 0)]


class CrossFit:
    def __init__(
        self,
        problem: Problem,
        holdouts: Sequence[Holdout],
        columns: Sequence[int],
        linear: bool,
        work: Work,
    ) -> None:
        """`holdouts` are those of the partition's `turns`."""
        self._full, self._holdouts, self._work = problem.full, holdouts, work
        turns, pool = problem.partition.turns, problem.partition.report.train
        share = min(work.workers / (len(turns) + 1), 1)
        seconds = work.max_time and work.max_time * share
        searches = [*(turn.train for turn in turns), pool]
        descents: list[Descent] = []
        for start in range(0, len(searches), work.workers):
            batch = searches[start : start + work.workers]
            jobs = [
                (*_without_other_rows(problem, rows, turns), columns, linear, seconds)
                for rows in batch
            ]
            if len(jobs) == 1 < work.workers:
                # A search that is left over runs here, while the workers start on the next step.
                search = partial(_descend, *jobs[0], threads=2)
                scoring = partial(prefetch, holdouts, [self._full], work)
                descents.append(work.interleave([search, scoring])[0])
            else:
                descents += work.map(_descend, jobs)
            work.advance(len(descents) / len(searches))
        work.cut_short |= any(descent.cut_short for descent in descents)
        *self._rehearsals, self._final = descents

    def ladder(self, threshold: float) -> Iterator[Plan]:
        """Plans from the search on all rows, at sizes that held the threshold on unused rows."""
        sizes = self._final.sizes
        if not all(descent.plans for descent in (self._final, *self._rehearsals)):
            return

        def holds(size: int) -> bool:
            return within(self._loss([each.at(size) for each in self._rehearsals]), threshold)

        first, step = self._first(sizes, holds), 1
        while first < len(sizes):
            # These rows chose the plan, so this only catches a final search that went astray.
            plan = self._final.at(sizes[first])
            if within(self._loss([plan] * len(self._holdouts)), threshold):
                yield plan
            first, step = first + step, step + 1

    def _first(self, sizes: Sequence[int], holds: Callable[[int], bool]) -> int:
        low, high = 0, len(sizes)
        while low < high:
            # Sizes grow geometrically, and the answer is more often among the larger ones.
            middle = (low + 2 * high - 1) // 3 if high == len(sizes) else (low + high) // 2
            low, high = (low, middle) if holds(sizes[middle]) else (middle + 1, high)
            if self._work.past(TIME_SHARE):
                break
        return high

    def _loss(self, plans: Sequence[Plan]) -> float:
        pairs = list(zip(self._holdouts, plans, strict=True))
        prefetch_pairs([*pairs, *((each, self._full) for each in self._holdouts)], self._work)
        full = np.mean([each.scores(self._full)[0] for each in self._holdouts])
        return float(relative_loss(full, np.mean([each.scores(plan)[0] for each, plan in pairs])))


def _without_other_rows(
    problem: Problem, rows: np.ndarray, turns: Sequence[Split]
) -> tuple[Problem, list[Split]]:
    """The problem as a search may see it, and its folds: nothing outside `rows` is there."""
    rows = at_most(rows, _SEARCH_ROWS, problem.seed)
    part = problem.take(rows)
    folds = [Split(*(np.flatnonzero(np.isin(rows, side)) for side in turn)) for turn in turns]
    usable = [fold for fold in folds if min(map(len, fold)) >= _LEAST_ROWS]
    return part, usable[-_MOST_FOLDS:] or [
        last_block(part.task, np.arange(len(rows)), problem.seed)
    ]


def _descend(
    problem: Problem,
    folds: Sequence[Split],
    columns: Sequence[int],
    linear: bool,
    seconds: float | None,
    threads: int = 1,
) -> Descent:
    with Work(threads, seconds) as work:
        sample: Task = problem.task.take(
            at_most(np.arange(len(problem.task)), _SAMPLE_ROWS, problem.seed)
        )
        staying = {j for group in problem.groups for j in group} & set(columns)
        space = CutSpace(sample, columns, set(problem.keep), staying, problem.balance, problem.seed)
        if not space.size:
            return Descent((), (), cut_short=False)
        search = Search(space, *stand_ins.for_problem(problem, space, folds, linear), work)
        chain = search.descend(_RISK_PRICE)
    return Descent(tuple(map(len, chain)), tuple(map(space.plan, chain)), work.cut_short)
