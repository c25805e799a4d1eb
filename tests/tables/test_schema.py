import numpy as np
import pandas as pd
import pytest

from kedro_privacy import (
    Categorical,
    CollectionSpec,
    DataContract,
    Date,
    LDPPerturber,
    Numeric,
    PrivacyError,
    PrivacyWarning,
    Schema,
)
from kedro_privacy.tables.levels import Groups, Ranges

TYPED = """
columns:
  age: {min: 17, max: 9e1, missing: true}
  no: {values: ["yes", "no"], other: "?"}
  joined: {min: 2020-01-01, max: 2025-01-01}
  land: {buckets: {Europe: [FR, "NO"], Asia: [JP]}, draft: true}
"""
SCHEMA = {
    "age": Numeric(17, 90, missing=True),
    "no": Categorical(["yes", "no"], other="?"),
    "joined": Date("2020-01-01", "2025-01-01"),
    "land": Categorical({"Europe": ["FR", "NO"], "Asia": ["JP"]}, draft=True),
}


def loaded(tmp_path, text):
    (tmp_path / "schema.yml").write_text(text)
    return Schema.load(tmp_path / "schema.yml")


def test_yaml_and_python_agree_and_survive_saving(tmp_path):
    assert loaded(tmp_path, TYPED) == SCHEMA
    Schema(SCHEMA).save(tmp_path / "saved.yml")
    assert Schema.load(tmp_path / "saved.yml") == SCHEMA


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("{min: 90, max: 17}", "reversed"),
        ("{min: 0, max: .inf}", "finite"),
        ("{min: 0}", "both `min` and `max`"),
        ("{min: '0,5', max: 1}", "plain number"),
        ("{min: 01/02/2020, max: 2021-01-01}", "year-month-day"),
        ("{values: [FR, NO]}", "quote them"),
        ("{values: [a, a]}", "declared twice"),
        ("{values: []}", "from 1 to"),
        ("{buckets: {x: [a], y: [a]}}", "declared twice"),
        ("{valeus: [a]}", "Did you mean 'values'"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, column, message):
    with pytest.raises(PrivacyError, match=f"line 2.*{message}"):
        loaded(tmp_path, f"columns:\n  c: {column}")


def test_a_contract_gives_its_bounds_and_its_draft_mark():
    columns = {"id": {"unique": True}, "age": {"min": 17, "max": 90}, "ok": {"type": "boolean"}}
    assert DataContract(rules={"columns": columns, "draft": True}).to_schema() == {
        "age": Numeric(17, 90, draft=True),
        "ok": Categorical([False, True], draft=True),
    }


def test_a_collection_spec_gives_a_draft():
    spec = CollectionSpec(
        {
            "age": Ranges(cuts=(40,), values=(30, 55)),
            "job": Groups(groups=(("clerk", "nurse"), ("pilot",)), other="clerk"),
        }
    )
    with pytest.warns(PrivacyWarning, match="are a draft"):
        perturber = LDPPerturber(spec, 4).fit(pd.DataFrame({"age": [30], "job": ["nurse"]}))
    assert perturber.guarantee_.drafts == ("age", "job")


def test_a_draft_is_marked_and_holds_no_rare_value():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "pay": np.r_[rng.uniform(1200, 8700, 199), 987_654],
            "job": ["clerk"] * 199 + ["astronaut"],
            "born": pd.to_datetime("1980-05-05") + pd.to_timedelta(np.arange(200), "D"),
        }
    )
    assert Schema.draft(X) == {
        "pay": Numeric(1000, 9000, draft=True),
        "job": Categorical(["clerk"], other="other", draft=True),
        "born": Date("1980-01-01", "1981-01-01", draft=True),
    }
