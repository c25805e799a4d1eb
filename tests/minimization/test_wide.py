import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from kedro_privacy import CollectionSpec, FeatureMinimizer, LDPPerturber, Numeric, PrivacyLedger
from kedro_privacy.tables.levels import Ranges


def test_a_spec_gives_the_same_for_sparse_and_dense_input():
    X = sparse.random(200, 400, 0.1, "csr", random_state=0)
    spec = CollectionSpec({"x7": Ranges(cuts=(0.5,), values=(0, 0.75)), "x3": None})
    np.testing.assert_array_equal(spec.transform(X).toarray(), spec.transform(X.toarray()))
    assert spec.to_contract().to_schema()["x7"].draft


def test_sparse_dummies_can_be_minimised():
    X = pd.get_dummies(pd.Series(np.arange(400) % 4), sparse=True).add_prefix("is")
    fitted = FeatureMinimizer(LogisticRegression(), random_state=0).fit(X, np.arange(400) % 4 == 1)
    assert list(fitted.get_feature_names_out()) == ["is1"]


def test_trial_fits_spend_nothing_of_a_ledger(tmp_path):
    X, ledger = np.random.default_rng(0).random((200, 2)), PrivacyLedger(tmp_path / "l", epsilon=8)
    model = make_pipeline(LDPPerturber(Numeric(0, 1), 8, ledger=ledger), LogisticRegression())
    FeatureMinimizer(model, coarsen=False, random_state=0).fit(X, X[:, 0] > 0.5)
    assert ledger.spent.epsilon == 0
