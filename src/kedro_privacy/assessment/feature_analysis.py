"""Measuring an estimator's need for each feature, under one model's policy."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from kedro_privacy.assessment.inputs import Inputs
from kedro_privacy.audit.group_impact import group_effects
from kedro_privacy.audit.groups import grouped
from kedro_privacy.audit.results import GroupEffect
from kedro_privacy.core.digests import digest_value
from kedro_privacy.core.errors import ConfigError, DataError, listed
from kedro_privacy.core.intervals import HalfSamples
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.core.results import Interval
from kedro_privacy.evidence.record import FeatureAnalysis
from kedro_privacy.minimization.advice import allowance, as_written
from kedro_privacy.minimization.choice import REMOVABLE_WITHIN, Choice
from kedro_privacy.minimization.measuring import Measurer
from kedro_privacy.minimization.necessity import feature_findings
from kedro_privacy.minimization.optimizer import Optimizer
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.problem import Problem
from kedro_privacy.minimization.results import floor_of
from kedro_privacy.minimization.scoring import Holdout, Metric, relative_loss, score_model
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.inspection import digest_estimator
from kedro_privacy.models.mitigators import group_columns, requires_groups
from kedro_privacy.risk.inference import SensitiveAttribute
from kedro_privacy.tables.labeled_data import LabeledData, RowSubset
from kedro_privacy.tables.misreads import label_problem, number_problem
from kedro_privacy.tables.splits import clusters

SEED = 0
"""Fixed, so that an audit can be repeated."""
_SETTINGS = {
    *("subject", "label", "scoring", "threshold", "decision_threshold"),
    *("sensitive", "hide", "coarsen", "strict", "feature_groups", "sample_weight"),
}
_FAR_BELOW = 0.25
"""Of a clone's score. No honest training is this much worse, so the table is another one."""


def inputs_digest(inputs: Inputs) -> str:
    """A digest of what an analysis depends on. Declarations and limits are no part of it."""
    policy = inputs.policy
    justified = sorted(filter(policy.justifies, policy.justifications))
    settings = policy.model_dump(include=_SETTINGS, exclude_defaults=True)
    return digest_value([inputs.digests(), settings, justified])


