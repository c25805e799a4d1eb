import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from kedro_privacy import FeatureMinimizer, PrivacyError, PublishedStrategy
from samples import people_table


def kept(strategy, **options):
    options = {"coarsen": False, "random_state": 0, **options}
    minimizer = FeatureMinimizer(DecisionTreeClassifier(), strategy=strategy, **options)
    return minimizer.fit(*people_table()).report_.kept


@pytest.mark.parametrize("importance", ["shap", "mutual_information", "gini"])
def test_greedy_by_ratio_takes_the_useful_harmless_feature(importance):
    assert kept(PublishedStrategy("greedy", importance)) == ("signal",)


def test_ranking_by_identifiability_starts_with_the_least_identifying():
    assert set(kept(PublishedStrategy("greedy", "gini", "identifiability"))) <= {"signal", "noise"}


@pytest.mark.parametrize(
    "strategy",
    ["exhaustive", PublishedStrategy("hybrid", "gini", "utility", k=2, first_pass=False)],
)
def test_trying_subsets_finds_the_best(strategy):
    assert kept(strategy) == ("signal",)


def test_a_search_that_cannot_finish_is_refused_with_the_estimate():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 40)))
    with pytest.raises(PrivacyError, match=r"2\^40 subsets would take about [\d.e+]+ hours"):
        FeatureMinimizer(DecisionTreeClassifier(), strategy="exhaustive").fit(X, X[0] > 0)


def test_a_misspelt_option_is_named():
    with pytest.raises(PrivacyError, match="Did you mean 'greedy'"):
        kept("gredy")
