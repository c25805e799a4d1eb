"""Numbers in a CSV file that pandas reads as text, or as other numbers: 12,5 and 1.234 and N/A."""

import io
import re
from collections.abc import Callable, Hashable, Iterable
from itertools import filterfalse
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import DataError
from kedro_privacy.tables.misreads import NO_VALUE

# A column of words nearly always shows it this early, which saves a look at the rest.
MAX_ROWS_GLANCED_AT = 50

_GAPS = " '\u2019\xa0\u202f"
# Numbers as they are written with each decimal mark, with or without marks between thousands.
_SPELLINGS = {
    mark: re.compile(
        rf"[-+\u2212]?(([1-9]\d{{0,2}}([{other}{_GAPS}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?|[-+]?inf",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_NUMBER = re.compile("|".join(spelling.pattern for spelling in _SPELLINGS.values()), re.ASCII)
_GROUPED_CODE = re.compile(r"\d+( \d{3})+|\d+(\.\d{3}){2,}")
_BROKEN_NUMBER = re.compile(
    r"\([\d.,]+\)|[\d.,]+-|#[A-Z/0]+[!?]|[\uff0c-\uff19.,-]*[\uff10-\uff19]"
)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def values_in(cells: Iterable[Any]) -> list[str]:
    """The cells as text, less the missing ones and the placeholders."""
    return [text for text in map(str, cells) if text.casefold() not in NO_VALUE]


def repair_numbers(
    table: pd.DataFrame, separator: str, read_as_text: Callable[[list[int]], pd.DataFrame]
) -> None:
    """Put numbers in the table's misread columns. `read_as_text` reads columns by position."""
    misread = [label for label, column in table.items() if _holds_numbers(column)]
    if not misread and separator != ";":
        return
    shown = set()  # The decimal marks that some column of the file uses beyond doubt.
    for label, column in table.select_dtypes("float").items():
        if separator != "," and _may_be_thousands(column):
            misread.append(label)
        elif (column % 1 > 0).any():
            shown.add(".")
    if not misread:
        return
    cells = read_as_text([table.columns.get_loc(label) for label in misread])
    values = {label: values_in(column.dropna().unique()) for label, column in cells.items()}
    marks: dict[Hashable, list[str]] = {
        label: [mark for mark, spelt in _SPELLINGS.items() if all(map(spelt.fullmatch, each))]
        for label, each in values.items()
    }
    shown |= {each[0] for each in marks.values() if len(each) == 1}
    for label, possible in marks.items():
        if separator == "," and possible == [","] and "." in shown:
            continue  # Beside decimal points, a cell such as "1,5" is a list.
        mark = _decimal_mark(values[label], possible, shown, separator)
        if mark is None:
            raise DataError(
                f"has ambiguous numbers in column {table.columns.get_loc(label) + 1}: a point or "
                "a comma there can be read in two ways. Save it with commas between cells, "
                "decimal points and no thousands separators, or as Parquet."
            )
        table[label] = _as_numbers(cells[label], mark)


def _decimal_mark(
    values: list[str], possible: list[str], shown: set[str], separator: str
) -> str | None:
    """Which of the `possible` marks a column uses, or None if that cannot be told."""
    with_commas = [value for value in values if "," in value]
    if separator == "," and with_commas and all(map(_may_be_two_choices, with_commas)):
        return None
    if len(possible) < 2:
        return possible[0] if possible else None
    if not with_commas and not any("." in value for value in values):
        return "."
    if len(shown) == 1:
        return next(iter(shown))
    # Semicolons are the separator where the comma marks decimals, so 1.234 may be 1234 there.
    return None if with_commas or separator == ";" or "," in shown else "."


def _may_be_two_choices(value: str) -> bool:
    """A survey saves its second and fifth boxes, both ticked, as 2,5."""
    return len(value) == 3 and "0" < value[0] < value[2]


def _may_be_thousands(column: pd.Series) -> bool:
    """Whether these floats may have been written as 1.234 and 52.000, for 1234 and 52000."""
    sizes = column.dropna().abs()
    fractions = sizes[sizes % 1 > 0]
    in_range = sizes.between(1, 1000).any() and fractions.between(1, 1000).all()
    return bool(in_range and np.allclose(fractions, fractions.round(3), rtol=0))


def _holds_numbers(column: pd.Series) -> bool:
    """Whether a column that was read as text holds only numbers and placeholders."""
    if column.dtype.kind != "O" or not _are_numbers(values_in(column.head(MAX_ROWS_GLANCED_AT))):
        return False
    distinct = column.dropna().unique().tolist()
    values = values_in(distinct)
    others = list(filterfalse(_NUMBER.fullmatch, values))
    if len(others) == len(values) or not _are_numbers(others):
        return False
    if others:
        raise DataError(
            "has spreadsheet errors, full-width digits, or negative numbers with brackets or a "
            "trailing minus. Clear the errors, and write plain numbers with the minus sign first."
        )
    # Phone and account numbers come in groups too, but all have one length.
    is_code = len(set(map(len, values))) == 1 and all(map(_GROUPED_CODE.fullmatch, values))
    return not is_code and any(isinstance(cell, str) for cell in distinct)


def _are_numbers(values: list[str]) -> bool:
    return all(is_number(value) or _BROKEN_NUMBER.fullmatch(value) for value in values)


def _as_numbers(cells: pd.Series, mark: str) -> pd.Series:
    """What pandas would have read, had the numbers been written plainly."""
    plainly = str.maketrans({**dict.fromkeys(f".,{_GAPS}"), mark: ".", "\u2212": "-"})
    texts = map(str, cells.tolist())
    lines = "\n".join("nan" if text.casefold() in NO_VALUE else text for text in texts)
    return pd.read_csv(io.StringIO(lines.translate(plainly)), header=None, low_memory=False)[0]
