"""Any cell as a value of its declared domain. Each cell is read without regard to the others."""

import warnings
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import CellTypeError, DataError, PrivacyWarning
from kedro_privacy.core.lists import LIST_FIX, words
from kedro_privacy.tables.domains import Categorical, Date, Numeric
from kedro_privacy.tables.numeric import (
    MAX_EXACT_INTEGER,
    in_precision,
    is_narrow_float,
    storage_type,
)

BLANK, UNKNOWN = -1, -2
RUN_TOGETHER = f"One of the listed values seems to be several that run together. {LIST_FIX}."
_BOOLEANS = {"true": 1.0, "false": 0.0}
_TRUTHS = {True: ("true", "yes", "y", "t", "on", "1"), False: ("false", "no", "n", "f", "off", "0")}


class Lookup:
    """Finds a cell's group of categories: as it is spelt, or else as a file may have respelt it."""

    def __init__(self, groups: Sequence[Sequence[Any]]) -> None:
        self._exact = {each: place for place, group in enumerate(groups) for each in group}

    def places(self, cells: Sequence[Any]) -> np.ndarray:
        """Each cell's place among the groups, or BLANK, or UNKNOWN."""
        exact = self._exact
        found = [exact[c] if c in exact else self._loose.get(_folded(c), UNKNOWN) for c in cells]
        return np.array(found, np.int64)

    def is_ambiguous(self, cell: Any) -> bool:
        """Whether it could be of several groups, as the number 1 could be "1" or "01"."""
        return cell not in self._exact and len(self._spellings.get(_folded(cell), ())) > 1

    def is_word_for_boolean(self, cell: Any) -> bool:
        """Whether it is text such as "no", which is listed only as a boolean."""
        return isinstance(cell, str) and cell not in self._exact and _folded(cell) in self._words

    def runs_together(self, cells: Sequence[Any]) -> bool:
        """Whether a category that no cell has is made of unlisted ones that cells do have."""
        seen = set(map(_folded, cells))
        unlisted = seen - self._loose.keys()
        return any(
            len(parts & unlisted) > 1 and whole not in seen for whole, parts in self._parts.items()
        )

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for value, place in self._exact.items():
            for spelling in _TRUTHS[value] if isinstance(value, bool) else (_folded(value),):
                if place not in places.setdefault(spelling, []):
                    places[spelling].append(place)
        return places

    @cached_property
    def _loose(self) -> dict[str, int]:
        first = {spelling: places[0] for spelling, places in self._spellings.items()}
        truths = {word: first[f"{n:.0f}"] for word, n in _BOOLEANS.items() if f"{n:.0f}" in first}
        return {"": BLANK} | truths | first

    @cached_property
    def _words(self) -> set[str]:
        truths = {word for each in self._exact if isinstance(each, bool) for word in _TRUTHS[each]}
        return truths - {*_BOOLEANS, "0", "1"}

    @cached_property
    def _parts(self) -> dict[str, set[str]]:
        parts = {whole: set(map(_folded, words(whole))) for whole in self._spellings}
        return {whole: each for whole, each in parts.items() if len(each) > 1}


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
    lowest, highest = in_precision((low, high), column.dtype)
    outside = int(np.count_nonzero((numbers < lowest) | (numbers > highest)))
    place -= low
    place /= high - low
    if not count:
        return Reading(place, outside=outside)
    blank = int(is_blank(column[gaps]).sum())
    if not domain.missing:
        place[gaps] = 0.5
    return Reading(place, 0 if domain.missing else blank, count - blank, outside)


def numbers_in(column: pd.Series, domain: Numeric | Date) -> np.ndarray:
    """Floats, dates as seconds, with NaN for whatever is neither."""
    if isinstance(domain, Date) and column.dtype.kind != "c":
        return seconds(column)
    if column.dtype.kind in "mM":
        raise DataError(f"{column.name!r} holds times. Declare it as a Date, or convert it.")
    return floats(column)


