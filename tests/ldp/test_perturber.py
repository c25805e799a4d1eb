import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import Parallel, delayed
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from kedro_privacy import (
    Categorical,
    Date,
    FeatureMinimizer,
    LDPPerturber,
    Numeric,
    PrivacyError,
    PrivacyWarning,
)
from samples import people_table

quiet = pytest.mark.filterwarnings("ignore::kedro_privacy.PrivacyWarning")
SCHEMA = {
    "age": Numeric(17, 90),
    "sex": Categorical(["Female", "Male"]),
    "joined": Date("2020-01-01", "2025-01-01"),
    "owner": Categorical([False, True]),
}
CLEAN = {"age": 40, "sex": "Male", "joined": "2021-03-04", "owner": True}
REPEATABLE_ONLY = {
    "check_methods_sample_order_invariance": "A row's noise depends on its place in the stream.",
    "check_methods_subset_invariance": "A row's noise depends on its place in the stream.",
}


def table(rows=200, **cells):
    return pd.DataFrame([CLEAN | cells] * rows)


def noised(X, schema=SCHEMA, epsilon=8, **options):
    return LDPPerturber(schema, epsilon, insecure_seed=0, **options).fit_transform(X)


@quiet
@parametrize_with_checks([LDPPerturber(Numeric(-3, 3), 4, insecure_seed=0)])
def test_passes_scikit_learns_checks(estimator, check):
    if reason := REPEATABLE_ONLY.get(check.func.__name__):
        pytest.xfail(reason)
    check(estimator)


def test_at_epsilon_2_the_default_has_under_half_the_error_of_laplace():
    X = np.random.default_rng(0).random((200_000, 1))
    default, laplace = (
        np.mean((noised(X, Numeric(0, 1), 2, mechanism=name) - X) ** 2)
        for name in ("piecewise", "laplace")
    )
    assert laplace == pytest.approx(2 / 2**2, rel=0.03)
    assert default < laplace / 2


@pytest.mark.parametrize("options", [{}, {"mechanism": "gaussian", "delta": 1e-5}])
def test_output_is_unbiased_unless_clipped(options):
    X = np.full((200_000, 1), 11.3)
    free, clipped = (noised(X, Numeric(10, 20), 2, clip=clip, **options) for clip in (False, True))
    error = 4 * free.std() / len(X) ** 0.5
    assert abs(free.mean() - 11.3) < error < clipped.mean() - 11.3
    assert (clipped.min(), clipped.max()) == (10, 20)


@quiet
@pytest.mark.parametrize(
    ("bad", "stands_for"),
    [
        ({"age": np.nan}, {"age": 53.5}),
        ({"age": "n/a"}, {"age": 53.5}),
        ({"age": np.inf}, {"age": 90}),
        ({"age": -1e300}, {"age": 17}),
        ({"sex": "Martian"}, {"sex": "Female"}),
        ({"sex": None}, {"sex": "Female"}),
        ({"joined": "1901-01-01"}, {"joined": "2020-01-01"}),
        ({"joined": "03/04/2021"}, {"joined": "2022-07-02 12:00"}),
    ],
)
def test_bad_cells_become_a_fixed_value_before_the_noise_and_warn(bad, stands_for):
    with pytest.warns(PrivacyWarning, match="before the noise") as caught:
        found = noised(table(**bad))
    pd.testing.assert_frame_equal(found, noised(table(**stands_for)))
    assert "Martian" not in str(caught[0].message)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "spelling",
    [
        {"sex": "  mALE "},
        {"age": " 40 "},
        {"owner": "Yes"},
        {"owner": 1.0},
        {"joined": "2021/03/04"},
        {"joined": pd.Timestamp("2021-03-04 01:00", tz="Europe/Paris")},
    ],
)
def test_other_spellings_give_the_same_result(spelling):
    pd.testing.assert_frame_equal(noised(table(**spelling)), noised(table()))


@quiet
@given(
    st.lists(
        st.none() | st.floats() | st.integers() | st.text(max_size=6) | st.booleans(),
        min_size=1,
        max_size=5,
    )
)
def test_no_cell_changes_the_shape_or_the_types(cells):
    X = pd.DataFrame({name: pd.Series(cells, dtype=object) for name in SCHEMA})
    found = noised(X)
    assert found.shape == X.shape and not found.isna().any().any()
    assert found.dtypes.equals(noised(table()).dtypes)


@pytest.mark.filterwarnings("error")
def test_missing_unknown_and_buckets_are_values_inside_the_mechanism():
    domain = Categorical({"Europe": ["FR", "de"], "Asia": ["JP"]}, other="Else", missing=True)
    X = pd.DataFrame({"c": ["fr", "DE", "JP", "BR", None] * 2000})
    found = noised(X, domain, 3)["c"].astype(object).fillna("none")
    assert set(found) == {"Europe", "Asia", "Else", "none"}
    kept = found == ["Europe", "Europe", "Asia", "Else", "none"] * 2000
    assert kept.mean() == pytest.approx(math.exp(3) / (math.exp(3) + 3), abs=0.015)


def test_shares_set_each_columns_epsilon():
    X = pd.DataFrame({"a": [1] * 50_000, "b": 1})
    found = noised(X, Categorical([0, 1]), 4, split={"a": 3, "b": 1, "absent": 9}).mean()
    assert np.log(found / (1 - found)).tolist() == pytest.approx([3, 1], abs=0.07)


