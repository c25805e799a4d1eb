"""`utility`: the stored model is not shown to score under the baseline's floor."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.evidence.record import Measurements
from kedro_privacy.evidence.statement import Check
from kedro_privacy.minimization.results import floor_of

_ONE_SIDED = 1.645 / 1.96
"""Of a 95% interval's half-width. A model right at its floor then fails one time in twenty."""


class _Comparison(NamedTuple):
    baseline: float
    floor: float
    noise: float
    """How far under the floor chance alone may put the score."""
    reaches: bool
    held: bool


def _compare(measured: Measurements, policy: ModelPolicy) -> _Comparison | None:
    baseline = measured.baseline if policy.baseline is None else policy.baseline
    if baseline is None:
        return None
    floor, score = floor_of(baseline, policy.threshold), measured.test_score
    # The baseline was measured on about as many rows, so the difference has twice the variance.
    # The shorter side is taken, so that a long tail excuses nothing.
    half_width = min(score.high - score.estimate, score.estimate - score.low)
    noise = _ONE_SIDED * math.sqrt(2) * half_width
    if policy.strict or not math.isfinite(noise):
        noise = 0.0
    reaches = score.estimate >= floor - 1e-9 * abs(floor)
    return _Comparison(baseline, floor, noise, reaches, reaches or score.estimate + noise >= floor)


def within_noise(measured: Measurements, policy: ModelPolicy) -> bool:
    """Whether the check passes although the score is under its floor."""
    found = _compare(measured, policy)
    return found is not None and found.held and not found.reaches


def check_utility(case: Case) -> Iterator[Check]:
    measured, policy = case.measured, case.policy
    found = _compare(measured, policy)
    if found is None:
        reason = "The policy has no baseline to compare with."
        yield Check(id="utility", status=Status.NOT_APPLICABLE, reason=reason)
        return
    (baseline, floor, noise, reaches, held), score = found, measured.test_score
    whose = "A clone's" if policy.refit_on_all_rows else "The stored model's"
    reason = (
        f"{whose} test {measured.study.result.scoring} is {score:.4g}, "
        f"{'not under' if reaches else 'under'} the floor of {floor:.4g} (baseline {baseline:.4g}, "
        f"less {policy.threshold:.1%})."
    )
    if held and not reaches:
        reason += f" On these rows two scores may differ by {noise:.2g} through chance alone."
    if measured.minimized and policy.strict:
        reason += " These rows could veto the choice of features."
    if not held:
        reason += " Restore features, or improve the model."
    yield Check(id="utility", status=Status.PASS if held else Status.FAIL, reason=reason)
