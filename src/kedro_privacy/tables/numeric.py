"""Numbers in any of the types that a column or a cell can have."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

MAX_EXACT_INTEGER = 2**53
"""From here on, a float cannot tell neighbouring integers apart."""


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column has a numeric type or holds only numbers as objects. Booleans are not."""
    if column.dtype != object:
        return types.is_numeric_dtype(column.dtype) and column.dtype.kind not in "bc"
    inferred = types.infer_dtype(column)
    if inferred.startswith("mixed"):
        kinds = set(map(type, column.dropna()))
        return bool not in kinds and {issubclass(kind, Real | Decimal) for kind in kinds} == {True}
    return inferred in ("integer", "integer-na", "floating", "decimal")


def storage_type(dtype: Any) -> np.dtype:
    """The NumPy type behind a nullable, Arrow, sparse or categorical one, or else object."""
    if isinstance(dtype, pd.CategoricalDtype):
        return storage_type(dtype.categories.dtype)
    if isinstance(dtype, pd.SparseDtype):
        return dtype.subtype
    behind = getattr(dtype, "numpy_dtype", dtype)
    return behind if isinstance(behind, np.dtype) else np.dtype(object)


def is_narrow_float(dtype: Any) -> bool:
    behind = storage_type(dtype)
    return behind.kind == "f" and behind.itemsize < 8


def in_precision(numbers: Any, dtype: Any) -> np.ndarray:
    """Floats as a column of this type would hold them: 0.1 as a float32 is not 0.1."""
    exact = np.asarray(numbers, float)
    if not is_narrow_float(dtype):
        return exact
    with np.errstate(over="ignore"):
        narrow = exact.astype(storage_type(dtype))
    return np.where(np.isinf(narrow), exact, narrow)


def can_hold(dtype: Any, numbers: tuple[float, ...]) -> bool:
    """Whether a column of this type keeps these numbers as they are written."""
    if dtype.kind in "iu":
        limits = np.iinfo(storage_type(dtype))
        return all(each % 1 == 0 and limits.min <= each <= limits.max for each in numbers)
    if dtype.kind != "f":
        return False
    behind = storage_type(dtype)
    if max(map(abs, numbers)) > float(np.finfo(behind).max):
        return False
    # A float16 has just three digits.
    return behind.itemsize > 2 or all(float(str(np.float16(each))) == each for each in numbers)
