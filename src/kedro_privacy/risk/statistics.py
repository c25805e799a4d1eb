"""The figures that attacks report, each with an interval in which a person's rows count once."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from scipy.stats import rankdata

from kedro_privacy.core.intervals import clustered_share, wilson
from kedro_privacy.core.results import Interval
from kedro_privacy.risk.results import Risk


def exactly(share: float) -> Interval:
    """A count over the whole table, which no sampling blurs."""
    return Interval(estimate=share, low=share, high=share)


def highest(figures: Iterable[Interval]) -> Interval:
    """The largest of several figures. Whichever is truly largest, the upper end covers it."""
    estimate, low, high = np.max([(each.estimate, each.low, each.high) for each in figures], axis=0)
    return Interval(estimate=estimate, low=low, high=high)


def worst(risks: Mapping[str, Risk | None]) -> Risk | None:
    """The highest of several tries at one risk. Its key is added to the name of its attack."""
    found = {remark: risk for remark, risk in risks.items() if risk}
    if not found:
        return None
    remark = max(found, key=lambda each: found[each].reached.estimate)
    reached = highest(risk.reached for risk in found.values())
    return found[remark].model_copy(
        update={"reached": reached, "attack": found[remark].attack + remark}
    )


def auc(scores: np.ndarray, positive: np.ndarray, people: np.ndarray) -> Interval:
    """How often a positive row scores over a negative one, with a cautious DeLong interval."""
    ranks, negative = rankdata(scores), ~positive
    # Each row's share of wins against the other side. Both sides average to the AUC.
    wins = (ranks[positive] - rankdata(scores[positive])) / negative.sum()
    losses = 1 - (ranks[negative] - rankdata(scores[negative])) / positive.sum()
    sides = [clustered_share(wins, people[positive]), clustered_share(losses, people[negative])]
    return _with_errors_of(sides[0].estimate, sides)


def true_positive_rate(
    scores: np.ndarray, positive: np.ndarray, people: np.ndarray, false_positives: float
) -> Interval:
    """The share of positive rows that are found, where that share of the negative ones is too.

    The interval covers the sampling of the positive rows, and of those that set the threshold.
    """
    negatives = np.sort(scores[~positive])
    above, tied_or_above = (
        1 - np.searchsorted(negatives, scores[positive], side) / len(negatives)
        for side in ("right", "left")
    )

    def found(rate: float) -> np.ndarray:
        # Among rows that tie, the attacker draws lots.
        return np.clip((rate - above) / np.maximum(tied_or_above - above, 1e-12), 0, 1)

    share = clustered_share(found(false_positives), people[positive])
    rates = wilson(false_positives, len(np.unique(people[~positive])))
    low, high = (float(found(rate).mean()) for rate in (rates.low, rates.high))
    return _with_errors_of(
        share.estimate, [share, Interval(estimate=share.estimate, low=low, high=high)]
    )


def balanced_accuracy(guesses: np.ndarray, truth: np.ndarray, people: np.ndarray) -> Interval:
    """The mean over the classes of the share that is guessed right."""
    recalls = [
        clustered_share(guesses[truth == each] == each, people[truth == each])
        for each in np.unique(truth)
    ]
    mean = float(np.mean([recall.estimate for recall in recalls]))
    return _with_errors_of(mean, recalls, 1 / len(recalls))


def excess(figure: Interval, other: Interval) -> Interval:
    """By how much one figure is over another that comes from other rows, or else 0."""
    mirrored = Interval(estimate=-other.estimate, low=-other.high, high=-other.low)
    return _with_errors_of(figure.estimate - other.estimate, [figure, mirrored])


def _with_errors_of(estimate: float, parts: list[Interval], weight: float = 1.0) -> Interval:
    """Independent errors add up as the sides of a right triangle do. All stays from 0 to 1."""
    below = weight * math.hypot(*(part.estimate - part.low for part in parts))
    above = weight * math.hypot(*(part.high - part.estimate for part in parts))
    low, estimate, high = np.clip([estimate - below, estimate, estimate + above], 0, 1)
    return Interval(estimate=estimate, low=low, high=high)
