"""Naming the cause when a file was saved one way and read another. No message quotes the file."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import ConfigError

_SEPARATORS = {";": '";"', "\t": '"\\t"', "|": '"|"', ",": '","'}
NO_VALUE = {"", "-", "--", "?", "n/a", "na", "n.a.", "#n/a", "nan", "null", "none", "missing"}
TITLE_FIX = "Add `load_args: {skiprows: 1}` (or as many rows as there are) to it in the catalog."

# A header is judged on this corner of a table, so that a large one costs no more.
MAX_ROWS_JUDGED, MAX_COLUMNS_JUDGED = 1000, 100
# With fewer rows, a real value often lies far from all the others.
MIN_ROWS_FOR_RANGE = 20
# Five values of one row are in order by chance once in 60 times.
MIN_NUMBERS_IN_ORDER = 5
# Names such as x10 or icd10 have up to two digits. Dates, phone numbers and ids have more.
MIN_DIGITS_IN_CODE = 3
# What holds for this share of a column's cells describes it, whatever a few stray cells hold.
MIN_SHARE = 0.9

_ANSWERS = ({"yes", "no"}, {"true", "false"})
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")


def refuse_misread(table: pd.DataFrame, name: str) -> None:
    """Call this before a message names a table's columns, which may be somebody's row."""
    if problem := layout_problem(table):
        raise ConfigError(f"{name} {problem}")


def layout_problem(table: pd.DataFrame) -> str | None:
    """The rest of a sentence about a table whose columns were not found, or None."""
    labels = [str(label) for label in table.columns]
    if not labels:
        return None
    # Where rows have more fields than the first line, pandas makes an index of the surplus.
    spilled = not isinstance(table.index, pd.RangeIndex) and set(table.index.names) == {None}
    if len(labels) <= 2 and labels[0].lower().startswith("sep="):
        return f"starts with a `sep=` line, which was read as its header. {TITLE_FIX}"
    for separator, spelt in _SEPARATORS.items():
        if len(labels) > 1 or separator not in labels[0]:
            continue
        cells = table.head(20).reset_index(drop=not spilled).astype(str)
        in_rows = cells.apply(lambda c, s=separator: c.str.contains(s, regex=False)).any(axis=1)
        if in_rows.all():
            return (
                f"was read as a single column, so its separator is probably {spelt}. Add "
                f"`load_args: {{sep: {spelt}}}` to it in the catalog."
            )
    if header_score(table) > 0 and not _is_named_for_a_class(table):
        return (
            "seems to have no header: its column names look like a row of data. Add a header, or "
            "add `load_args: {header: null, names: [...]}` to it in the catalog."
        )
    unnamed = sum(label.startswith("Unnamed: ") for label in labels[1:])
    if len(labels) == 1:
        first = table.reset_index(drop=not spilled).head(1).to_numpy().ravel()
        texts = len(first) and all(isinstance(cell, str) for cell in first)
        joined = texts and any(first[0].count(separator) > 1 for separator in _SEPARATORS)
        titled = joined or (texts and spilled and table.index.nlevels > 1)
    else:
        titled = unnamed >= max(len(labels) // 2, 1) and len(labels) > 2
    if titled:
        return f"seems to have a title row above its header. {TITLE_FIX}"
    return None


def header_score(table: pd.DataFrame) -> int:
    """Above 0 if the column names look like a row of data, below 0 if like names, else 0.

    Each column votes by comparing its name with its own cells. Words that occur once, such as
    people's names, look the same either way: a headerless table of nothing else scores 0.
    """
    corner = table.iloc[:MAX_ROWS_JUDGED, :MAX_COLUMNS_JUDGED]
    score, numbered = 0, []
    for position, label in enumerate(corner.columns):
        if not isinstance(label, str) or label.startswith("Unnamed: "):
            continue
        # pandas renames the repeats in a header to yes.1, yes.2 and so on.
        stem, _, count = label.rpartition(".")
        is_repeat = count.isdigit() and stem in list(corner.columns[:position])
        name = (stem if is_repeat else label).strip()
        cells = [str(cell).strip() for cell in corner.iloc[:, position].dropna().tolist()]
        cells = [cell for cell in cells if cell.casefold() not in NO_VALUE]
        if not cells or name.casefold() in NO_VALUE:
            continue
        if _NUMBER.fullmatch(name) and _mostly(_NUMBER, cells):
            # The name 0.1 after the name 0 may be a repeat, or may be the next number of an axis.
            written = label if _NUMBER.fullmatch(label) and "." not in name else name
            numbered.append((_numbers([written]), _numbers(cells)))
        else:
            score += _word_vote(name, cells)
    return score + _number_votes(numbered, beside_names=score < 0)


def _word_vote(name: str, cells: list[str]) -> int:
    """2 or 1 if the name is, or may be, one more cell of its column; -2 or -1 for the opposite."""
    if _mostly(_NUMBER, cells):
        return -2
    if _mostly(_EMAIL, cells):
        return 2 if _EMAIL.fullmatch(name) else -2
    counts = Counter(cells)
    for answers in _ANSWERS:
        if all(cell.casefold() in answers for cell in counts):
            return 2 if name.casefold() in answers else -2
    if name in counts:
        # A survey's tick box is exported as its own name or a blank.
        return 1 if len(counts) > 1 else 0
    if len(counts) > 1 and sum(n for n in counts.values() if n > 1) >= MIN_SHARE * len(cells):
        return -1  # The cells repeat, so one more would be among them.
    shape, shapes = _shape(name), {_shape(cell) for cell in counts}
    if shape in shapes:
        return 2 if sum(map(str.isdigit, name)) >= MIN_DIGITS_IN_CODE else 0
    is_unlike = (
        "_" in name
        or name.islower()
        or all(("9" in other) != ("9" in shape) for other in shapes)
        or all((" " in other) != (" " in shape) for other in shapes)
    )
    return -1 if is_unlike else 0


def _number_votes(columns: list[tuple[np.ndarray, np.ndarray]], beside_names: bool) -> int:
    """The votes of columns of numbers whose name is a number too, each as (name, cells)."""
    columns = [(name, cells) for name, cells in columns if len(name) and len(cells)]
    names = [name[0] for name, _ in columns]
    steps = np.diff(names)
    in_order = bool((steps > 0).all() or (steps < 0).all())
    # Positions, years, wavelengths and the keys of a pivoted table are real names.
    is_even = np.allclose(steps, steps[0]) if len(steps) > 1 else list(abs(steps)) == [1]
    if names == [0] or (
        in_order and (is_even or beside_names or len(names) >= MIN_NUMBERS_IN_ORDER)
    ):
        return 0
    score = 0
    for name, (_, cells) in zip(names, columns, strict=True):
        if _could_be_among(name, cells):
            score += 2
        elif len(cells) >= MIN_ROWS_FOR_RANGE:
            score -= 1
        elif not in_order:
            score += 1
    return score


def _could_be_among(number: float, cells: np.ndarray) -> bool:
    if number % 1 == 0:
        is_year = 1900 <= number <= 2100
        if is_year and not 1800 <= np.median(cells) <= 2200:
            return False
        if len(cells) >= MIN_ROWS_FOR_RANGE and (cells % 1 != 0).all():
            return False
    reach = max(abs(cells).max(), 1)
    return bool(cells.min() - reach <= number <= cells.max() + reach)


def _is_named_for_a_class(table: pd.DataFrame) -> bool:
    """A lone column of two classes may bear the name of one: `spam`, over spam and ham."""
    name = str(table.columns[0])
    is_answer = any(name.casefold() in answers for answers in _ANSWERS)
    if table.shape[1] > 1 or not name.isidentifier() or is_answer:
        return False
    return table.iloc[:MAX_ROWS_JUDGED, 0].dropna().astype(str).nunique() == 2


def _mostly(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return sum(map(bool, map(pattern.fullmatch, cells))) >= MIN_SHARE * len(cells)


def _numbers(cells: list[str]) -> np.ndarray:
    """Their rough sizes, which is all that a vote needs: a comma is taken for a decimal mark."""
    texts = np.array([cell.replace(",", ".") for cell in cells], dtype=object)
    numbers = pd.to_numeric(texts, errors="coerce").astype(float)
    return numbers[np.isfinite(numbers)]


def _shape(text: str) -> str:
    """'Ann Lee' is 'Aa Aa', and '2024-01-31' is '9-9-9'. The start of a long text is enough."""
    kinds = (
        "9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text[:40]
    )
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def spelling_problem(column: pd.Series, expected: Mapping[str, Any] | None = None) -> str | None:
    """Why a column's text is not the numbers or categories that it is meant to be, or None."""
    allowed = list((expected or {}).get("value_set") or ())
    problem = number_problem(column) or label_problem(pd.Series([*column.unique(), *allowed]))
    if not problem and any(isinstance(value, bool) for value in allowed) and len(_text(column)):
        return "the column holds text, but YAML reads yes and no as booleans: quote them"
    return problem


