"""Which rows made the model, where no training record says."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from kedro_privacy.assessment import clone_comparison
from kedro_privacy.assessment.inputs import Inputs
from kedro_privacy.assessment.memory_source import MemorySource
from kedro_privacy.assessment.repeated_rows import repeated_share
from kedro_privacy.assessment.training import TrainingInquiry
from kedro_privacy.assessment.training_record import column_digests
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.evidence.checks.training import training
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.minimization.scoring import Metric
from kedro_privacy.models.adapter import ModelAdapter
from records import SPLITS

FOREST, TREE = RandomForestClassifier(10), DecisionTreeClassifier()


def table(seed, rows=600, columns=3, classify=True):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    y = X["x0"] + X["x1"] + rng.normal(0, rng.uniform(0.5, 1.5), rows)
    return X, (y > 0.3).astype(int) if classify else y


def status(model, X, y, train, test, **settings):
    data = {"X_train": X.iloc[train], "y_train": y.iloc[train]}
    data |= {"X_test": X.iloc[test], "y_test": y.iloc[test]}
    policy = ModelPolicy.model_validate(SPLITS | settings)
    inputs, classify = Inputs(MemorySource("model", b"", data), policy), is_classifier(model)
    splits = [inputs.labeled(rows, data[rows.X], classify) for rows in (policy.train, policy.test)]
    # The scorer is called 41 times a model, and scikit-learn's own are slow to start.
    metric = Metric.of(lambda m, X, y: 1 - np.mean(np.abs(m.predict(X) - y)) / y.std(), classify)
    found = TrainingInquiry(inputs, ModelAdapter(model), *splits, metric, "digest").run(JobRunner())
    return training(found, policy).status.value


def trained(estimator, X, y, rows, seed=0):
    """With no seed of its own, as teams leave it. NumPy's global one keeps the test repeatable."""
    np.random.seed(1_000 + seed)
    return clone(estimator).fit(X.iloc[rows], y.iloc[rows])


def split(rows, seed):
    return train_test_split(np.arange(rows), test_size=0.3, random_state=seed)


@pytest.mark.parametrize("estimator", [FOREST, TREE, ExtraTreesRegressor(5)], ids=repr)
@pytest.mark.parametrize("mistake", ["another seed", "swapped", "both"])
def test_a_model_that_has_seen_its_test_rows_fails(estimator, mistake):
    X, y = table(0, classify=is_classifier(estimator))
    train, test = split(len(X), 0)
    seen = {"another seed": split(len(X), 1)[0], "swapped": test, "both": np.arange(len(X))}
    assert status(trained(estimator, X, y, seen[mistake]), X, y, train, test) == "fail"
    assert status(trained(estimator, X, y, train), X, y, train, test) == "pass"


@pytest.mark.parametrize("mistake", ["swapped", "both"])
def test_so_does_a_linear_one_whose_score_hardly_shows_it(mistake):
    X, y = table(1)
    train, test = split(len(X), 0)
    model = trained(LogisticRegression(), X, y, test if mistake == "swapped" else np.arange(600))
    assert status(model, X, y, train, test) == "fail"


def test_the_policy_can_allow_a_fit_on_all_rows_and_that_excuses_no_swap():
    X, y = table(2)
    train, test = split(len(X), 0)
    for rows, expected in ((np.arange(len(X)), "pass"), (test, "fail")):
        model = trained(LogisticRegression(), X, y, rows)
        assert status(model, X, y, train, test, refit_on_all_rows=True) == expected


def test_a_model_of_exact_values_does_not_pass_as_one_of_ranges():
    X, y = table(3)
    train, test = split(len(X), 0)
    ranges = X.round()
    for estimator, settings in ((KNeighborsClassifier(25), {}), (FOREST, {"coarsen": True})):
        stale, fresh = (trained(estimator, each, y, train) for each in (X, ranges))
        assert status(stale, ranges, y, train, test, **settings) == "inconclusive"
        assert status(fresh, ranges, y, train, test, **settings) == "pass"


def honest_blocks(count):
    estimators = [
        *(FOREST, RandomForestClassifier(8, min_samples_leaf=5), ExtraTreesRegressor(5), TREE),
        GradientBoostingClassifier(n_estimators=10, subsample=0.7),
        *(SGDClassifier(), LogisticRegression(), Ridge(), KNeighborsClassifier()),
    ]
    blocked = 0
    for seed in range(count):
        estimator, rows = estimators[seed % len(estimators)], (200, 500, 1200, 300)[seed % 4]
        X, y = table(seed, rows, columns=2 + seed % 7, classify=is_classifier(estimator))
        train, test = split(rows, seed)
        # Every fifth team keeps some training rows back to tune on.
        own = train[: len(train) * 9 // 10] if seed % 5 == 0 and seed % 9 < 8 else train
        blocked += status(trained(estimator, X, y, own, seed), X, y, train, test) != "pass"
    return blocked


@pytest.mark.slow
def test_honest_models_are_not_caught(monkeypatch):
    assert honest_blocks(200) <= 2
    monkeypatch.setattr(clone_comparison, "_MIN_Z", 0)
    monkeypatch.setattr(clone_comparison, "_MIN_SHARE_OF_GAIN", 0)
    assert honest_blocks(40) > 2


def shares(rows):
    return repeated_share(*train_test_split(rows, random_state=0))


def survey(rows, questions, answers):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.integers(0, answers, (rows, questions))).assign(
        y=rng.random(rows) < 0.3
    )


