"""Comparing a column with bounds or values by what they mean, whatever their types.

As they stand, neither a float32 nor a Decimal 0.1 equals 0.1, and no date equals its text.
"""

from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from kedro_privacy.contracts.rules import Expectation
from kedro_privacy.core.errors import ConfigError
from kedro_privacy.tables.domains import timestamp
from kedro_privacy.tables.numeric import (
    MAX_EXACT_INTEGER,
    holds_numbers,
    in_precision,
    is_narrow_float,
)
from kedro_privacy.tables.reading import floats, seconds

_COMPARISONS = ("values_to_be_between", "min_to_be_between", "max_to_be_between", "in_set")
"""The endings of the expectations that compare cells with their own arguments."""


def comparable(
    expectation: Expectation, table: pd.DataFrame
) -> tuple[Expectation, np.ndarray] | None:
    """The expectation and its column, both in floats. None where they need no change."""
    name = expectation.kwargs.get("column")
    if not (expectation.type.endswith(_COMPARISONS) and isinstance(name, str) and name in table):
        return None
    column = table[name]
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    kinds = column.cat.categories.to_series() if categorical else column
    if kinds.dtype.kind == "M" or types.infer_dtype(kinds) in ("date", "datetime", "datetime64"):
        restated = _restated(expectation, timestamp)
        return (restated, seconds(column)) if restated else None
    if not holds_numbers(kinds):
        return None
    numbers = floats(column)
    inexact = (np.abs(numbers) >= MAX_EXACT_INTEGER).any() and kinds.dtype.kind != "f"
    plain = isinstance(column.dtype, np.dtype) and column.dtype != object
    if inexact or (plain and not is_narrow_float(column.dtype)):
        return None

    def number(value: Any) -> Any:
        if isinstance(value, Real | Decimal) and not isinstance(value, bool):
            return float(in_precision(value, column.dtype))
        return value

    restated = _restated(expectation, number)
    return (restated, numbers) if restated else None


def _restated(expectation: Expectation, convert: Callable[[Any], Any]) -> Expectation | None:
    """None if the arguments are of another kind than the column, which is then a breach."""
    kwargs = dict(expectation.kwargs)
    try:
        for key in ("min_value", "max_value"):
            if kwargs.get(key) is not None:
                kwargs[key] = convert(kwargs[key])
        if isinstance(kwargs.get("value_set"), list | tuple | set):
            kwargs["value_set"] = [convert(each) for each in kwargs["value_set"]]
    except (ConfigError, OverflowError):
        return None
    return Expectation(expectation.type, kwargs)
