"""Any cell as a value of its declared domain. Each cell is read without regard to the others."""

from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import CellTypeError, DataError
from kedro_privacy.tables.domains import Categorical, Date, Numeric

BLANK, UNKNOWN = -1, -2
_BOOLEANS = {"true": 1.0, "false": 0.0}
_TRUTHS = {True: ("true", "yes", "y", "t", "on", "1"), False: ("false", "no", "n", "f", "off", "0")}


class Reading(NamedTuple):
    values: np.ndarray
    """A position from 0 to 1 with NaN for missing, or a category's code with missing last."""
    missing: int = 0
    """How many cells were replaced, as missing, as unreadable or unknown, and as out of range."""
    unknown: int = 0
    outside: int = 0


def positions(column: pd.Series, domain: Numeric | Date) -> Reading:
    low, high = domain.span
    numbers = numbers_in(column, domain)
    place = np.clip(numbers, low, high)
    gaps = np.isnan(place)
    count = int(np.count_nonzero(gaps))
    outside = int(np.count_nonzero(place != numbers)) - count
    place -= low
    place /= high - low
    if not count:
        return Reading(place, outside=outside)
    blank = int(_blank(column[gaps]).sum())
    if not domain.missing:
        place[gaps] = 0.5
    return Reading(place, 0 if domain.missing else blank, count - blank, outside)


def numbers_in(column: pd.Series, domain: Numeric | Date) -> np.ndarray:
    """Floats, dates as seconds, with NaN for whatever is neither."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype.kind == "c":
        raise DataError(f"Complex data not supported: split {column.name!r} into two columns.")
    if isinstance(domain, Date):
        return _seconds(column)
    if column.dtype.kind in "mM":
        raise DataError(f"{column.name!r} holds times. Declare it as a Date, or convert it.")
    if column.dtype.kind not in "biuf":
        codes, distinct = _factorized(column)
        return np.array([*map(_number, distinct), np.nan])[codes]
    return column.to_numpy(float, na_value=np.nan)


def matches(column: pd.Series, domain: Categorical) -> np.ndarray:
    """Each cell's place among the categories, or BLANK, or UNKNOWN."""
    exact, folded = _lookups(domain, type(domain.categories[0]).__name__)
    found, distinct = _factorized(column)
    table = [exact[c] if c in exact else folded.get(_folded(c), UNKNOWN) for c in distinct]
    return np.array([*table, BLANK])[found]


def codes(column: pd.Series, domain: Categorical) -> Reading:
    found = matches(column, domain)
    if found.min(initial=0) >= 0:
        return Reading(found)
    blank, unknown = found == BLANK, found == UNKNOWN
    found[blank | unknown] = 0 if domain.other is None else domain.categories.index(domain.other)
    if domain.missing:
        found[blank] = len(domain.categories)
    if domain.other is not None:
        return Reading(found)
    return Reading(
        found, missing=int(blank.sum()) * (not domain.missing), unknown=int(unknown.sum())
    )


def _factorized(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    try:
        found, distinct = pd.factorize(column)
    except TypeError:
        raise CellTypeError(
            f"Column {column.name!r} holds lists or other objects, but each cell of the argument "
            "must be a string, a boolean or a number. Expand it into columns."
        ) from None
    return found, distinct.tolist()


def _blank(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufM":
        return column.isna()
    return column.isna() | (column.astype(str).str.strip() == "")


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except OverflowError:
        return np.inf if cell > 0 else -np.inf
    except (TypeError, ValueError):
        # One stray cell turns a whole column of booleans into text.
        return _BOOLEANS.get(str(cell).strip().casefold(), np.nan)


def _seconds(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.ArrowDtype) and str(column.dtype).startswith("date"):
        column = column.astype("timestamp[s][pyarrow]")
    if column.dtype.kind != "M":
        # Day-first and month-first spellings cannot be told apart in one cell.
        text = column.astype(str).str.strip().str.replace(r"[/.](\d\d?)[/.]", r"-\1-", regex=True)
        # One blank makes floats of 20260101, and one long fraction narrows the range of them all.
        text = text.str.replace(r"^(\d{8})\.0$|(:\d\d)[.,]\d+", r"\1\2", regex=True)
        text = text.where(text.str.match(r"\d{4}-\d\d?-\d|\d{8}$").fillna(False).astype(bool))
        column = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if column.dt.tz is not None:
        column = column.dt.tz_convert(None)
    return np.where(column.isna(), np.nan, column.to_numpy("datetime64[s]").astype(np.int64))


@lru_cache(maxsize=256)
def _lookups(domain: Categorical, kind: str) -> tuple[dict[Any, int], dict[str, int]]:
    """`kind` keeps [0, 1] and [False, True] apart in the cache."""
    pairs = zip(domain.categories, domain.members, strict=True)
    exact = {each: code for code, (name, rest) in enumerate(pairs) for each in (name, *rest)}
    folded: dict[str, int] = {}
    for value, code in exact.items():
        for spelling in _TRUTHS[value] if isinstance(value, bool) else (_folded(value),):
            folded.setdefault(spelling, code)
    truths = {word: folded[f"{n:.0f}"] for word, n in _BOOLEANS.items() if f"{n:.0f}" in folded}
    return exact, {"": BLANK} | truths | folded


def _folded(cell: Any) -> str:
    text = " ".join(str(cell).split()).casefold()
    with suppress(ValueError):
        # A column of whole numbers turns into floats when one is missing.
        if (number := float(text)).is_integer() and abs(number) < 2**53:
            return str(int(number))
    return text
