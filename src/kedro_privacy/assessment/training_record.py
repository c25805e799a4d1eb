"""Writing down which rows a model was trained on, and comparing that with the rows of today.

Nothing in a stored model says which rows made it, and a file's time is lost in any checkout.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kedro_privacy.core.digests import digest_table, digest_value
from kedro_privacy.core.errors import EvidenceError, PrivacyError
from kedro_privacy.core.files import write_atomically
from kedro_privacy.evidence.formats import load_training_record
from kedro_privacy.evidence.training import RecordFinding, TrainingRecord
from kedro_privacy.tables.labeled_data import as_table
from kedro_privacy.tables.polars_tables import collected

FILE_NAME = "training.json"
Digests = Mapping[str, Collection[str]]
"""For each dataset, the digests of some of its columns."""


def column_digests(data: Any) -> tuple[str, ...] | None:
    """A digest of each column's values in order, or None for what is no table.

    Names and types play no part, so that a table is known again after a trip through a CSV.
    """
    data = collected(data)
    if sparse.issparse(data):
        matrix = data.tocsr().sorted_indices()
        arrays = (matrix.data, matrix.indices.astype(float), matrix.indptr.astype(float))
        return (digest_value([digest_table(pd.DataFrame(each)) for each in arrays]),)
    if not (isinstance(data, pd.DataFrame | pd.Series | np.ndarray) or hasattr(data, "to_pandas")):
        return None
    try:
        return tuple(_digest_column(column) for _, column in as_table(data).items())
    except PrivacyError:
        return None


def _digest_column(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype == object:
        column = column.astype(object).infer_objects()
    if column.dtype.kind in "biuf":
        with np.errstate(over="ignore"):
            values = pd.Series(column.to_numpy(float, na_value=np.nan).astype(np.float32) + 0)
    else:
        values = column.astype(str).astype(object).where(column.notna(), "")
    return digest_table(values.to_frame("values"))


def describe_inputs(inputs: Mapping[str, Any]) -> TrainingRecord:
    """The record of a trainer that is about to run on `inputs`. Its model is not known yet."""
    digests = {name: column_digests(data) for name, data in inputs.items()}
    return TrainingRecord(
        model="",
        tables={name: found for name, found in digests.items() if found is not None},
        other_inputs=tuple(name for name, found in digests.items() if found is None),
    )


def save_record(record: TrainingRecord, folder: Path) -> None:
    write_atomically(folder / FILE_NAME, record.model_dump_json(indent=2) + "\n")


def record_for(model_digest: str, folder: Path | None) -> TrainingRecord | None:
    """The record in `folder`, if it is about these very bytes."""
    if folder is None or not (folder / FILE_NAME).exists():
        return None
    try:
        record = load_training_record(folder / FILE_NAME)
    except EvidenceError as error:
        raise EvidenceError(f"{error} Or delete it.") from None
    return record if record.model == model_digest else None


def compare_with_record(
    record: TrainingRecord, fitted: Digests, held_out: Digests
) -> tuple[RecordFinding, tuple[str, ...]]:
    """What the record says of rows that the model should, and should not, have been fitted on.

    The second result names the datasets that have changed.
    """
    given = {name: set(digests) for name, digests in record.tables.items()}
    if changed := [name for name in fitted if name in given and set(fitted[name]) - given[name]]:
        return "changed", tuple(changed)
    if not given or record.other_inputs:
        return "other inputs too", ()
    if given.keys() <= fitted.keys():
        return "training rows only", ()
    if given.keys() <= held_out.keys():
        return "swapped", ()
    return "other inputs too", ()
