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
from kedro_privacy.minimization.advice import advise, as_written
from kedro_privacy.minimization.measuring import Measurer
from kedro_privacy.minimization.necessity import REMOVABLE_WITHIN, assess
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.problem import Problem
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
    *("sensitive", "hide", "coarsen", "feature_groups", "sample_weight"),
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
        test, halves = self.test, HalfSamples.draw(clusters(self.test), SEED)
        score = halves.interval(score_model(self.model, test, self.metric, halves))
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
        return Holdout(
            self.model, RowSubset.all_of(self.train), RowSubset.all_of(self.test), self.metric, SEED
        )

    @property
    def _refitted_score(self) -> float:
        return float(self._holdout.scores(CollectionPlan.everything(self.train.X))[0])

    def audit(self, baseline: float | None, runner: JobRunner) -> FeatureAnalysis:
        """Advice on a stored model: on dropping alone, and on dropping with coarsening."""
        problem, threshold = self._problem(), self.inputs.policy.threshold
        stored, measurer = self.stored_score.estimate, Measurer(problem, runner)
        with runner.stage("Dropping", 0.0, 0.7):
            study = self._analyze(problem, measurer, stored, baseline, runner)
        if not problem.measurable:
            return study
        with runner.stage("Coarsening", 0.7, 1.0):
            coarsening = replace(problem, coarsen=True)
            plan = advise(coarsening, self._holdout, stored, study.baseline, threshold, runner)
            coarse = measurer.result(plan, threshold) if plan.coarse else None
        spec = plan.rules(self.train.names) if coarse and self.inputs.policy.coarsen else None
        by_group = self._by_group(problem, plan) if spec else study.by_group
        return study.model_copy(update={"coarse": coarse, "spec": spec, "by_group": by_group})

    def minimize(self, runner: JobRunner) -> FeatureAnalysis:
        """The choice for a model that is yet to be trained. Justified features stay."""
        policy = self.inputs.policy
        keep = frozenset(j for j, name in enumerate(self.train.names) if policy.justifies(name))
        problem = replace(self._problem(), keep=keep, coarsen=policy.coarsen)
        return self._analyze(
            problem, Measurer(problem, runner), self._refitted_score, policy.baseline, runner
        )

    def _analyze(
        self,
        problem: Problem,
        measurer: Measurer,
        stored: float,
        baseline: float | None,
        runner: JobRunner,
    ) -> FeatureAnalysis:
        threshold = self.inputs.policy.threshold
        baseline = as_written(stored) if baseline is None else baseline
        with runner.stage("Searching", 0.0, 0.65):
            plan = advise(problem, self._holdout, stored, baseline, threshold, runner)
        with runner.stage("Attacking", 0.65, 0.8):
            result = measurer.result(plan, threshold)
        with runner.stage("Weighing each feature", 0.8, 1.0):
            features = assess(problem, plan, threshold, runner)
        return FeatureAnalysis(
            rests_on=inputs_digest(self.inputs),
            estimator=digest_estimator(self.model.estimator),
            baseline=baseline,
            result=result,
            features=features,
            spec=plan.rules(self.train.names) if problem.coarsen else None,
            by_group=self._by_group(problem, plan),
            notes=tuple(self._doubts(problem, stored)),
        )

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
        )

    def _doubts(self, problem: Problem, stored: float) -> list[str]:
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
        if problem.measurable and problem.reporting.resolution > REMOVABLE_WITHIN * threshold:
            notes.append(
                "At this threshold these rows are too few to show any feature to be removable, so "
                "the necessity check cannot fail. Follow the advice, or set `strict: true`."
            )
        return notes
