"""Partitions are checked as one table, and chunks are never used up."""

import io

import pandas as pd
import polars as pl
import pytest
from kedro.io import DataCatalog

from kedro_privacy import DataContract, PrivacyError
from kedro_privacy.tables.labeled_data import as_table

TABLE = pd.DataFrame({"id": [1, 2, 3, 4], "age": [30, 40, 50, 60]})
CONTRACT = DataContract(
    rules={"columns": {"id": {"unique": True}, "age": {"type": "integer"}}, "min_rows": 4}
)


@pytest.mark.parametrize("kind", ["PartitionedDataset", "IncrementalDataset"])
def test_kedros_partitions_are_one_table_and_are_passed_on(kind, tmp_path):
    entry = {"type": f"partitions.{kind}", "path": str(tmp_path), "dataset": "pandas.CSVDataset"}
    catalog = DataCatalog.from_config({"people": entry})
    catalog.save("people", {"b": TABLE[2:], "a": TABLE[:2], "empty": TABLE[:0]})
    loaded = catalog.load("people")
    pd.testing.assert_frame_equal(as_table(loaded), TABLE)
    assert CONTRACT(loaded) is loaded


def test_each_partition_is_loaded_once_whatever_its_type():
    loads = []
    parts = {"b": lambda: loads.append(1) or TABLE[2:], "a": pl.from_pandas(TABLE[:2]).lazy()}
    assert list(CONTRACT.fit(parts).feature_names_in_) == ["id", "age"]
    assert loads == [1] and as_table(parts)["id"].tolist() == [1, 2, 3, 4]


def unreadable():
    raise ValueError("Zebulon")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (TABLE[:2], "unique on 'id' failed in 4 row"),
        (TABLE[2:].assign(age="Zebulon"), "type integer on 'age'"),
        (TABLE[2:].rename(columns={"age": "Zebulon"}), "1 of them have other columns"),
        (TABLE[2:].rename_axis("email"), "same header and index"),
        (unreadable, "cannot be loaded. It failed with ValueError"),
        (lambda: iter([TABLE]), "comes in chunks"),
    ],
)
def test_a_fault_in_any_partition_is_found_and_no_key_or_cell_is_shown(second, message):
    with pytest.raises(PrivacyError, match=message) as caught:
        CONTRACT({"A": TABLE[:2], "Zebulon": second})
    assert "Zebulon" not in str(caught.value)


def test_an_id_in_the_partitions_index_is_not_absent():
    indexed = TABLE.set_index("id")
    with pytest.raises(PrivacyError, match="still there"):
        DataContract(rules={"absent": ["id"]})({"a": indexed[:2], "b": indexed[2:]})


@pytest.mark.parametrize(
    ("data", "message"), [({}, "has no partitions"), (dict(TABLE.items()), "must be a table")]
)
def test_a_dict_without_tables_does_not_pass(data, message):
    with pytest.raises(PrivacyError, match=message):
        CONTRACT(data)


def test_chunks_are_left_unread_and_the_fix_works():
    text = TABLE.to_csv(index=False)
    with pd.read_csv(io.StringIO(text), chunksize=2) as reader:
        with pytest.raises(PrivacyError, match="Remove `chunksize`"):
            CONTRACT(reader)
        assert pd.concat(reader).equals(TABLE)
    assert CONTRACT(pd.read_csv(io.StringIO(text))).equals(TABLE)
