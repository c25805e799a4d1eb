"""Reading a sensitive column as groups of people."""

from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.tables.encoding import as_numbers, is_ordered
from kedro_privacy.tables.misreads import NO_VALUE

BLANK = -1
# Every class weighs the same in the balanced accuracy, so many small ones would make it noisy.
MAX_CLASSES = 10
# A number is inferred to its quartile: telling for a person, and with many rows in each class.
_BANDS = 4
# Whole numbers from 0 or 1 up to this may be the codes of categories. Ages go further.
_MAX_CODE = 60
_PLACEHOLDERS = NO_VALUE | {"<na>", "unknown", "not stated", "unspecified", "prefer not to say"}


def sensitive_groups(values: Any) -> np.ndarray:
    """A code for each row's value, or `BLANK`. Numbers become quarters."""
    column = _tidied(values)
    numbers = pd.Series(as_numbers(column))
    if is_ordered(column) and numbers.nunique() > MAX_CLASSES:
        quarters = pd.qcut(numbers, _BANDS, labels=False, duplicates="drop")
        # Where nearly all have one value, such as no debt, what tells is to have another.
        side = np.sign(numbers - numbers.median())
        is_usual = (side.dropna() == 0).mean() > 1 - 1 / _BANDS
        numbers = side if is_usual or quarters.nunique() < 2 else quarters
    return pd.factorize(numbers)[0]


def is_placeholder(values: Any) -> np.ndarray:
    """Which rows hold a word that may stand for a blank. As a religion, "none" does not."""
    column = _tidied(values)
    if is_ordered(column):
        return np.zeros(len(column), bool)
    return column.isin(_PLACEHOLDERS).to_numpy()


def readings(values: Any) -> dict[str, np.ndarray]:
    """The groups under each way to read the column, by a remark that says which way it is.

    The values cannot show which way is right, so an attack tries each.
    """
    found, column = {"": sensitive_groups(values)}, _tidied(values)
    if (unstated := is_placeholder(values)).any():
        found[", with words such as 'unknown' as blanks"] = np.where(unstated, BLANK, found[""])
    if is_ordered(column):
        numbers = pd.Series(as_numbers(column))
        whole = numbers.dropna().isin(range(-1, _MAX_CODE + 1)).all()
        if whole and numbers.min() <= 1 and numbers.nunique() > MAX_CLASSES:
            found[", with each number as a group"] = pd.factorize(numbers)[0]
    return found


def _tidied(values: Any) -> pd.Series:
    """Capitals and spaces make no new group, and empty text is a blank."""
    column = pd.Series(values).infer_objects()
    if is_ordered(column):
        return column
    codes, distinct = pd.factorize(column)
    spellings = [" ".join(str(each).split()).casefold() or None for each in distinct]
    return pd.Series(np.array([*spellings, None], object)[codes])
