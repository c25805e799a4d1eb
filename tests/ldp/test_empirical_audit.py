"""A lower bound on epsilon from the public transformer's outputs, with no look inside it."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kedro_privacy import Categorical, LDPPerturber, Numeric
from kedro_privacy.ldp import recipe

pytestmark = pytest.mark.filterwarnings("ignore::kedro_privacy.PrivacyWarning")
TRIALS = 200_000
CASES = {
    "piecewise": (Numeric(0, 1), {}, [0], [1]),
    "laplace": (Numeric(0, 1), {"mechanism": "laplace"}, [0], [1]),
    "wild numbers": (Numeric(0, 1), {}, [-np.inf], [1e300]),
    "missing": (Numeric(0, 1, missing=True), {}, [np.nan], [1]),
    "missing, laplace": (Numeric(0, 1, missing=True), {"mechanism": "laplace"}, [np.nan], [1]),
    "categories": (Categorical(["a", "b", "c"]), {}, ["b"], ["unheard of"]),
    "whole row": (Categorical([0, 1]), {}, [0, 0, 0], [1, 1, 1]),
    "one column a row": (Categorical([0, 1]), {"split": "sample"}, [0, 0], [1, 1]),
}


def lower_bound(case, epsilon):
    """Half the trials choose the telling outputs. Clopper-Pearson bounds their two chances."""
    domain, options, *rows = CASES[case]
    X = pd.DataFrame(rows).iloc[np.repeat([0, 1], TRIALS)]
    noised = LDPPerturber(domain, epsilon, insecure_seed=1, **options).fit_transform(X)
    if noised[0].nunique() > 200:
        noised = pd.qcut(noised[0], 40, labels=False, duplicates="drop")
    outputs = pd.factorize(pd.util.hash_pandas_object(noised, index=False))[0]
    a, hits, b, false_hits = (
        np.bincount(part, minlength=outputs.max() + 1) for part in np.split(outputs, 4)
    )
    order = np.argsort(-(a + 1) / (b + 10))

    def bounds(yes, no):
        yes, no, count = yes[order].cumsum(), no[order].cumsum(), TRIALS // 2
        low = stats.beta.ppf(0.0005, yes, count - yes + 1)
        return np.log(low / stats.beta.ppf(0.9995, no + 1, count - no))

    return bounds(hits, false_hits)[np.nanargmax(bounds(a, b))]


@pytest.mark.parametrize("epsilon", [0.1, 1, 4, 8])
@pytest.mark.parametrize("case", CASES)
def test_the_bound_stays_under_epsilon_and_comes_near_it(case, epsilon):
    assert 0.2 * epsilon < lower_bound(case, epsilon) < epsilon


@pytest.mark.parametrize("epsilon", [0.1, 1, 8])
@pytest.mark.parametrize("case", ["piecewise", "laplace", "categories"])
def test_it_catches_a_mechanism_that_spends_twice_as_much(case, epsilon, monkeypatch):
    honest = recipe.noise_for
    monkeypatch.setattr(recipe, "noise_for", lambda d, share, *rest: honest(d, 2 * share, *rest))
    assert lower_bound(case, epsilon) > epsilon


def test_it_catches_giving_each_column_the_whole_epsilon(monkeypatch):
    monkeypatch.setattr(recipe, "_shares", lambda labels, _: dict.fromkeys(labels, Fraction(1)))
    assert lower_bound("whole row", 1) > 1
