"""How much of its score a stored model can still give up, so that advice never ratchets."""

import math

from kedro_privacy.core.results import Interval
from kedro_privacy.minimization.results import floor_of

_MIN_ALLOWANCE = 0.1
"""In thresholds. It is enough for features that add nothing, and too little for one that earlier
advice has kept."""


def as_written(score: float) -> float:
    """A baseline as the policy holds it: rounded, and never above the score."""
    rounded = float(f"{score:.6g}")
    return rounded if rounded <= score else float(f"{score - 6e-6 * abs(score):.6g}")


def allowance(score: Interval, baseline: float, threshold: float) -> float:
    """The share of `score` that further advice may spend.

    All advice shares one budget, the distance from the baseline to its floor. Once the model has
    changed, only what is shown to be left of it counts. Otherwise each lucky retraining would bring
    new advice, and with it a block.
    """
    if as_written(score.estimate) == baseline:
        return threshold
    # The baseline is an estimate too, and about as noisy.
    cautious = score.estimate - math.sqrt(2) * (score.estimate - score.low)
    left = (cautious - floor_of(baseline, threshold)) / max(abs(score.estimate), 1e-12)
    return min(threshold, max(left, _MIN_ALLOWANCE * threshold))
