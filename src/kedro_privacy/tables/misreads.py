"""Naming the cause when a file was saved one way and read another. No message quotes the file."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

_SEPARATORS = {";": '";"', "\t": '"\\t"', "|": '"|"', ",": '","'}
_NO_VALUE = {"", "-", "--", "?", "n/a", "na", "n.a.", "#n/a", "nan", "null", "none", "missing"}
TITLE_FIX = "Add `load_args: {skiprows: 1}` (or as many rows as there are) to it in the catalog."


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
        cells = table.head(20).reset_index(drop=not spilled).astype(str)
        in_rows = cells.apply(lambda c, s=separator: c.str.contains(s, regex=False)).any(axis=1)
        if len(labels) == 1 and separator in labels[0] and in_rows.all():
            return (
                f"was read as a single column, so its separator is probably {spelt}. Add "
                f"`load_args: {{sep: {spelt}}}` to it in the catalog."
            )
    counted = not any(isinstance(label, str) for label in table.columns)
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce").dropna()
    # Years and wavelengths make numeric headers too, but they come in order.
    if len(numbers) > len(labels) / 2 and not numbers.is_monotonic_increasing and not counted:
        return "seems to have no header. Add `load_args: {header: null}` to it in the catalog."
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
    blank = stripped.str.casefold().isin(_NO_VALUE)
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
