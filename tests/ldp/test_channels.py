import math
import sys
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from kedro_privacy.ldp import _diffprivlib, channels
from kedro_privacy.ldp.channels import Channel
from kedro_privacy.ldp.secure_random import SecureRandom

EPSILONS = [Fraction(each) for each in ("0.01", "0.1", "1/3", "1", "2", "4", "8", "40")]
PURE = {
    "piecewise": channels.piecewise,
    "piecewise with missing": lambda epsilon: channels.piecewise(epsilon, True),
    "laplace": channels.laplace,
    "two categories": lambda epsilon: channels.window(2, 1, epsilon),
    "fifty categories": lambda epsilon: channels.window(50, 1, epsilon),
}


def sampler_weights(channel, level):
    """How many draws give each output, found by bisecting the sampler itself."""
    weights = np.zeros(channel.outputs, object)
    wanted, levels = np.arange(channel.outputs + 1), np.full(channel.outputs + 1, level)
    for start, end in ((0, channel.mass), (channel.mass, channel.total)):
        low, high = np.full(len(wanted), start), np.full(len(wanted), end)
        while (open_ := low < high).any():
            middle = low + (high - low) // 2
            reached = channel.output(levels, np.minimum(middle, end - 1)) >= wanted
            low, high = np.where(open_ & ~reached, middle + 1, low), np.where(reached, middle, high)
        weights += np.diff(low)
    return weights


def inputs(channel):
    """All levels of a small channel; of a large one the ends, and some between."""
    levels = set(np.linspace(0, channel.levels - 1, 12).astype(int))
    return sorted(levels) + [channel.ordered] * channel.spare


def holds(channel, epsilon):
    weights = np.array([sampler_weights(channel, level) for level in inputs(channel)])
    assert set(weights.sum(axis=1)) == {channel.total}
    with localcontext() as context:
        context.prec = 90
        bound = Fraction((Decimal(epsilon.numerator) / epsilon.denominator).exp())
    pairs = zip(weights.max(axis=0), weights.min(axis=0), strict=True)
    return all(0 < most <= bound * least for most, least in pairs)


@pytest.mark.parametrize("epsilon", EPSILONS, ids=str)
@pytest.mark.parametrize("name", PURE)
def test_all_inputs_share_their_outputs_within_the_exact_ratio(name, epsilon):
    assert holds(PURE[name](epsilon), epsilon)


def test_the_exact_check_catches_one_unit_of_weight_too_many():
    good = channels.piecewise(Fraction(1))
    assert not holds(Channel(good.levels, good.floor, good.kernel + 1), Fraction(1))


@pytest.mark.parametrize("name", PURE)
def test_epsilon_is_not_wasted(name):
    channel = PURE[name](Fraction(2))
    ratios = channel.weights(0) / channel.weights(channel.levels - 1)
    assert math.log(ratios.max()) == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize(
    "channel",
    [
        channels.piecewise(Fraction(1)),
        channels.laplace(Fraction(1, 2)),
        channels.gaussian(Fraction(1), 1e-6),
    ],
)
def test_decoding_is_unbiased_at_every_level(channel):
    means = [channel.weights(level) @ channel.positions for level in range(channel.levels)]
    assert np.array(means) / channel.total == pytest.approx(np.linspace(0, 1, channel.levels))


@pytest.mark.parametrize("epsilon", [0.1, 1, 8, 25])
@pytest.mark.parametrize("delta", [1e-3, 1e-9])
def test_the_gaussian_weights_meet_delta_at_the_analytic_scale(epsilon, delta):
    channel = channels.gaussian(Fraction(epsilon), delta)
    first, last = (
        sampler_weights(channel, level) / channel.total for level in (0, channel.levels - 1)
    )
    assert np.maximum(first - math.exp(epsilon) * last, 0).sum() <= delta
    if epsilon <= 8:
        sigma = math.sqrt(first @ channel.positions**2)
        # Balle and Wang's condition, which a sigma 2% smaller must break.
        for scale, enough in ((1.001 * sigma, True), (0.98 * sigma, False)):
            tails = stats.norm.cdf(np.array([0.5, -0.5]) / scale - epsilon * scale)
            assert (tails[0] - math.exp(epsilon) * tails[1] <= delta) == enough


@pytest.mark.parametrize("bound", [1, 2, 3, 7])
def test_integers_are_uniform(bound):
    counts = np.bincount(SecureRandom(0).below(bound, 70_000))
    assert len(counts) == bound
    assert np.abs(counts - 70_000 / bound).max() < 500


def test_a_bound_that_does_not_divide_a_word_is_uniform_too():
    bound, generator = 2**64 // 9 * 2, SecureRandom(0)

    def p_value(draws):
        return stats.kstest(draws / bound, "uniform").pvalue

    assert p_value(generator.below(bound, 100_000)) > 0.01
    assert p_value(generator.words(100_000) % np.uint64(bound)) < 1e-9


def test_streams_differ_unless_seeded():
    assert not np.array_equal(SecureRandom().words(4), SecureRandom().words(4))
    assert np.array_equal(SecureRandom(3).words(4), SecureRandom(3).words(4))


def test_loading_diffprivlib_leaves_the_users_import_alone():
    assert _diffprivlib.composed([(1.0, 0.0), (0.5, 1e-6)]) == (1.5, 1e-6)
    assert _diffprivlib.gaussian_sigma(1.0, 1e-5) == pytest.approx(3.7306, abs=1e-3)
    assert not [name for name in sys.modules if name.split(".")[0] == "diffprivlib"]