def number_problem(column: pd.Series) -> str | None:
    text = _text(column)
    stripped = text.str.strip()
    blank = stripped.str.casefold().isin(NO_VALUE)
    values = stripped[~blank]
    if not len(values):
        return None
    if pd.to_numeric(values, errors="coerce").notna().all():
        if blank.any():
            return (
                "it holds numbers, but was read as text because of placeholders such as N/A; "
                "add `skipinitialspace: true` and `na_values` to its load_args"
            )
        if (text != stripped).any():
            return "it holds numbers, but was read as text because of stray spaces; strip them"
    elif (
        values.str.fullmatch(r"[-+]?\d[\d.,' \xa0\u202f]*").all() and values.str.contains(",").any()
    ):
        return (
            "it holds numbers, but was read as text because of commas; set `decimal` or "
            "`thousands` in its load_args"
        )
    elif pd.to_numeric(values, errors="coerce").notna().mean() >= 0.9:
        return "it holds numbers, but was read as text because a few cells are not numbers"
    return None


def label_problem(column: pd.Series) -> str | None:
    distinct = pd.Series(_text(column).unique(), dtype=object)
    if distinct.str.strip().str.casefold().duplicated().any():
        return (
            "some values differ only in letter case or stray spaces, and would count as different "
            "ones; clean them with .str.strip().str.lower()"
        )
    return None


def _text(column: pd.Series) -> pd.Series:
    """The column's distinct values that are text."""
    if column.dtype == object:
        column = column[[isinstance(cell, str) for cell in column]]
    distinct = column.unique() if column.dtype.kind in "OUT" else ()
    return pd.Series([value for value in distinct if isinstance(value, str)], dtype=object)
