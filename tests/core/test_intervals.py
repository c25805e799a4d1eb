import numpy as np
import pytest
from scipy import stats

from kedro_privacy.core.intervals import HalfSamples, clustered_share, wilson

PEOPLE = np.repeat(np.arange(12), 40)
ROWS = np.arange(len(PEOPLE))


def coverage(interval_of, trials=300):
    """Each person has a rate of their own, and the rates average 0.5."""
    rng = np.random.default_rng(0)
    draws = (rng.random(len(PEOPLE)) < rng.beta(2, 2, 12)[PEOPLE] for _ in range(trials))
    return np.mean([each.low <= 0.5 <= each.high for each in map(interval_of, draws)])


def by_halves(hits, clusters):
    halves = HalfSamples.draw(clusters, seed=int(hits.sum()))
    return halves.interval(halves.replicate(lambda rows: hits[rows].mean()))


@pytest.mark.parametrize("method", [clustered_share, by_halves])
def test_intervals_cover_where_ignoring_people_would_not(method):
    assert 0.92 <= coverage(lambda hits: method(hits, PEOPLE)) <= 0.995
    assert coverage(lambda hits: method(hits, ROWS)) < 0.7


@pytest.mark.parametrize("hits", [0, 7, 50])
def test_wilson_matches_scipy(hits):
    expected = stats.binomtest(hits, 50).proportion_ci(method="wilson")
    found = wilson(hits / 50, 50)
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_a_statistic_that_halves_cannot_give_is_unbounded():
    halves = HalfSamples.draw(ROWS, seed=0)
    interval = halves.interval(halves.replicate(lambda rows: 1.0 if 0 in rows else np.nan))
    assert (interval.low, interval.high) == (-np.inf, np.inf)
    assert type(interval).model_validate_json(interval.model_dump_json()) == interval
