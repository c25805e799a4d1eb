"""Finding the person's id, or the label, among the features that a model reads."""

from typing import Literal

import numpy as np
import pandas as pd

from kedro_privacy.assessment.inputs import Inputs
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import at_most

_MAX_ROWS = 5_000
"""A column that matches the label or the id on this many rows is a copy of it."""
_MIN_ROWS_FOR_RECODING = 100
"""On fewer rows an honest feature may happen to divide the classes exactly."""


def forbidden_inputs(
    model: ModelAdapter, train: LabeledData, inputs: Inputs
) -> dict[str, Literal["id", "label"]]:
    """By feature, under any name. One that is passed in and has no effect is not counted."""
    policy, rows = inputs.policy, at_most(np.arange(len(train)), _MAX_ROWS, 0)
    sample, ids = train.take(rows), inputs.ids(policy.train)
    found: dict[str, Literal["id", "label"]] = {}
    for name, (label, column) in zip(train.names, sample.X.items(), strict=True):
        kind: Literal["id", "label"]
        if name == policy.label or _is_label(column, sample):
            kind = "label"
        elif (
            policy.subject
            and ids is not None
            and (name == policy.subject.column or _equal(column, ids[rows]))
        ):
            kind = "id"
        else:
            continue
        if model.reads(sample, label):
            found[name] = kind
    return found


def _equal(column: pd.Series, values: np.ndarray) -> bool:
    if column.dtype.kind in "biuf" and values.dtype.kind in "biuf":
        return bool(np.allclose(column.to_numpy(float, na_value=np.nan), values, 1e-7, 0))
    return bool((column.astype(str).to_numpy() == values.astype(str)).all())


def _is_label(column: pd.Series, sample: LabeledData) -> bool:
    """The same values, or the same classes in another spelling, such as Yes for 1."""
    if _equal(column, sample.y):
        return True
    if not sample.classify or len(sample) < _MIN_ROWS_FOR_RECODING:
        return False
    return bool((pd.factorize(column)[0] == pd.factorize(sample.y)[0]).all())