@pytest.mark.parametrize(
    "rows",
    [table(0, columns=2)[0].assign(y=table(0)[1]), survey(600, 12, 5)],
    ids=["exact", "codes"],
)
def test_rows_that_were_repeated_before_the_split_are_found(rows):
    upsampled = pd.concat([rows, rows[rows["y"] > 0].sample(300, replace=True, random_state=0)])
    joined = rows.loc[rows.index.repeat(3)]
    assert shares(rows) == 0
    assert 0.3 < shares(upsampled.reset_index(drop=True)) < 0.7
    assert shares(joined.reset_index(drop=True)) > 0.9


@pytest.mark.parametrize(
    "rows",
    [
        survey(3000, 4, 4),
        survey(3000, 7, 4),
        pd.get_dummies(survey(3000, 6, 4), columns=range(6)),
        table(0, 3000)[0][["x0"]].round(2).assign(y=lambda rows: rows["x0"] > 0),
    ],
    ids=["crowded", "thin", "one-hot", "one rounded number"],
)
def test_rows_that_are_equal_by_chance_are_no_copies(rows):
    train, test = train_test_split(rows, random_state=0)
    assert len(test.merge(train.drop_duplicates())) > 0.05 * len(test)
    assert shares(rows) == 0
    assert repeated_share(train.reset_index(drop=True), test.reset_index(drop=True)) == 0


def customers(rows):
    """One rounded amount and two codes: so dense that every row has near misses."""
    rng = np.random.default_rng(0)
    found = pd.DataFrame({"amount": rng.uniform(20, 120, rows).round(1)})
    found = found.assign(plan=rng.integers(0, 3, rows), months=rng.integers(0, 24, rows))
    return found.assign(y=rng.random(rows) < 0.25)


def test_upsampling_is_found_in_a_large_narrow_table():
    rows = customers(6000)
    extra = rows[rows["y"]].sample(3000, replace=True, random_state=0)
    assert shares(rows) == 0
    assert shares(pd.concat([rows, extra], ignore_index=True)) > 0.3


def test_events_that_really_recur_are_no_copies():
    rows = customers(6000)
    times = np.random.default_rng(0).zipf(2.0, len(rows)).clip(max=300)
    assert shares(rows.loc[rows.index.repeat(times)].reset_index(drop=True)) == 0


@pytest.mark.parametrize(("label", "expected"), [("the person's", "fail"), ("the row's", "pass")])
def test_a_join_that_repeats_each_persons_label_is_found_through_the_subject(label, expected):
    X, y = table(5)
    people = np.arange(len(X)) // 4
    if label == "the person's":
        y = pd.Series(y.to_numpy()[people])
    train, test = split(len(X), 0)
    X = X.set_axis(pd.Index(people, name="person"))
    y = y.set_axis(X.index)
    model = trained(LogisticRegression(), X, y, train)
    assert status(model, X, y, train, test, subject={"column": "person"}) == expected


def test_a_clone_cannot_stand_for_a_refitted_model_whose_weights_are_not_named():
    X, y = table(6)
    train, test = split(len(X), 0)
    model = LogisticRegression().fit(X, y, sample_weight=np.where(y, 6, 1))
    assert status(model, X, y, train, test, refit_on_all_rows=True) == "inconclusive"


def test_a_test_split_that_grew_into_the_training_rows_fails():
    X, y = table(7, rows=2000)
    before, now = (
        train_test_split(np.arange(len(X)), test_size=size, random_state=0) for size in (0.2, 0.25)
    )
    assert status(trained(RandomForestClassifier(30), X, y, before[0]), X, y, *now) == "fail"


def test_in_a_crowded_table_copies_show_by_their_row_numbers():
    rows = survey(3000, 4, 4)
    assert shares(pd.concat([rows, rows[rows["y"]]])) > 0.9


def test_a_table_is_known_again_after_a_trip_through_a_csv(tmp_path):
    rows = table(0)[0].assign(town=pd.Categorical(["a", "b", None] * 200), n=np.int8(3))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert column_digests(pd.read_csv(tmp_path / "rows.csv")) == column_digests(rows)
    assert column_digests(rows[["x0"]].to_numpy()) == column_digests(rows)[:1]
    assert not set(column_digests(rows[::-1])[:4]) & set(column_digests(rows))
