"""Choosing how many cuts to keep, by repeating the whole search without each block of rows.

Hundreds of cuts fit the rows that chose them far better than fresh ones, and one held-out block
is too noisy to correct that. So each block is held out once, as in nested cross-validation.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.minimization import surrogate_setup
from kedro_privacy.minimization.candidate_validation import TIME_SHARE
from kedro_privacy.minimization.cuts import CutSpace
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.problem import Problem
from kedro_privacy.minimization.scoring import (
    Holdout,
    prefetch,
    prefetch_pairs,
    relative_loss,
    within,
)
from kedro_privacy.minimization.search import Search
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import Split, at_most, last_block

# Rows from which cuts are proposed. More place the cuts more exactly, and take longer.
_SAMPLE_ROWS = 20_000
# Rows that one search may see. It bounds what is copied to each worker.
_SEARCH_ROWS = 60_000
# The utility that a unit of risk is worth when cuts are removed: a rule of thumb. A higher price
# removes risky cuts sooner, even useful ones. The search over columns descends at two higher prices
# and compares the chains. This search runs once for each fold and makes one chain, so its price
# leans towards keeping the score.
_CUT_RISK_PRICE = 0.12
# A fold with fewer rows on either side scores nothing but noise.
_MIN_ROWS = 5
# Folds on which the surrogates are scored. Each one steadies the score, and costs another fit.
_MAX_FOLDS = 3


@dataclass(frozen=True)
class Descent:
    """Nested plans from one search, the smallest first."""

    sizes: tuple[int, ...]
    plans: tuple[CollectionPlan, ...]
    cut_short: bool

    def at(self, size: int) -> CollectionPlan:
        return self.plans[max(bisect_right(self.sizes, size) - 1, 0)]


class CrossFit:
    """Nested cross-validation of the search for cuts.

    The search runs once without each outer fold, and once on all of them. The fold searches show
    how many cuts hold the threshold on unseen rows. The last search says which cuts those are.
    """

    def __init__(
        self,
        problem: Problem,
        holdouts: Sequence[Holdout],
        columns: Sequence[int],
        linear: bool,
        runner: JobRunner,
    ) -> None:
        """`holdouts` are those of the partition's `outer_folds`."""
        self._full, self._holdouts, self._runner = problem.full, holdouts, runner
        outer_folds, pool = problem.partition.outer_folds, problem.partition.report.train
        share = min(runner.workers / (len(outer_folds) + 1), 1)
        seconds = runner.max_time and runner.max_time * share
        searches = [*(fold.train for fold in outer_folds), pool]
        descents: list[Descent] = []
        for start in range(0, len(searches), runner.workers):
            batch = searches[start : start + runner.workers]
            jobs = [
                (*_without_other_rows(problem, rows, outer_folds), columns, linear, seconds)
                for rows in batch
            ]
            if len(jobs) == 1 < runner.workers:
                # A search that is left over runs here, while the workers start on the next step.
                search = partial(_descend, *jobs[0], threads=2)
                scoring = partial(prefetch, holdouts, [self._full], runner)
                descents.append(runner.interleave([search, scoring])[0])
            else:
                descents += runner.map(_descend, jobs)
            runner.advance(len(descents) / len(searches))
        runner.cut_short |= any(descent.cut_short for descent in descents)
        *self._fold_searches, self._final = descents

    def fallbacks(self, threshold: float) -> Iterator[CollectionPlan]:
        """Plans from the search on all rows, at sizes that held the threshold on unused rows."""
        sizes = self._final.sizes
        if not all(descent.plans for descent in (self._final, *self._fold_searches)):
            return

        def holds(size: int) -> bool:
            return within(self._loss([each.at(size) for each in self._fold_searches]), threshold)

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
            if self._runner.time_exceeded(TIME_SHARE):
                break
        return high

    def _loss(self, plans: Sequence[CollectionPlan]) -> float:
        pairs = list(zip(self._holdouts, plans, strict=True))
        prefetch_pairs([*pairs, *((each, self._full) for each in self._holdouts)], self._runner)
        full = np.mean([each.scores(self._full)[0] for each in self._holdouts])
        return float(relative_loss(full, np.mean([each.scores(plan)[0] for each, plan in pairs])))


def _without_other_rows(
    problem: Problem, rows: np.ndarray, outer_folds: Sequence[Split]
) -> tuple[Problem, list[Split]]:
    """The problem as a search may see it, and its folds: nothing outside `rows` is there."""
    rows = at_most(rows, _SEARCH_ROWS, problem.seed)
    part = problem.take(rows)
    folds = [Split(*(np.flatnonzero(np.isin(rows, side)) for side in fold)) for fold in outer_folds]
    usable = [fold for fold in folds if min(map(len, fold)) >= _MIN_ROWS]
    return part, usable[-_MAX_FOLDS:] or [last_block(part.data, np.arange(len(rows)), problem.seed)]


def _descend(
    problem: Problem,
    folds: Sequence[Split],
    columns: Sequence[int],
    linear: bool,
    seconds: float | None,
    threads: int = 1,
) -> Descent:
    with JobRunner(threads, seconds) as runner:
        sample: LabeledData = problem.data.take(
            at_most(np.arange(len(problem.data)), _SAMPLE_ROWS, problem.seed)
        )
        staying = {j for group in problem.groups for j in group} & set(columns)
        space = CutSpace(sample, columns, set(problem.keep), staying, problem.balance, problem.seed)
        if not space.size:
            return Descent((), (), cut_short=False)
        search = Search(space, *surrogate_setup.for_problem(problem, space, folds, linear), runner)
        chain = search.descend(_CUT_RISK_PRICE)
    return Descent(tuple(map(len, chain)), tuple(map(space.plan, chain)), runner.cut_short)
