import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, get_scorer

from kedro_privacy.minimization.choice import Choice
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.scoring import Holdout, Metric
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.tables.labeled_data import labeled_data
from kedro_privacy.tables.splits import Split


def holdout(metric, rows=400, seed=0, strength=(1.5, 0.8), cut=None):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    data = labeled_data(X, X @ strength + rng.normal(size=rows) > 0.5, classify=True)
    split = Split(np.arange(rows // 2), np.arange(rows // 2, rows))
    model = ModelAdapter(LogisticRegression(), "array", decision_threshold=cut)
    return Holdout.of(model, data, split, metric, seed)


def loss_without_second_column(holdout):
    full = Choice.fixed(CollectionPlan((0, 1)), [holdout])
    return full.instead(CollectionPlan((0,))).loss(full)


@pytest.mark.parametrize("scoring", ["f1", "roc_auc", "neg_log_loss", "average_precision"])
def test_replayed_predictions_score_as_scikit_learn_does(scoring):
    h = holdout(Metric.of(scoring, classify=True))
    model = LogisticRegression().fit(h.train.load().X, h.train.load().y)
    half = h.test.load().take(h.halves.halves[3])
    expected = [get_scorer(scoring)(model, part.X, part.y) for part in (h.test.load(), half)]
    found = h.scores(CollectionPlan((0, 1)), intervals=True).metric
    assert found[0] == pytest.approx(expected[0])
    # The AUC of a half is a first-order approximation.
    assert found[4] == pytest.approx(expected[1], abs=0.005 if scoring == "roc_auc" else 1e-9)


def test_the_decision_threshold_moves_the_cut():
    h = holdout(Metric.of("f1", classify=True), cut=0.2)
    chances = (
        LogisticRegression()
        .fit(h.train.load().X, h.train.load().y)
        .predict_proba(h.test.load().X)[:, 1]
    )
    assert h.estimate(CollectionPlan((0, 1))) == pytest.approx(
        f1_score(h.test.load().y, chances >= 0.2)
    )


def test_the_loss_interval_covers_the_loss_on_endless_rows():
    def accuracy(model, X, y):
        return np.mean(model.predict(X) == y)

    rng = np.random.default_rng(99)
    X = rng.normal(size=(100_000, 2))
    y = X @ (1.5, 0.8) + rng.normal(size=len(X)) > 0.5
    covered, covered_if_halved = [], []
    for seed in range(80):
        h = holdout(Metric.of(accuracy, classify=True), rows=800, seed=seed)
        full, less = (
            accuracy(h.fit(CollectionPlan(c)).estimator, X[:, c], y) for c in ((0, 1), (0,))
        )
        loss = loss_without_second_column(h)
        error, half = abs(1 - less / full - loss.estimate), loss.high - loss.estimate
        covered.append(error <= half)
        covered_if_halved.append(error <= half / 2)
    assert np.mean(covered) >= 0.92
    assert np.mean(covered_if_halved) < 0.85


def test_agreement_on_a_few_rows_is_no_proof_of_no_loss():
    h = holdout(Metric.of("accuracy", classify=True), rows=60, strength=(1000, 0))
    assert loss_without_second_column(h).high >= 3 / 30
