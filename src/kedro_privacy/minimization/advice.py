"""Advice on a stored model's features, which the next audit will agree with once it is applied."""

from dataclasses import replace

from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.minimization.optimizer import Optimizer
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.problem import Problem
from kedro_privacy.minimization.results import floor_of
from kedro_privacy.minimization.scoring import Holdout, relative_loss


def as_written(score: float) -> float:
    """A baseline as the policy holds it: rounded, and never above the score."""
    rounded = float(f"{score:.6g}")
    return rounded if rounded <= score else float(f"{score - 6e-6 * abs(score):.6g}")


def advise(
    problem: Problem,
    test: Holdout,
    stored: float,
    baseline: float,
    threshold: float,
    runner: JobRunner,
) -> CollectionPlan:
    """Minimise until another round would drop nothing.

    The last round is then exactly the search that the next audit runs, so the advice converges.
    All rounds share one budget, the distance from the baseline to its floor, so it never ratchets.
    Coarsening takes one round, since no check asks for ranges that are coarser still.
    """
    floor = min(floor_of(baseline, threshold), stored)
    # A clone may score differently from the stored model, as when that had no seed.
    offset = stored - test.scores(problem.full)[0]

    def score(plan: CollectionPlan) -> float:
        return float(test.scores(plan)[0] + offset)

    plan, done = problem.full, 0.0
    while True:
        allowed = threshold
        if as_written(score(plan)) != baseline:
            # What is left of the budget is known only roughly, so a later round gets half of it.
            allowed = min(threshold, relative_loss(score(plan), floor)) / 2
        step = 0.7 * (1 - done)
        optimizer = Optimizer(
            replace(problem, start=plan), runner, lambda each: score(each) >= floor
        )
        with runner.stage("Searching", done, done + step):
            smaller = optimizer.choose(max(round(allowed, 9), 0.0))
        if smaller == plan or problem.coarsen:
            return smaller
        plan, done = smaller, done + step
