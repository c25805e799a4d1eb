import numpy as np
import pandas as pd
import pytest

from kedro_privacy import Categorical, Date, LDPPerturber, Numeric, PrivacyError

RUNS, ROWS = 60, 1500
SCHEMA = {
    "pay": Numeric(0, 10),
    "debt": Numeric(0, 1, missing=True),
    "job": Categorical(["a", "b", "c", "nobody"], missing=True),
    "owner": Categorical([False, True]),
}


def people(seed):
    rng = np.random.default_rng(seed)
    job = rng.choice(np.array(["a", "b", "c", None]), ROWS, p=[0.6, 0.2, 0.1, 0.1])
    debt = np.where(rng.random(ROWS) < 0.25, np.nan, rng.random(ROWS) < 0.8)
    pay = 10 * (rng.random(ROWS) < 0.1)
    return pd.DataFrame({"pay": pay, "debt": debt, "job": job, "owner": job == "a"})


QUESTIONS = {
    "means": (lambda p, X: p.estimate_means(X), [1.0, 0.8]),
    "job": (lambda p, X: p.estimate_frequencies(X, "job"), [0.6, 0.2, 0.1, 0, 0.1]),
    "owner": (lambda p, X: p.estimate_frequencies(X, "owner"), [0.4, 0.6]),
    "debt": (lambda p, X: p.estimate_frequencies(X, "debt").iloc[[0, -2, -1]], [0.15, 0.6, 0.25]),
    "joint": (
        lambda p, X: p.estimate_frequencies(X, ["owner", "job"]),
        [0, 0.2, 0.1, 0, 0.1, 0.6, 0, 0, 0, 0],
    ),
}


def coverage(question, reader_epsilon=6, **options):
    ask, truth = QUESTIONS[question]
    reader, found = LDPPerturber(SCHEMA, reader_epsilon, **options).fit(people(0)), []
    for seed in range(RUNS):
        noised = LDPPerturber(SCHEMA, 6, insecure_seed=seed, **options).fit_transform(people(seed))
        found.append(ask(reader, noised).to_numpy(float).T)
    _, low, high = np.swapaxes(found, 0, 1)
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


@pytest.mark.parametrize(
    ("question", "options", "widest"),
    [
        ("means", {}, 0.5),
        ("means", {"split": "sample"}, 0.5),
        ("means", {"mechanism": "laplace"}, 1.2),
        ("job", {}, 0.1),
        ("job", {"split": "sample"}, 0.15),
        ("owner", {"split": "sample"}, 0.11),
        ("debt", {}, 0.25),
        ("joint", {}, 0.1),
    ],
)
def test_intervals_cover_the_truth_and_are_narrow(question, options, widest):
    covered, width = coverage(question, **options)
    assert covered >= 0.9 and width < widest


def test_that_check_catches_inverting_the_wrong_channel():
    assert coverage("job", reader_epsilon=9)[0] < 0.6


def test_dates_come_back_as_dates():
    X = pd.DataFrame({"day": pd.Timestamp("2021-06-01")}, range(20_000))
    perturber = LDPPerturber(Date("2020-01-01", "2024-01-01"), 4, insecure_seed=0)
    estimate, low, high = perturber.estimate_means(perturber.fit_transform(X)).loc["day"]
    assert low < X["day"][0] < high < estimate + pd.Timedelta(days=10)


def test_a_table_saved_as_csv_gives_the_same_estimates(tmp_path):
    perturber = LDPPerturber(SCHEMA, 6, insecure_seed=0)
    noised = perturber.fit_transform(people(0))
    noised.to_csv(tmp_path / "noised.csv", index=False)
    for ask, _ in QUESTIONS.values():
        again = ask(perturber, pd.read_csv(tmp_path / "noised.csv"))
        pd.testing.assert_frame_equal(again, ask(perturber, noised))


def test_tables_that_would_give_wrong_estimates_are_refused():
    perturber = LDPPerturber(SCHEMA, 6).fit(people(0))
    with pytest.raises(PrivacyError, match="cannot output"):
        perturber.estimate_means(people(0))
    clipped = LDPPerturber(SCHEMA, 6, clip=True)
    with pytest.raises(PrivacyError, match="Clipping biases"):
        clipped.estimate_means(clipped.fit_transform(people(0)))
