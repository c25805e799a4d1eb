"""Choosing a plan: search, select, then confirm on rows that neither step has scored."""

import time
from collections.abc import Callable
from functools import cached_property

import numpy as np

from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.minimization import surrogate_setup
from kedro_privacy.minimization.candidate_validation import CandidateValidator
from kedro_privacy.minimization.crossfit import CrossFit
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.problem import Problem
from kedro_privacy.minimization.published import PublishedSearch
from kedro_privacy.minimization.scoring import Holdout, prefetch, relative_loss, within
from kedro_privacy.minimization.search import Search
from kedro_privacy.minimization.space import ColumnSpace
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.inspection import parts
from kedro_privacy.risk.identification import Identification
from kedro_privacy.risk.singling_out import equivalence_classes, singled_out
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import Split, at_most, has_repeats, last_block

_CONFIRM_TIME_SHARE = 0.7
_MAX_LEFT_NAMED, _MAX_LEFT_UNIQUE = 0.9, 0.5
_SAMPLE_ROWS = 20_000
_MAX_COLUMNS_PROBED = 300


class Optimizer:
    def __init__(
        self,
        problem: Problem,
        runner: JobRunner,
        accept: Callable[[CollectionPlan], bool] | None = None,
    ) -> None:
        """`accept` is a further test of a plan, on other rows again."""
        self._problem, self._runner, self._accept = problem, runner, accept
        self._full = problem.full
        self._validator: CandidateValidator | None = None
        self._crossfit: CrossFit | None = None
        self._holdouts: dict[int, Holdout] = {}

    def choose(self, threshold: float) -> CollectionPlan:
        problem, runner = self._problem, self._runner
        if not problem.measurable:
            return self._full
        if not problem.coarsen:
            return self._dropping(threshold)
        if problem.groups or problem.strategy:
            # These settle the columns first, on half of the loss allowed.
            with runner.stage("Choosing columns", 0.0, 0.5):
                base = self._dropping(threshold / 2)
            with runner.stage("Choosing ranges", 0.5, 1.0):
                return self._coarsening(base, threshold) or base
        with runner.stage("Choosing ranges", 0.0, 0.9):
            coarse = self._coarsening(self._full, threshold)
        with runner.stage("Choosing columns", 0.9, 1.0):
            if coarse and not self._leaves_most_risk(coarse):
                return coarse
            # Where scores are noisy, only very many cuts hold, and a few whole columns say less.
            dropped = self._dropping(threshold)
            if coarse and (
                dropped == self._full
                or (self._risk(coarse), len(coarse.columns))
                <= (self._risk(dropped), len(dropped.columns))
            ):
                return coarse
            self._crossfit = None
            return dropped

    def choose_again(self, threshold: float) -> CollectionPlan | None:
        """The choice at another threshold, among the proposals already made."""
        plan = next(self._crossfit.fallbacks(threshold), None) if self._crossfit else None
        if plan is None and self._validator is not None:
            self._validator.reconsider(threshold)
            plan = self._confirmed(self._validator, threshold, most=3)
        return plan

    @cached_property
    def _folds(self) -> list[Holdout]:
        return [self._holdout(split) for split in self._problem.partition.selection_folds]

    @cached_property
    def _confirmation(self) -> Holdout:
        return self._holdout(self._problem.partition.confirm)

    @cached_property
    def _fitted(self) -> ModelAdapter:
        start = time.monotonic()
        fitted = self._folds[0].fit(self._full)
        self._seconds_a_fit = time.monotonic() - start
        return fitted

    @cached_property
    def _sample(self) -> LabeledData:
        problem = self._problem
        return problem.data.take(
            at_most(problem.partition.confirm.train, _SAMPLE_ROWS, problem.seed)
        )

    def _dropping(self, threshold: float) -> CollectionPlan:
        problem = self._problem
        if len(self._full.columns) == 1:
            return self._full
        grouped = {j for group in problem.groups for j in group}
        units = [*problem.groups, *((j,) for j in self._full.columns if j not in grouped)]
        read = [unit for unit in units if set(unit) - self._unread or problem.keep & set(unit)]
        # By name, so that the order of the columns does not change the answer.
        names = problem.data.names
        units = sorted(read or units, key=lambda unit: min(names[j] for j in unit))
        return self._within(ColumnSpace(units, set(problem.keep)), threshold) or self._full

    def _coarsening(self, base: CollectionPlan, threshold: float) -> CollectionPlan | None:
        problem, runner = self._problem, self._runner
        pinned = {j for group in problem.groups for j in group} | problem.keep
        columns = [j for j in base.columns if j not in self._unread or j in pinned]
        if not columns:
            return None
        outer_folds = [self._holdout(outer_fold) for outer_fold in problem.partition.outer_folds]
        with runner.stage("Choosing ranges", 0.0, 0.8):
            self._crossfit = CrossFit(problem, outer_folds, columns, self._linear, runner)
        with runner.stage("Confirming on unused rows", 0.8, 1.0):
            return next(filter(self._accept, self._crossfit.fallbacks(threshold)), None)

    def _leaves_most_risk(self, plan: CollectionPlan) -> bool:
        if self._problem.hide or self._runner.time_exceeded(_CONFIRM_TIME_SHARE):
            return False
        left = _MAX_LEFT_NAMED if self._naming else _MAX_LEFT_UNIQUE
        return self._risk(plan) >= left * self._risk(self._full)

    def _risk(self, plan: CollectionPlan) -> float:
        """A quick attack, on rows that the report does not use."""
        view = plan.apply(self._sample.X)
        if self._naming:
            return self._naming.quickly(view).reached.estimate
        return float(singled_out(equivalence_classes(view), self._sample.people).mean())

    @cached_property
    def _naming(self) -> Identification | None:
        sample, seed = self._sample, self._problem.seed
        if not has_repeats(sample.people):
            return None
        split = last_block(sample, np.arange(len(sample)), seed)
        return Identification.prepare(sample, split, self._problem.model.estimator, None, seed)

    @property
    def _linear(self) -> bool:
        return surrogate_setup.is_linear(self._fitted.estimator)

    def _holdout(self, split: Split) -> Holdout:
        """One a split, so that no fit is repeated."""
        if id(split) not in self._holdouts:
            self._holdouts[id(split)] = self._problem.holdout(split)
        return self._holdouts[id(split)]

    def _within(self, space: ColumnSpace, threshold: float) -> CollectionPlan | None:
        problem, runner = self._problem, self._runner
        pair = surrogate_setup.for_problem(problem, space, problem.partition.search, self._linear)
        search = Search(space, *pair, runner)
        validator = CandidateValidator(search, self._folds, self._full, threshold, runner)
        if problem.strategy:
            self._published(search, validator)
        else:
            with runner.stage("Exploring", 0.0, 0.45):
                search.explore()
            with runner.stage("Selecting", 0.45, 0.9):
                validator.select()
        self._validator = validator
        with runner.stage("Confirming on unused rows", 0.9, 1.0):
            return self._confirmed(validator, threshold)

    def _published(self, search: Search, validator: CandidateValidator) -> None:
        problem, runner, strategy = self._problem, self._runner, self._problem.strategy
        assert strategy is not None
        seconds = self._seconds_a_fit * len(self._folds)
        method = PublishedSearch(strategy)
        method.refuse_if_endless(search, seconds, runner.workers, runner.max_time)
        naming = problem.hide is None and has_repeats(problem.data.people)
        order = method.rank(search, self._sample, naming, problem.seed)
        required = search.space.required
        prefixes = (required | set(order[:size]) for size in range(len(order) + 1))
        subsets = method.subsets(order, required)
        with runner.stage("Trying subsets", 0.0, 0.9):
            search.adopt([each for each in prefixes if each], subsets)
            validator.select_among([] if strategy.first_pass else subsets, bool(subsets))

    def _confirmed(
        self, validator: CandidateValidator, threshold: float, most: int = 99
    ) -> CollectionPlan | None:
        """The first rung that holds the threshold on the confirmation rows."""
        rows = self._confirmation
        for tried, plan in enumerate(validator.fallbacks()):
            late = tried > 1 and self._runner.time_exceeded(_CONFIRM_TIME_SHARE)
            if plan == self._full or tried >= most or late:
                break
            prefetch([rows], [self._full, plan], self._runner)
            loss = relative_loss(rows.scores(self._full)[0], rows.scores(plan)[0])
            if within(loss, threshold) and (self._accept is None or self._accept(plan)):
                return plan
        return None

    @cached_property
    def _unread(self) -> set[int]:
        """Columns that are constant, or that the user's own ColumnTransformer leaves out."""
        fitted, columns = self._fitted, self._full.columns
        unread = {j for j in columns if self._sample.X.iloc[:, j].nunique(dropna=False) == 1}
        selects = any(hasattr(part, "transformers_") for part in parts(fitted.estimator))
        if not selects or len(columns) > _MAX_COLUMNS_PROBED:
            return unread
        rows = self._full.view(self._folds[0].test)
        rows = rows.take(np.arange(min(len(rows), 1_000)))
        X = rows.X
        for j, label in zip(columns, X.columns, strict=True):
            if X[label].nunique(dropna=False) > 1 and not fitted.reads(rows, label):
                unread.add(j)
        return unread
