"""What ships in a model's file beside the model that is measured."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.assessment.bundles import model_at, models_in, transformers_in
from kedro_privacy.models.inspection import objects_in
from kedro_privacy.tables.polars_tables import is_polars

_MIN_ROWS = 100
"""A shorter table beside a model is likelier to hold its metrics than people."""


def notes_on_file(name: str, stored: Any) -> Iterator[str]:
    """The whole file is released, and `verify` vouches for all of its bytes."""
    if (count := len(set(map(id, models_in(stored).values())))) > 1:
        yield (
            f"{name!r} holds {count} models, and only the one at `key` is measured. Store "
            "that one by itself, so that no other ships under its evidence."
        )
    if (rows := _longest_table(stored)) >= _MIN_ROWS:
        yield (
            f"{name!r} holds a table of {rows} rows. If they are about people, whoever gets "
            "the model can read them, and no risk figure counts that. Store the model without it."
        )


def _longest_table(stored: Any) -> int:
    """An array inside an estimator does not count, since its coefficients are one too."""
    keys = [*models_in(stored), *transformers_in(stored)]
    estimators = [model_at("", stored, [key]) for key in keys]
    learned = set(map(id, objects_in(estimators)))
    tables = (
        each
        for each in objects_in(stored)
        if isinstance(each, pd.DataFrame)
        or is_polars(each)
        or (isinstance(each, np.ndarray) and id(each) not in learned)
    )
    shapes: list[tuple[int, ...]] = [getattr(each, "shape", ()) for each in tables]
    return max((shape[0] for shape in shapes if len(shape) == 2), default=0)
