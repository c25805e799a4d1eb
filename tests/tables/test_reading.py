"""One person's cell must not change how anyone else's is read, or the noise would not cover it."""

import io

import numpy as np
import pandas as pd
import pytest

from kedro_privacy import Categorical, Date, Numeric, Schema
from kedro_privacy.tables import reading

DATES = Date("2000-01-01", "2030-01-01")


@pytest.mark.parametrize("odd", ["", "?", "1.5", "True", "2026-01-01T10:00:00.1234567"])
@pytest.mark.parametrize(
    ("domain", "cells"),
    [
        (DATES, ["20260101", "20110203"]),
        (DATES, ["2026-01-01", "9999-12-31"]),
        (Numeric(0, 1), ["True", "False"]),
        (Categorical([0, 1]), ["True", "False"]),
        (Categorical([False, True]), ["1", "0"]),
        (Categorical(["007", "12"]), ["12", "007"]),
    ],
)
def test_an_odd_cell_leaves_the_others_as_they_were(domain, cells, odd):
    def read(lines):
        column = pd.read_csv(io.StringIO("".join(f"{line},x\n" for line in ["a", *lines])))["a"]
        way = reading.codes if isinstance(domain, Categorical) else reading.positions
        return way(column, domain).values[:2]

    np.testing.assert_array_equal(read([*cells, odd]), read(cells))
    assert read(cells)[0] != read(cells)[1]


def test_arrow_dates_are_read():
    column = pd.Series([pd.Timestamp("2015-01-01").date(), None], dtype="date32[pyarrow]")
    assert reading.positions(column, DATES).values[0] == pytest.approx(0.5, abs=1e-3)


def test_codes_in_a_file_are_not_taken_for_octal_or_minutes(tmp_path):
    text = (
        "columns: {a: {values: [012, 12:30, 1_2]}, b: {min: 0, max: 0100}, c: {min: 0, max: 1_000}}"
    )
    (tmp_path / "schema.yml").write_text(text)
    schema = Schema.load(tmp_path / "schema.yml")
    assert schema["a"].categories == ("012", "12:30", "1_2")
    assert (schema["b"].span, schema["c"].span) == ((0, 100), (0, 1000))