def test_sampling_reports_one_random_column_a_row():
    sent = noised(table(4000), split="sample").notna()
    assert (sent.sum(axis=1) == 1).all()
    assert sent.mean().tolist() == pytest.approx([0.25] * 4, abs=0.03)


def test_identical_columns_calls_and_workers_get_independent_noise():
    X = pd.DataFrame({"a": np.full(20_000, 0.5), "b": 0.5})

    def most_correlation(**options):
        fitted = LDPPerturber(Numeric(0, 1), 2, **options).fit(X)
        outputs = Parallel(2, backend="multiprocessing")(delayed(fitted.transform)(X) for _ in "ab")
        return np.abs(np.corrcoef(np.hstack([*outputs, fitted.transform(X)]).T) - np.eye(6)).max()

    assert most_correlation() < 0.05 < 0.99 < most_correlation(insecure_seed=0)


def test_fit_learns_nothing_from_values():
    one, other = (LDPPerturber(SCHEMA, 4).fit(X) for X in (table(), table(7, age=88, sex="?")))
    assert pickle.dumps(one) == pickle.dumps(other)


def test_the_index_stays_and_the_input_is_not_touched():
    X = table(3).set_axis(["x", "y", "x"]).assign(note=[1, 2, 3])
    X.attrs["secret"], before = "name", X.copy()
    found = noised(X, passthrough=["note"])
    pd.testing.assert_frame_equal(X, before)
    assert found["note"].equals(X["note"]) and not found.attrs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"epsilon": each}, "finite number above 0") for each in (0, -1, np.inf, np.nan, "4")),
        ({"epsilon": 1e-9}, "under the limit"),
        ({"schema": {"Age": Numeric(0, 1)}}, "does not declare 'age'.*Did you mean 'Age'"),
        ({"schema": {"age": (17, 90)}}, "'age' has a tuple"),
        ({"mechanism": "laplase"}, "Did you mean 'laplace'"),
        ({"mechanism": "gaussian"}, "needs a delta"),
        ({"delta": 1e-6}, "no other takes one"),
        ({"split": {"age": 1}}, "no share to 'sex'"),
        ({"passthrough": ["agee"]}, "Did you mean 'age'"),
        ({"max_rows": 3}, "needs subject_column"),
        ({"ledger": "file.sqlite"}, "must be a PrivacyLedger"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(PrivacyError, match=message):
        LDPPerturber(**{"schema": SCHEMA, "epsilon": 4} | options).fit(table())


def test_a_new_column_or_a_new_epsilon_after_fit_is_refused():
    fitted = LDPPerturber(SCHEMA, 4).fit(table())
    with pytest.raises(PrivacyError, match="differs in 'name'"):
        fitted.transform(table(name="Ada"))
    with pytest.raises(PrivacyError, match="changed after fit"):
        fitted.set_params(epsilon=1).transform(table())


def test_a_persons_rows_add_up_and_more_than_the_cap_are_refused():
    X = table(6).assign(who=["a", "a", "b", "b", "c", " c"])
    fitted = LDPPerturber(SCHEMA, 2, subject_column="who", max_rows=2).fit(X)
    assert list(fitted.transform(X)) == list(fitted.get_feature_names_out()) == list(SCHEMA)
    assert (fitted.guarantee_.unit, fitted.guarantee_.epsilon_by_person) == ("person", 4)
    with pytest.raises(PrivacyError, match="more than max_rows=2"):
        fitted.transform(X.assign(who="a"))
    fitted.set_params(mechanism="gaussian", delta=1e-6).fit(X)
    assert fitted.guarantee_.delta_by_person == pytest.approx(1e-6 * (1 + math.exp(2)))


def test_the_guarantee_says_what_it_leaves_out():
    def sentence(epsilon=4, **options):
        return str(LDPPerturber(SCHEMA, epsilon, **options).fit(table()).guarantee_)

    assert "k rows gets k times" in sentence()
    assert sentence(passthrough="age").startswith("Whole rows are NOT protected")
    assert sentence(insecure_seed=0).startswith("No guarantee")
    with pytest.warns(PrivacyWarning, match="above 10.*162,755"):
        sentence(12)


def test_follows_the_minimiser_in_a_pipeline():
    X, y, person = people_table()
    minimizer = FeatureMinimizer(DecisionTreeClassifier(), subject_column="who", random_state=0)
    schema = dict.fromkeys(X, Numeric(-5, 105)) | {"signal": Numeric(-5, 15)}
    pipeline = make_pipeline(
        minimizer, LDPPerturber(schema, 8), DecisionTreeClassifier(max_depth=1)
    )
    assert pipeline.fit(X.assign(who=person), y).score(X, y) > 0.9
    assert pipeline[1].guarantee_.columns == minimizer.report_.kept != tuple(X)
    assert "minimiser" in str(pipeline[1].guarantee_)
    with pytest.raises(PrivacyError, match="unnamed columns"):
        LDPPerturber(schema, 8).fit(X[["signal"]].to_numpy())


def test_needs_little_more_memory_than_its_output():
    X = pd.DataFrame(np.random.default_rng(0).random((500_000, 4)))
    tracemalloc.start()
    noised(X, Numeric(0, 1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * X.memory_usage().sum()
