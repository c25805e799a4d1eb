"""One minimisation from end to end: search, confirm on unused rows, then measure on others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kedro_privacy.core.errors import DataError
from kedro_privacy.core.work import Work
from kedro_privacy.minimization import stand_ins
from kedro_privacy.minimization.plan import Plan
from kedro_privacy.minimization.results import Minimization, View
from kedro_privacy.minimization.scoring import (
    TRIVIAL,
    Holdout,
    Metric,
    prefetch,
    relative_loss,
    within,
)
from kedro_privacy.minimization.search import Search
from kedro_privacy.minimization.selection import Selection
from kedro_privacy.minimization.space import ColumnSpace
from kedro_privacy.risk.identification import Identification
from kedro_privacy.risk.results import Risk, RiskName
from kedro_privacy.risk.singling_out import singling_out
from kedro_privacy.tables.refitting import Refitted, guarded, parts
from kedro_privacy.tables.splits import Partition, Split, has_repeats, partition
from kedro_privacy.tables.task import Task

LEAST_ROWS = 50
TOO_FEW_ROWS = (
    f"With under {LEAST_ROWS} rows nothing can be measured, so every feature was kept. "
    "Fit on more rows."
)
WEAK_MODEL = (
    "The full model hardly beats one that always gives the same answer, so nearly any features "
    "would hold the threshold. Improve the model, or check y and the scoring, before relying on "
    "this result."
)
_CONFIRM_TIME_SHARE = 0.7


@dataclass(frozen=True)
class Problem:
    estimator: Any
    task: Task
    metric: Metric
    seed: int
    keep: frozenset[int] = frozenset()
    groups: tuple[tuple[int, ...], ...] = ()
    adversary: Any = None
    cv: Any = None
    start: Plan | None = None
    """The view to improve on, if not the whole table."""

    @property
    def measurable(self) -> bool:
        return len(self.task) >= LEAST_ROWS

    @property
    def full(self) -> Plan:
        return self.start or Plan.everything(self.task.X)

    @cached_property
    def partition(self) -> Partition:
        return partition(self.task, self.cv, self.seed)

    @cached_property
    def reporting(self) -> Holdout:
        return self._holdout(self.partition.report, intervals=True)

    @cached_property
    def identification(self) -> Identification | None:
        if not has_repeats(self.task.people):
            return None
        report = self.partition.report
        return Identification.prepare(self.task, report, self.estimator, self.adversary, self.seed)

    @property
    def objective(self) -> RiskName:
        return "identification" if self.measurable and self.identification else "singling_out"

    def choose(
        self, threshold: float, work: Work, accept: Callable[[Plan], bool] | None = None
    ) -> Plan:
        """The first rung of the ladder that holds the threshold on rows that the search never saw.

        `accept` is a further test, on other rows again.
        """
        if not self.measurable or len(self.full.columns) == 1:
            return self.full
        with work.stage("Searching", 0.0, 0.9):
            selection = self._search(threshold, work)
        confirm = self._holdout(self.partition.confirm)
        with work.stage("Confirming on unused rows", 0.9, 1.0):
            for tried, plan in enumerate(selection.ladder()):
                if plan == self.full or (tried > 1 and work.past(_CONFIRM_TIME_SHARE)):
                    break
                prefetch([confirm], [self.full, plan], work)
                loss = relative_loss(confirm.scores(self.full)[0], confirm.scores(plan)[0])
                if within(loss, threshold) and (accept is None or accept(plan)):
                    return plan
        return self.full

    def measure(self, plan: Plan, threshold: float, work: Work) -> Minimization:
        """The figures before and after, from rows that no choice has touched."""
        names = self.task.names
        result = Minimization(
            kept=tuple(names[j] for j in plan.columns),
            dropped=tuple(name for j, name in enumerate(names) if j not in plan.columns),
            threshold=threshold,
            scoring=self.metric.name,
            objective=self.objective,
            split=self.partition.method if self.measurable else "none",
            cut_short=work.cut_short,
        )
        if not self.measurable:
            return result.model_copy(update={"notes": (TOO_FEW_ROWS,)})
        prefetch([self.reporting], [self.full, plan], work)
        work.advance(0.2)
        before = self._view(self.full, work)
        work.advance(0.7)
        measured = result.model_copy(
            update={
                "before": before,
                "after": before if plan == self.full else self._view(plan, work),
                "loss": self.reporting.loss(self.full, plan),
                "trivial_score": self.reporting.score(TRIVIAL) if self._scores_trivial() else None,
                "report_rows": len(self.reporting.test),
            }
        )
        return measured.model_copy(update={"notes": self._notes(measured)})

    def risk_alone(self, column: int) -> Risk:
        """What the objective's attack reaches with one column."""
        view = self.task.X.iloc[:, [column]]
        if self.identification:
            return self.identification.quickly(view)
        return singling_out(self.task, view, self.partition.report.test)

    def usefulness(self) -> np.ndarray:
        """Each column's rough worth to the task, from the rows of the search."""
        space = ColumnSpace([(j,) for j in range(self.task.X.shape[1])], set())
        folds = self.partition.search
        learner = stand_ins.for_utility(self.task, space, folds, False, True, self.seed)
        return learner.importance(range(space.size))

    def _holdout(self, split: Split, intervals: bool = False) -> Holdout:
        return Holdout.of(self.estimator, self.task, split, self.metric, self.seed, intervals)

    def _search(self, threshold: float, work: Work) -> Selection:
        splits = self.partition.search
        folds = [self._holdout(split) for split in self.partition.trials]
        fitted = folds[0].fit(self.full)
        space = ColumnSpace(self._units(self._unread(fitted, folds[0])), set(self.keep))
        linear, balance = stand_ins.is_linear(fitted.estimator), self.metric.name != "accuracy"
        naming = has_repeats(self.task.people)
        utility = stand_ins.for_utility(self.task, space, splits, linear, balance, self.seed)
        risk = stand_ins.for_risk(self.task, space, splits, naming, self.seed)
        search = Search(space, utility, risk, work)
        with work.stage("Exploring", 0.0, 0.5):
            search.explore()
        selection = Selection(search, folds, self.full, threshold, work)
        with work.stage("Selecting", 0.5, 1.0):
            selection.settle()
        return selection

    def _units(self, unread: set[int]) -> list[tuple[int, ...]]:
        grouped = {j for group in self.groups for j in group}
        units = [*self.groups, *((j,) for j in self.full.columns if j not in grouped)]
        read = [unit for unit in units if set(unit) - unread or self.keep & set(unit)]
        # By name, so that the order of the columns does not change the answer.
        names = self.task.names
        return sorted(read or units, key=lambda unit: min(names[j] for j in unit))

    def _unread(self, fitted: Refitted, fold: Holdout) -> set[int]:
        """Columns that are constant, or that the user's own ColumnTransformer leaves out."""
        X = fold.train.X
        unread = {j for j in self.full.columns if X.iloc[:, j].nunique(dropna=False) == 1}
        if not any(hasattr(part, "transformers_") for part in parts(fitted.estimator)):
            return unread
        X = fold.test.X.iloc[:1_000]
        with guarded(f"Predicting with {type(self.estimator).__name__}", X):
            model = fitted.estimator
            respond = model.predict_proba if hasattr(model, "predict_proba") else model.predict
            intact = respond(fitted.shown(X.copy()))
            for j in self.full.columns:
                shifted = X.copy()
                shifted.isetitem(j, X.iloc[::-1, j].array)
                if np.array_equal(intact, respond(fitted.shown(shifted))) and not shifted.equals(X):
                    unread.add(j)
        return unread

    def _view(self, plan: Plan, work: Work) -> View:
        view = plan.apply(self.task.X)
        risks: dict[RiskName, Risk] = {}
        if self.identification:
            risks["identification"] = self.identification.measure(view, work)
        risks["singling_out"] = singling_out(self.task, view, self.partition.report.test)
        return View(score=self.reporting.score(plan), risks=risks)

    def _scores_trivial(self) -> bool:
        try:
            self.reporting.scores(TRIVIAL)
        except DataError:
            # A custom scorer may need more of a model than a constant answer.
            return False
        return True

    def _notes(self, result: Minimization) -> Sequence[str]:
        assert result.loss is not None
        notes = []
        if result.trivial_score:
            lead = self.reporting.loss(self.full, TRIVIAL)
            if lead.low <= 0 or lead.estimate <= max(2 * result.threshold, 0.02) <= 0.2:
                notes.append(WEAK_MODEL)
        if result.cut_short:
            notes.append("max_time cut the search short: this is the best found by then.")
        if not result.dropped:
            notes.append("No smaller set was found to hold the threshold, so everything was kept.")
        if not within(result.loss.estimate, result.threshold):
            notes.append(
                "The choice held the threshold on the confirmation rows, but its loss on the "
                "reported rows is over it. Read the interval; a lower threshold leaves more room."
            )
        return tuple(notes)
