"""`transform` gives the right value, or warns, or refuses, however the batch was read."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from kedro_privacy import CollectionSpec, FeatureMinimizer, PrivacyError, PrivacyWarning
from kedro_privacy.tables.coarsening import COARSENED_ATTR, coarsen
from kedro_privacy.tables.levels import Groups, Ranges
from number_types import FRACTIONAL, WHOLE, numbers

pytestmark = pytest.mark.filterwarnings("error")
HUNDRED = Ranges(cuts=[100], values=[50, 300])


def apart(*categories):
    return Groups(groups=[[each] for each in categories], other=categories[0])


def served(rule, column):
    output = CollectionSpec({"c": rule}).transform(pd.DataFrame({"c": column}))["c"]
    return [None if pd.isna(each) else each for each in output]


def csv(*cells):
    return pd.read_csv(io.StringIO("".join(f"{cell},x\n" for cell in ["c", *cells])))["c"]


@pytest.mark.parametrize("odd", ["", "?", "1.5"])
@pytest.mark.parametrize(
    ("rule", "cells", "right"),
    [
        (apart("1", "2"), ["2", "1"], ["2", "1"]),
        (apart(1, 2), ["2", "1"], [2, 1]),
        (apart("10115", "01067"), ["01067", "10115"], ["01067", "10115"]),
        (apart("A", "4.10"), ["4.10", "a "], ["4.10", "A"]),
        (apart(False, True), ["True", "False"], [True, False]),
        (apart("FALSE", "TRUE"), ["TRUE", "FALSE"], ["TRUE", "FALSE"]),
    ],
)
def test_a_row_gets_the_same_value_alone_and_in_any_batch(rule, cells, right, odd):
    assert [served(rule, csv(cell))[0] for cell in cells] == right
    assert served(rule, csv(*cells * 10, odd))[:2] == right


@pytest.mark.parametrize(
    ("rule", "column", "right"),
    [
        (apart("1", "02"), csv("1", "", "02"), ["1", None, "02"]),
        (apart(0.1, 0.7), np.float32([0.7, 0.1]), [0.7, 0.1]),
        (apart(0.1, 0.7), [Decimal("0.70"), None], [0.7, None]),
        (apart("2024-01-01", "2024-01-02"), pd.to_datetime(["2024-01-02"]), ["2024-01-02"]),
        (apart("a", "b"), ["rare", *["b"] * 20], ["a", *["b"] * 20]),
        (apart("a", "b"), pd.Series([], dtype=object), []),
        (HUNDRED, ["120", " 5 ", " ", None], [300, 50, None, None]),
    ],
)
def test_what_can_be_read_is_read_without_a_warning(rule, column, right):
    assert served(rule, column) == right


@pytest.mark.parametrize(
    ("rule", "column", "message"),
    [
        (apart("Female", "Male"), ["F", "Zebulon"], r"2 of 2 value\(s\) are in no group"),
        (apart("Female", "Male"), ["Female"] * 8 + ["Zebulon"] * 2, "2 of 10"),
        (apart("a", "b"), ["a", *(f"Zebulon{n}" for n in range(30))], "30 of 31"),
        (apart("1", "01"), csv("01"), r"1 value\(s\) fit several groups"),
        (apart("SE", False), ["NO", "SE"], "1 text value.*quote them"),
        (apart("a", "b"), ["a", " "], "1 blank"),
    ],
)
def test_a_doubtful_reading_warns_with_counts_only_and_the_search_does_not(rule, column, message):
    with pytest.warns(PrivacyWarning, match=message) as caught:
        output = served(rule, column)
    assert "Zebulon" not in str(caught[0].message)
    assert coarsen(pd.Series(column), rule).tolist() == output


def test_unquoted_yes_and_no_stay_apart(tmp_path):
    path = tmp_path / "spec.yml"
    path.write_text("columns: {c: {categories: {groups: [[yes], [no]], other: no}}}")
    rule = CollectionSpec.load(path).columns["c"]
    with pytest.warns(PrivacyWarning, match="quote them"):
        assert served(rule, ["yes", "no"]) == [True, False]
    assert served(rule, [True, False]) == [True, False]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.to_datetime(["2020-01-01", None]), "dates or times"),
        (pd.to_timedelta([1], "D"), "dates or times"),
        (pd.Categorical(pd.to_datetime(["2020-01-01"])), "text or dates"),
        (["1,5", "2"], "because of commas"),
        (["Zebulon", "2"], r"1 value\(s\) are text"),
    ],
)
def test_ranges_refuse_what_is_no_number(column, message):
    with pytest.raises(PrivacyError, match=message):
        served(HUNDRED, column)


@pytest.mark.parametrize("kind", FRACTIONAL, ids=str)
def test_a_number_at_a_cut_is_in_the_upper_range_in_any_type(kind):
    rule = Ranges(cuts=[0.1, 0.7], values=[0, 0.5, 70_001])
    column = numbers(["0.099", "0.1", "0.699", "0.7", None], kind)
    output = coarsen(column, rule).to_numpy(float, na_value=np.nan)
    np.testing.assert_array_equal(output, [0, 0.5, 0.5, 70_001, np.nan])


@pytest.mark.parametrize("kind", WHOLE)
def test_a_narrow_integer_is_widened_only_where_it_must_be(kind):
    column = numbers(["5", "120"], kind)
    assert served(Ranges(cuts=[100], values=[-5, 70_000]), column) == [-5, 70_000]
    assert coarsen(column, Ranges(cuts=[100], values=[50, 110])).dtype == column.dtype


@pytest.mark.parametrize("kind", [Decimal, "object"], ids=str)
def test_the_minimiser_cuts_numbers_that_are_held_as_objects(kind):
    cents = np.random.default_rng(0).integers(0, 10_000, 600)
    X = pd.DataFrame({"pay": numbers([f"{each / 100}" for each in cents], kind)})
    minimizer = FeatureMinimizer(DecisionTreeClassifier(), random_state=0).fit(X, cents >= 4_000)
    assert minimizer.spec_.columns["pay"].cuts == pytest.approx([40], abs=0.5)
    assert minimizer.transform(X).attrs == {COARSENED_ATTR: ["pay"]}


def test_the_output_names_its_merged_columns_and_the_input_is_left_alone():
    X = pd.DataFrame({"age": [5, 6], "job": ["a", "b"], "pay": [1.0, 2.0]})
    assert CollectionSpec({"pay": None, "job": apart("a", "b")}).transform(X).attrs == {}
    X.attrs = {"source": "crm", COARSENED_ATTR: ["job", "sex"]}
    output = CollectionSpec({"pay": None, "age": HUNDRED, "job": apart("a", "b")}).transform(X)
    assert output.attrs == {"source": "crm", "kedro_privacy_coarsened": ["job", "sex", "age"]}
    assert X.attrs == {"source": "crm", COARSENED_ATTR: ["job", "sex"]}