@dataclass(frozen=True)
class FeatureAnalyzer:
    """Finds which features a model needs, from the team's training and test rows."""

    inputs: Inputs
    model: ModelAdapter
    train: LabeledData
    test: LabeledData
    metric: Metric

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        model: ModelAdapter,
        train: LabeledData,
        test: LabeledData,
        threshold: float | None,
    ) -> "FeatureAnalyzer":
        """With the policy's scorer, and `threshold` as the decision threshold."""
        policy, where = inputs.policy, f"models.{inputs.model}"
        if threshold is not None:
            if not (train.classify and len(pd.unique(train.y)) == 2):
                raise ConfigError(f"{where}.decision_threshold needs a binary classifier.")
            model = replace(model, decision_threshold=threshold)
        if requires_groups(model.estimator, "fit"):
            train_groups, test_groups = map(inputs.sensitive, (policy.train, policy.test))
            columns = group_columns(model.estimator, train_groups)
            assert train_groups is not None and test_groups is not None
            train = replace(train, groups=train_groups[columns])
            test = replace(test, groups=test_groups[columns])
        try:
            metric = Metric.of(policy.scoring, train.classify)
        except ConfigError as error:
            raise ConfigError(f"{where}: {error}") from None
        # Balancing the classes is a way to train, and says nothing of whom the score is about.
        weighted = test.weights is not None and policy.sample_weight != "balanced"
        return cls(inputs, model, train, test, replace(metric, weighted=weighted))

    @cached_property
    def stored_score(self) -> Interval:
        """The test score of the model as it was fitted."""
        halves = self._holdout.halves
        values = score_model(self.model, self.test, self.metric, halves).metric
        score = halves.interval(values, long_tail=not self.metric.is_bounded)
        if score.high < self._refitted_score - _FAR_BELOW * abs(self._refitted_score):
            raise DataError(
                f"The stored model scores {score.estimate:.4g} on the test rows, and a clone "
                f"fitted on the training rows {self._refitted_score:.4g}, so it was not trained on "
                "those. If the training node transforms X or y, move that into the model (a "
                "Pipeline, or TransformedTargetRegressor) or upstream. Or train it again."
            )
        return score

    @cached_property
    def _holdout(self) -> Holdout:
        """From the training rows to the test rows."""
        train, test = RowSubset.all_of(self.train), RowSubset.all_of(self.test)
        # Another seed than the folds', or the two would be halved alike.
        halves = HalfSamples.draw(clusters(self.test), SEED + 1)
        return Holdout(self.model, train, test, self.metric, SEED, halves)

    @property
    def _refitted_score(self) -> float:
        return self._holdout.estimate(CollectionPlan.everything(self.train.X))

    def audit(
        self, baseline: float | None, advice_open: bool, runner: JobRunner
    ) -> FeatureAnalysis:
        """Advice on a stored model. `advice_open` says that earlier advice was not yet followed."""
        policy, score = self.inputs.policy, self.stored_score
        baseline = as_written(score.estimate) if baseline is None else baseline
        allowed = policy.threshold if advice_open else allowance(score, baseline, policy.threshold)
        problem = replace(self._problem(), coarsen=policy.coarsen)
        measurer = Measurer(problem, runner)
        with runner.stage("Searching", 0.0, 1.0 if policy.coarsen else 0.7):
            found, plan = self._analyze(
                problem, measurer, score.estimate, baseline, allowed, runner
            )
        if policy.coarsen or not problem.measurable:
            return found
        # Ranges of what dropping keeps, so that the two levels of advice never disagree.
        with runner.stage("Coarsening", 0.7, 1.0):
            choice = Optimizer(problem, runner).refine(plan, allowed)
            if choice is None or not choice.plan.coarse:
                return found
            coarse = measurer.result(choice.also_on(self._further_fold), policy.threshold)
        return found.model_copy(update={"coarse": coarse})

    def minimize(self, runner: JobRunner) -> FeatureAnalysis:
        """The choice for a model that is yet to be trained. Justified features stay."""
        policy, score = self.inputs.policy, self._refitted_score
        keep = frozenset(j for j, name in enumerate(self.train.names) if policy.justifies(name))
        problem = replace(self._problem(), keep=keep, coarsen=policy.coarsen)
        baseline = as_written(score) if policy.baseline is None else policy.baseline
        # Each run starts again from all the features, so each may spend the whole threshold.
        measurer = Measurer(problem, runner)
        return self._analyze(problem, measurer, score, baseline, policy.threshold, runner)[0]

    def _analyze(
        self,
        problem: Problem,
        measurer: Measurer,
        score: float,
        baseline: float,
        allowed: float,
        runner: JobRunner,
    ) -> tuple[FeatureAnalysis, CollectionPlan]:
        policy = self.inputs.policy
        floor = min(floor_of(baseline, policy.threshold), score)

        def meets_floor(plan: CollectionPlan) -> bool:
            # A clone may score differently from the stored model, as when that had no seed.
            return self._holdout.estimate(plan) + score - self._refitted_score >= floor

        with runner.stage("Searching", 0.0, 0.65):
            optimizer = Optimizer(problem, runner, meets_floor if policy.strict else None)
            choice = optimizer.choose(allowed).also_on(self._further_fold)
        with runner.stage("Attacking", 0.65, 0.8):
            result = measurer.result(choice, policy.threshold)
        with runner.stage("Weighing each feature", 0.8, 1.0):
            # By the whole threshold, however little of it is left, or noise would stop blocking.
            test = self._further_fold
            features = feature_findings(problem, choice, test, policy.threshold, runner)
        found = FeatureAnalysis(
            rests_on=inputs_digest(self.inputs),
            estimator=digest_estimator(self.model.estimator),
            baseline=baseline,
            allowance=allowed,
            result=result,
            features=features,
            spec=choice.plan.rules(self.train.names) if problem.coarsen else None,
            by_group=self._by_group(problem, choice.plan),
            notes=tuple(self._doubts(problem, choice, score)),
        )
        return found, choice.plan

    @cached_property
    def _further_fold(self) -> Holdout | None:
        """The test rows, unless they could veto the choice or are of the same people."""
        return None if self.inputs.policy.strict or self.inputs.shares_people() else self._holdout

    def _by_group(self, problem: Problem, plan: CollectionPlan) -> tuple[GroupEffect, ...]:
        if plan == problem.full or not (problem.measurable and self.inputs.policy.sensitive):
            return ()
        rows = problem.reporting
        try:
            columns = self.inputs.sensitive(self.inputs.policy.train)
            assert columns is not None
            at, people = rows.test.rows, rows.test.load(()).people
            groups = grouped(
                columns.iloc[at], self.inputs.schema, len(at), None, people, private=False
            )
            return tuple(group_effects(rows, problem.full, plan, groups))
        except ConfigError:
            # The audit of the stored model meets the same fault, and names it.
            return ()

    def _problem(self) -> Problem:
        policy, names = self.inputs.policy, self.train.names
        attributes = {}
        for name, values in self.inputs.sensitive_values.items():
            if attribute := SensitiveAttribute.of(values.train):
                attributes[name] = attribute
        if policy.hide is not None and policy.hide not in attributes:
            raise ConfigError(
                f"models.{self.inputs.model}.hide: {policy.hide!r} has no two common values, so "
                "there is nothing to infer."
            )
        # A group's members may have left the model already.
        groups = [[names.index(n) for n in g if n in names] for g in policy.feature_groups.values()]
        return Problem(
            self.model,
            self.train,
            self.metric,
            SEED,
            groups=tuple(tuple(sorted(group)) for group in groups if group),
            attributes=attributes,
            hide=policy.hide,
            sensitive=frozenset(
                j
                for j, name in enumerate(names)
                if name in (*policy.sensitive, *policy.declared.special_categories)
            ),
        )

    def _doubts(self, problem: Problem, choice: Choice, stored: float) -> list[str]:
        """Faults that leave the figures computable, but change what they mean."""
        train, threshold = self.train, self.inputs.policy.threshold
        misread: dict[str, list[str]] = {}
        for name, (_, column) in zip(train.names, train.X.items(), strict=True):
            if fault := number_problem(column) or label_problem(column):
                misread.setdefault(fault, []).append(name)
        notes = [f"Look at {listed(names)}: {fault}." for fault, names in misread.items()]
        if abs(relative_loss(stored, self._refitted_score)) > max(threshold, 0.01):
            notes.append(
                f"A clone refitted on the training rows scores {self._refitted_score:.4g} on the "
                f"test rows, and the stored model {stored:.4g}. It may have been trained on other "
                "rows, or with weights that `sample_weight` does not name. The findings on "
                "features come from clones."
            )
        if problem.measurable and choice.resolution > REMOVABLE_WITHIN * threshold:
            notes.append(
                "At this threshold these rows are too few to show any feature to be removable, so "
                "the necessity check cannot fail. Follow the advice, or set `strict: true`."
            )
        return notes
