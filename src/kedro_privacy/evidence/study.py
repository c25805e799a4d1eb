"""Measuring an estimator's need for each feature, under one model's policy."""

from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.core.digests import digest_value
from kedro_privacy.core.errors import ConfigError, listed
from kedro_privacy.core.intervals import HalfSamples
from kedro_privacy.core.results import Interval
from kedro_privacy.core.work import Work
from kedro_privacy.evidence.inputs import Inputs, digest_data
from kedro_privacy.evidence.record import Study
from kedro_privacy.evidence.stored import digest_estimator
from kedro_privacy.minimization.advice import advise, as_written
from kedro_privacy.minimization.necessity import assess
from kedro_privacy.minimization.problem import Problem
from kedro_privacy.minimization.scoring import Holdout, Metric, relative_loss, score_model
from kedro_privacy.risk.singling_out import look_alikes
from kedro_privacy.tables.misreads import label_problem, number_problem
from kedro_privacy.tables.refitting import Refitted
from kedro_privacy.tables.splits import clusters
from kedro_privacy.tables.task import Task

SEED = 0
_SETTINGS = {"subject", "target", "scoring", "threshold", "decision_threshold"}


def rests_on(inputs: Inputs) -> str:
    """A digest of what a study depends on. Declarations and limits are no part of it."""
    data = digest_data({name: inputs.data[name] for name in inputs.policy.datasets})
    return digest_value([data, inputs.policy.model_dump(include=_SETTINGS, exclude_defaults=True)])


def metric_of(inputs: Inputs, train: Task) -> Metric:
    policy = inputs.policy
    binary = train.classify and len(pd.unique(train.y)) == 2
    if policy.decision_threshold is not None and not binary:
        raise ConfigError(f"models.{inputs.model}.decision_threshold needs a binary classifier.")
    try:
        return Metric.of(policy.scoring, train.classify, policy.decision_threshold)
    except ConfigError as error:
        raise ConfigError(f"models.{inputs.model}: {error}") from None


def score_stored(estimator: Any, test: Task, metric: Metric) -> Interval:
    halves = HalfSamples.draw(clusters(test), SEED)
    model = Refitted(estimator, test.framed)
    return halves.interval(score_model(model, test.X, test.y, metric, halves))


def study(
    inputs: Inputs,
    estimator: Any,
    train: Task,
    test: Task,
    work: Work,
    *,
    stored: float | None = None,
    baseline: float | None = None,
    keep: frozenset[int] = frozenset(),
) -> Study:
    """`stored` is the stored model's test score, if there is such a model yet."""
    threshold, metric = inputs.policy.threshold, metric_of(inputs, train)
    problem = Problem(estimator, train, metric, SEED, keep=keep)
    holdout = Holdout(estimator, train, test, metric, SEED)
    refitted = float(holdout.scores(problem.full)[0])
    stored = refitted if stored is None else stored
    baseline = as_written(stored) if baseline is None else baseline
    with work.stage("Searching", 0.0, 0.65):
        plan = advise(problem, holdout, stored, baseline, threshold, work)
    with work.stage("Attacking", 0.65, 0.8):
        result = problem.measure(plan, threshold, work)
    with work.stage("Weighing each feature", 0.8, 1.0):
        features = assess(problem, plan, threshold, work)
    notes = _doubts(train, test)
    if abs(relative_loss(stored, refitted)) > max(threshold, 0.01):
        notes.append(
            f"A clone refitted on the training rows scores {refitted:.4g} on the test rows, and "
            f"the stored model {stored:.4g}. It may have been trained on other rows, or with "
            "weights; the findings on features come from clones."
        )
    return Study(
        rests_on=rests_on(inputs),
        estimator=digest_estimator(estimator),
        baseline=baseline,
        result=result,
        features=features,
        notes=tuple(notes),
    )


def _doubts(train: Task, test: Task) -> list[str]:
    """Faults in the data that leave the figures computable, but change what they mean."""
    notes = []
    problems: dict[str, list[str]] = {}
    for name, (_, column) in zip(train.names, train.X.items(), strict=True):
        if problem := number_problem(column) or label_problem(column):
            problems.setdefault(problem, []).append(name)
    notes += [f"Look at {listed(names)}: {problem}." for problem, names in problems.items()]
    codes = look_alikes(pd.concat([train.X, test.X]))
    seen = np.isin(codes[len(train) :], codes[: len(train)]).mean()
    if seen > 0.9 and len(np.unique(codes)) > len(train) / 2:
        notes.append("Nearly every test row is also a training row, so test scores are flattered.")
    return notes
