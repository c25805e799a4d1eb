"""Numbers and dates are compared by what they mean, whatever their types."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from kedro_privacy import DataContract, Date, Numeric, PrivacyError, Schema
from kedro_privacy.contracts.contract import check, digest_contract
from number_types import FRACTIONAL, WHOLE, numbers

DAYS = pd.Series(pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03", None]))


def contract(**rules):
    return DataContract(rules={"columns": {"c": rules}})


def broken(column, **rules):
    result = check(contract(missing=True, **rules), pd.DataFrame({"c": column}))
    assert result.not_run is None
    return [(breach.expectation.rpartition("_")[2], breach.rows) for breach in result.breaches]


@pytest.mark.parametrize("kind", FRACTIONAL, ids=str)
def test_a_number_at_its_bound_holds_and_one_past_it_does_not(kind):
    column = numbers(["0.1", "0.3", "0.7", None], kind)
    assert broken(column, min=0.1, max=0.7, values=[0.1, 0.3, 0.7]) == []
    assert broken(column, min=0.101, max=0.3, values=[0.1, 0.7]) == [("between", 2), ("set", 1)]


@pytest.mark.parametrize("kind", [*WHOLE, Decimal, int], ids=str)
def test_whole_numbers_meet_bounds_that_their_type_cannot_hold(kind):
    column = numbers(["1", "100"], kind)
    assert broken(column, type="integer", min=-300, max=1e6, values=[-1, 1, 100, 999]) == []
    assert broken(column, min=1.5) == [("between", 1)]


def test_long_ids_are_not_rounded_into_a_match():
    column = pd.array([2**60, 2**60 + 1], "Int64")
    assert broken(column, values=[2**60]) == [("set", 1)]


def test_numpy_scalars_and_decimals_serve_as_bounds():
    column = np.float32([0.1, 0.7])
    assert broken(column, min=column.min(), max=Decimal("0.7"), values=column) == []
    assert broken(column, max=np.uint8(0)) == [("between", 2)]
    assert Numeric(np.int8(-100), Decimal("100.5"), cuts=[Decimal(3)]) == Numeric(
        -100, 100.5, cuts=[3]
    )


@pytest.mark.parametrize("kind", [each for each in FRACTIONAL if each != "category"], ids=str)
def test_a_draft_schema_bounds_numbers_of_any_type(kind):
    column = numbers([f"{1000 + 4 * n}" for n in range(200)], kind)
    assert Schema.draft(pd.DataFrame({"c": column})) == {"c": Numeric(1000, 1800, draft=True)}


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.dt.date,
        DAYS.astype(object),
        DAYS.astype("category"),
        DAYS.astype("timestamp[s][pyarrow]"),
        DAYS.astype("date32[pyarrow]"),
        DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    ],
    ids=lambda column: str(column.dtype),
)
def test_dates_take_bounds_and_values(column):
    days = ["2024-01-01", date(2024, 1, 2), np.datetime64("2024-01-03")]
    assert broken(column, min=days[0], max=days[2], values=days) == []
    assert broken(column, min="2024-01-01T00:00:01Z", values=days[:1]) == [
        ("between", 1),
        ("set", 2),
    ]


def test_dates_in_a_file_become_a_date_in_the_schema(tmp_path):
    (tmp_path / "contract.yml").write_text(
        "columns:\n  a: {min: 2020-01-01, max: 2025-01-01, missing: true}\n"
        "  b: {type: datetime, values: [2024-03-01, 2024-01-01, 2024-02-01]}"
    )
    assert DataContract(tmp_path / "contract.yml").to_schema() == {
        "a": Date("2020-01-01", "2025-01-01", missing=True),
        "b": Date("2024-01-01", "2024-03-01"),
    }


@pytest.mark.parametrize(
    ("rules", "column", "message"),
    [
        ({"min": "01/02/2024"}, DAYS, "year-month-day"),
        ({"type": "datetime", "values": ["01/02/2024"]}, DAYS, "year-month-day"),
        ({"min": "2024-01-01", "max": 5}, DAYS, "both be dates"),
        ({"min": "2024-02-01", "max": "2024-01-01"}, DAYS, "min is above max"),
        ({"type": "datetime", "min": 2020}, DAYS, "as dates"),
        ({"min": "2020-01-01"}, ["2024-01-01"], "parse_dates"),
        ({"min": "1970-01-01"}, [20240101], "type datetime"),
        ({"min": 0}, DAYS[:2], "type number"),
        ({"min": True}, [1], "not yes or no"),
        ({"min": "0,5"}, [1], "decimal point"),
    ],
)
def test_dates_and_numbers_are_never_taken_for_each_other(rules, column, message):
    with pytest.raises(PrivacyError, match=message):
        contract(**rules).validate(pd.DataFrame({"c": column}))


@pytest.mark.parametrize(
    ("rules", "digest"),
    [
        ({"min": 1, "max": "2e1"}, "a623b2f275c8d48c"),
        ({"min": np.int8(1), "max": Decimal("2.5")}, "4d5e154413b2b8fb"),
        ({"values": ["2024-01-01"], "type": "datetime"}, "9fc84ed3e3f4a39c"),
    ],
)
def test_digests_are_those_that_stored_evidence_holds(rules, digest):
    stored = DataContract(rules={"columns": {"a": rules}, "absent": "a, b"})
    assert digest_contract(stored).startswith(digest)
