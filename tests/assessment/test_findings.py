"""What the analysis says of features and groups, on tables whose right answer is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from kedro_privacy import assess


def analysed(estimator, X, y, **policy):
    cut = len(X) * 3 // 4
    model = estimator.fit(X[:cut], y[:cut])
    policy |= {"train": (X[:cut], y[:cut]), "test": (X[cut:], y[cut:])}
    return assess(model, audit={"explain": False}, **policy)._evidence.predicate.measured.study


def test_a_group_that_alone_needs_the_dropped_feature_is_shown_to_be_hurt():
    rng = np.random.default_rng(0)
    minority = rng.random(4000) < 0.12
    X = pd.DataFrame({"main": rng.normal(size=4000), "own": rng.normal(size=4000) * minority})
    y = 4 * X["main"] + 1.5 * X["own"] + rng.normal(0, 0.3, 4000)
    people = pd.DataFrame({"group": np.where(minority, "few", "most"), "id": X.index}).join(X)
    study = analysed(
        LinearRegression(),
        X,
        y,
        threshold=0.05,
        sensitive=["group"],
        subject={"dataset": people, "column": "id"},
    )
    effects = {each.group: each for each in study.by_group}
    assert study.result.dropped == ("own",)
    assert effects["few"].hurt and not effects["most"].hurt
    # The mean size of a normal error is 0.8 of its deviation, which goes from 0.3 to 1.53.
    assert effects["few"].rise.estimate == pytest.approx(0.8 * (1.53 - 0.3), abs=0.25)


def test_interchangeable_features_are_linked_and_others_are_not():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"cm": rng.normal(170, 9, 600), "age": rng.normal(40, 9, 600)})
    X["inches"] = (X["cm"] / 2.54).round()
    study = analysed(LinearRegression(), X, X["cm"] + X["age"] + rng.normal(size=600))
    likes = {feature.name: feature.like for feature in study.features}
    assert likes == {"cm": ("inches",), "age": (), "inches": ("cm",)}


def test_the_rows_that_are_said_to_settle_a_feature_do():
    def noise_feature(rows):
        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["signal", "noise"])
        y = X["signal"] + rng.normal(0, 0.3, rows) > 0
        return analysed(LogisticRegression(), X, y).features[1]

    few = noise_feature(400)
    assert few.finding == "undetermined" and 300 < few.rows_to_tell < 10_000
    enough = noise_feature(2 * few.rows_to_tell)
    assert (enough.finding, enough.rows_to_tell) == ("removable", None)


def test_hide_keeps_the_feature_that_does_not_give_the_column_away():
    rng = np.random.default_rng(0)
    y, faith = rng.integers(0, 2, (2, 800))
    X = pd.DataFrame({"coarse": 10 * y + faith, "fine": 8 * y + rng.normal(size=800)})
    people = X.assign(faith=faith, id=X.index)
    policy = {"sensitive": ["faith"], "subject": {"dataset": people, "column": "id"}}
    assert analysed(LogisticRegression(), X, y, **policy).result.kept == ("coarse",)
    result = analysed(LogisticRegression(), X, y, hide="faith", **policy).result
    assert (result.objective, result.kept) == ("inference.faith", ("fine",))
    before, after = (
        view.risks["inference.faith"].reached for view in (result.before, result.after)
    )
    assert before.estimate == 1 and after.low < 0.5 < after.high