def floats(column: pd.Series) -> np.ndarray:
    """Numbers of any type or written as text, with NaN for whatever else."""
    if column.dtype.kind == "c":
        raise DataError(f"Complex data not supported: split {column.name!r} into two columns.")
    if column.dtype.kind in "biuf" or is_narrow_float(column.dtype):
        return column.to_numpy(float, na_value=np.nan)
    found, distinct = factorized(column)
    return np.array([*map(_number, distinct), np.nan])[found]


def matches(column: pd.Series, domain: Categorical) -> np.ndarray:
    """Each cell's place among the categories, or BLANK, or UNKNOWN."""
    return _matches(*factorized(column), domain)


def codes(column: pd.Series, domain: Categorical) -> Reading:
    cells, distinct = factorized(column)
    found = _matches(cells, distinct, domain)
    if found.min(initial=0) >= 0:
        return Reading(found)
    blank, unknown = found == BLANK, found == UNKNOWN
    found[blank | unknown] = 0 if domain.other is None else domain.categories.index(domain.other)
    if domain.missing:
        found[blank] = len(domain.categories)
    if domain.other is not None:
        # Unknown values are expected here and go uncounted, which would hide a mistyped list.
        if unknown.any() and _lookup(domain).runs_together(distinct):
            message = f"{column.name!r} has values that became `other`. {RUN_TOGETHER}"
            warnings.warn(message, PrivacyWarning, stacklevel=2)
        return Reading(found)
    missing = 0 if domain.missing else int(blank.sum())
    return Reading(found, missing=missing, unknown=int(unknown.sum()))


def factorized(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each cell's place among the distinct ones, -1 where it is missing, and those."""
    if is_narrow_float(column.dtype):
        # They stay NumPy's floats, which print as they were typed: 0.1, not 0.10000000149.
        found, distinct = pd.factorize(floats(column))
        return found, list(distinct.astype(storage_type(column.dtype)))
    try:
        found, distinct = pd.factorize(column)
    except TypeError:
        raise CellTypeError(
            f"Column {column.name!r} holds lists or other objects, but each cell of the argument "
            "must be a string, a boolean or a number. Expand it into columns."
        ) from None
    return found, distinct.tolist()


def is_blank(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufM":
        return column.isna()
    return column.isna() | (column.astype(str).str.strip() == "")


def _number(cell: Any) -> float:
    try:
        return float(str(cell) if isinstance(cell, np.float16 | np.float32) else cell)
    except OverflowError:
        return np.inf if cell > 0 else -np.inf
    except (TypeError, ValueError):
        # One stray cell turns a whole column of booleans into text.
        return _BOOLEANS.get(str(cell).strip().casefold(), np.nan)


def seconds(column: pd.Series) -> np.ndarray:
    """Dates and times, or text as year-month-day, in UTC. NaN for whatever else."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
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


def _matches(cells: np.ndarray, distinct: list[Any], domain: Categorical) -> np.ndarray:
    return np.append(_lookup(domain).places(distinct), BLANK)[cells]


def _lookup(domain: Categorical) -> Lookup:
    return _cached_lookup(domain, type(domain.categories[0]).__name__)


@lru_cache(maxsize=256)
def _cached_lookup(domain: Categorical, kind: str) -> Lookup:
    """`kind` keeps [0, 1] and [False, True] apart in the cache."""
    pairs = zip(domain.categories, domain.members, strict=True)
    return Lookup([(name, *rest) for name, rest in pairs])


def _folded(cell: Any) -> str:
    if type(cell) is int:
        return str(cell)
    text = " ".join(str(cell).split()).casefold()
    # Most text shows at one end that it is no number, which is quicker than trying to read it.
    if text[:1].isalpha() or text[-1:].isalpha():
        return text
    try:
        number = float(text)
    except ValueError:
        # A day that was parsed prints with its midnight.
        return text.removesuffix(" 00:00:00")
    if not abs(number) < MAX_EXACT_INTEGER:
        return text
    # Codes lose their zeros when read as numbers, and turn into floats when one is missing.
    return str(int(number) if number.is_integer() else number)
