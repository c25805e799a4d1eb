import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from kedro_privacy import CollectionSpec, FeatureMinimizer, PrivacyError, PrivacyWarning
from kedro_privacy.minimization.choice import Choice
from kedro_privacy.minimization.crossfit import CrossFit
from kedro_privacy.minimization.scales import roundest
from samples import people_table

TREE = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough"),
    DecisionTreeClassifier(),
)


def applicants(rows=2000):
    """The label is whether someone is 40 or more and has one of three jobs."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 70, rows).astype("int16"),
            "job": rng.choice(list("abcdef"), rows),
            "height": rng.normal(170, 9, rows).astype("float32"),
        },
        index=np.arange(rows)[::-1],
    )
    X.iloc[:3, 1] = "astronaut"
    return X, (X["age"] >= 40) & X["job"].isin(list("ace"))


@pytest.fixture(scope="module")
def fitted():
    return FeatureMinimizer(TREE, random_state=0).fit(*applicants())


def test_it_finds_the_true_cut_and_the_true_groups(fitted):
    rules = fitted.spec_.columns
    assert list(rules) == ["age", "job"]
    assert rules["age"].cuts == (40,)
    assert {frozenset(group) for group in rules["job"].groups} == {
        frozenset("ace"),
        frozenset("bdf"),
    }
    assert fitted.report_.after.risks["singling_out"].reached.estimate == 0


def test_output_stays_in_its_units_and_types(fitted):
    X, _ = applicants()
    output = fitted.transform(X)
    assert output.index.equals(X.index)
    assert output.dtypes.equals(X.dtypes[:2])
    assert (output["age"] >= 40).equals(X["age"] >= 40)
    assert output["age"].between(18, 70).all()
    assert fitted.transform(output).equals(output)


def test_missing_stays_missing_and_unknown_categories_join_a_group(fitted):
    X = pd.DataFrame(
        {"age": pd.array([None, 200, 39], "Int64"), "job": pd.Categorical([None, "pilot", "C "])}
    )
    with pytest.warns(PrivacyWarning, match="1 of 2"):
        output = fitted.transform(X)
    assert output.isna().sum().tolist() == [1, 1]
    assert output["age"].dtype == "Int64"
    assert set(output["job"].cat.categories) == set(fitted.spec_.columns["job"].outputs)
    assert output["job"][2] in "ace"


def test_a_range_never_holds_just_a_few_people():
    person = np.repeat(np.arange(40), 20)
    X = pd.DataFrame({"weight": 50 + person})
    minimizer = FeatureMinimizer(DecisionTreeClassifier(), threshold=0.1, random_state=0)
    minimizer.fit(X, (person >= 20) | (person == 3), subjects=person)
    assert minimizer.report_.coarsened
    assert minimizer.transform(X)["weight"].value_counts().min() >= 10 * 20


def test_a_rare_category_is_not_stored(fitted):
    assert b"astronaut" not in pickle.dumps(fitted)


def test_the_spec_rebuilds_the_transformer_without_data_and_becomes_a_contract(fitted, tmp_path):
    X, _ = applicants()
    fitted.spec_.save(tmp_path / "spec.yml")
    spec = CollectionSpec.load(tmp_path / "spec.yml")
    assert spec.transform(X).equals(fitted.transform(X))
    spec.to_contract().validate(spec.transform(X))
    with pytest.raises(PrivacyError, match="in_set on 'age'"):
        spec.to_contract().validate(X[["age", "job"]])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("{ranges: {cuts: [5, 3], values: [1, 4, 6]}}", "line 2.*must rise"),
        ("{ranges: {cuts: [5], values: [6, 7]}}", "inside its own range"),
        ("{categories: {groups: [[a], [a, b]], other: a}}", "two groups"),
        ("{range: {}}", "Did you mean 'ranges'"),
    ],
)
def test_a_wrongly_edited_spec_is_refused(tmp_path, column, message):
    (tmp_path / "spec.yml").write_text(f"columns:\n  age: {column}\n")
    with pytest.raises(PrivacyError, match=message):
        CollectionSpec.load(tmp_path / "spec.yml")


def test_coarsening_hides_people_where_dropping_cannot():
    X, y, person = people_table()
    risks = [
        FeatureMinimizer(DecisionTreeClassifier(), coarsen=coarsen, random_state=0)
        .fit(X[["leaky", "noise"]], y, subjects=person)
        .report_.after.risks["identification"]
        for coarsen in (False, True)
    ]
    assert risks[0].reached.estimate > 0.9
    assert risks[1].reached.estimate < 2 * risks[1].baseline


@pytest.mark.parametrize("broken", [False, True])
def test_the_threshold_holds_on_fresh_rows_and_would_not_without_confirming(broken, monkeypatch):
    if broken:
        monkeypatch.setattr(Choice, "holds", lambda *_: True)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(22_000, 4))
    y = X @ (3, 2, 1, 0) + rng.normal(size=len(X))
    minimizer = FeatureMinimizer(LinearRegression(), threshold=0.05, random_state=0).fit(
        X[:2000], y[:2000]
    )
    full, coarse = (
        LinearRegression().fit(view[:2000], y[:2000]).score(view[2000:], y[2000:])
        for view in (X, minimizer.transform(X))
    )
    assert minimizer.report_.coarsened
    assert (1 - coarse / full <= 0.06) is not broken


def test_kept_columns_stay_exact_and_groups_stay_together():
    X, y = applicants()
    kept = FeatureMinimizer(TREE, keep=["age"], random_state=0).fit(X, y)
    assert kept.transform(X)["age"].equals(X["age"])
    grouped = FeatureMinimizer(TREE, feature_groups=[["age", "height"]], random_state=0).fit(X, y)
    assert grouped.report_.kept == ("age", "job", "height")
    assert grouped.transform(X)["height"].nunique() <= 3


def test_the_curve_comes_from_one_search_and_plots(monkeypatch):
    searches, search = [], CrossFit.__init__
    monkeypatch.setattr(CrossFit, "__init__", lambda *given: searches.append(search(*given)))
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 8, (1500, 5))).add_prefix("<b>")
    y = X @ (8, 4, 2, 1.2, 0.5) + rng.normal(size=len(X))
    minimizer = FeatureMinimizer(LinearRegression(), coarsen=False, random_state=0).fit(X, y)
    curve = minimizer.report_.curve
    assert len(searches) == 1
    assert [point.threshold for point in curve] == [0, 0.01, 0.03, 0.1, 0.3, 1]
    assert [point.features for point in curve] == [5, 4, 3, 2, 1, 1]
    given_up = [
        curve[0].risk.estimate - curve[3].risk.estimate,
        curve[0].score.estimate - curve[3].score.estimate,
    ]
    assert curve[3].effectiveness == pytest.approx(np.log(given_up[0] / given_up[1]))
    assert curve[0].effectiveness is None
    assert list(minimizer.plot().lines[0].get_xdata()) == [point.score.estimate for point in curve]
    assert "<b>" not in minimizer.report_._repr_html_()


@pytest.mark.slow
def test_wide_sparse_bits_stay_sparse():
    X = sparse.random(800, 3000, 0.01, "lil", rng=0)
    X[:, [7, 2500]] = np.random.default_rng(0).random((800, 2)) < 0.3
    X = (X.tocsr() > 0).astype(float)
    y = X[:, [7, 2500]].toarray().any(axis=1)
    minimizer = FeatureMinimizer(DecisionTreeClassifier(), random_state=0).fit(X, y)
    assert minimizer.get_support(indices=True).tolist() == [7, 2500]
    assert (minimizer.transform(X) != X[:, [7, 2500]]).nnz == 0


@given(st.floats(-1e9, 1e9), st.floats(1e-6, 1e6))
def test_rounding_stays_in_its_interval_and_is_idempotent(low, width):
    found = roundest(low, low + width, low + width / 2)
    assert low <= found <= low + width
    assert roundest(found, found, found) == found


def test_rounding_takes_the_fewest_digits():
    assert [roundest(38.2, 41.7, 39), roundest(0.01234, 0.01271, 0.0125)] == [40, 0.0125]
