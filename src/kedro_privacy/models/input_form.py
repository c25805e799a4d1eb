"""Finding out whether a fitted model wants a DataFrame, an array or a sparse matrix."""

from dataclasses import replace
from typing import Any

import numpy as np

from kedro_privacy.core.errors import DataError
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.redaction import redact_errors
from kedro_privacy.tables.encoding import is_ordered
from kedro_privacy.tables.labeled_data import Form, LabeledData
from kedro_privacy.tables.splits import at_most

_MAX_ROWS = 2_000
"""Enough rows to tell which form fits better, and few enough to make a wide table dense."""
_ROUNDING = 1e-4
"""Forms that differ only in the width of their floats differ by less than this share."""
_FORMS: tuple[Form, ...] = ("frame", "array", "sparse")


def with_trained_form(model: ModelAdapter, train: LabeledData) -> ModelAdapter:
    """`model`, with the form in which it was trained. Its own form is the first to be tried.

    A model with no column names does not say, and the training node may have converted the stored
    table. The form matters: XGBoost reads the zeros of a sparse matrix as missing. Where two forms
    give different answers, the right one fits the training rows better.
    """
    sample = train.take(at_most(np.arange(len(train)), _MAX_ROWS, 0))
    forms = dict.fromkeys([model.form, *_FORMS])
    if not all(is_ordered(column) for _, column in sample.X.items()):
        del forms["sparse"]
    errors: list[DataError] = []
    best, least_error = None, np.inf
    for form in forms:
        candidate = replace(model, form=form)
        try:
            error = candidate.errors(sample).mean()
            # A model that noises its input would fit better in some form by chance alone.
            repeatable = np.isclose(error, candidate.errors(sample).mean())
        except DataError as failure:
            errors.append(failure)
            continue
        if best is None or (repeatable and error < least_error * (1 - _ROUNDING)):
            best, least_error = candidate, error
    if best is None:
        raise errors[0]
    return best


def refuse_stored_zeros(model: ModelAdapter, matrix: Any) -> None:
    """Our tables cannot tell a zero that a sparse matrix stores from one that it leaves out."""
    stored = matrix.tocsr()[:_MAX_ROWS]
    tidy = stored.copy()
    tidy.eliminate_zeros()
    if tidy.nnz == stored.nnz:
        return
    with redact_errors(f"Predicting with {model.name}"):
        same = np.array_equal(
            model.respond_to_input("predict", stored), model.respond_to_input("predict", tidy)
        )
    if not same:
        raise DataError(
            f"{model.name} treats the zeros that the sparse matrix stores differently from those "
            "that it leaves out. Call eliminate_zeros() on the matrix, and train it again."
        )
