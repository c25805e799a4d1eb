"""Reading a table from a CSV or Parquet file as it was saved, with no options to set.

A clean CSV file gives what `pd.read_csv` gives, because the model was trained on that. A file that
differs from a clean one only in layout, or in how numbers are spelt, gives the same table. An
ambiguous one is refused, with a message that quotes neither cells nor column names.

Limits:

- Text is UTF-8, fits in memory, and is separated by commas, semicolons, tabs or bars. A cell
  holds at most 131,072 characters. At most 20 rows stand above the header.
- Dates, letter case, accents, currencies and percentages stay as they were typed. So does a
  column that mixes numbers with words.
- A missing header goes unseen where the first row could be one: words that occur only once,
  numbers in even steps, or a lone 0, which is how pandas names a column that has no name.
- Above a single column of text, a title is seen only if an empty row follows it, or it reads like
  `# Source: CRM`. A single column in which every cell is an unquoted list, such as a;b, is taken
  for several columns under a title.
- Parquet is read as it is, so it serves for any table that these rules refuse or change.
"""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from kedro_privacy.core.errors import DataError
from kedro_privacy.tables.misreads import header_score
from kedro_privacy.tables.numerals import is_number, repair_numbers, values_in

# Exports put a few lines of details above a table. More than this is another table.
MAX_TITLE_ROWS = 20
# Enough for the table's own rows to outnumber any titles.
MAX_ROWS_SAMPLED = 200
# With fewer rows, an odd one cannot be told from the rest.
MIN_ROWS_TO_COMPARE = 3

# In order of preference where two fit equally well: names and numbers often hold commas.
_SEPARATORS = "\t;|,"
_TEXT_NAME = re.compile(r".*\.(csv|tsv|txt)(\.tar)?(\.(gz|bz2|xz|zip|zst))?")
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SPREADSHEET_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totaal|totale):?", re.IGNORECASE)


class _Row(NamedTuple):
    """A row of the file, and the line on which it starts."""

    line: int
    cells: list[str]

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is not empty."""
        return max((place for place, cell in enumerate(self.cells, 1) if cell), default=0)


def read_table(path: Path) -> pd.DataFrame:
    """The table in a Parquet file or folder, or in a CSV file, which may be compressed.

    Raises DataError, with the file, the cause and the fix, if it is unreadable or ambiguous.
    """
    try:
        table = _read(path)
        if table.empty:
            raise DataError("has no rows of data. Export the table again.")
    except DataError as error:
        raise DataError(f"{path} {error}") from None
    return table


def _read(path: Path) -> pd.DataFrame:
    name = path.name.lower()
    is_text = bool(_TEXT_NAME.fullmatch(name))
    try:
        if path.is_dir() or name.endswith((".parquet", ".pq")):
            return pd.read_parquet(path)
        # This is how `pd.read_csv` opens a file, so the same compressions are inferred.
        with get_handle(path, "rb", compression="infer", is_text=False) as opened:
            data = opened.handle.read(-1 if is_text else 0)
    except FileNotFoundError:
        raise DataError("does not exist. Correct the path, or write the file first.") from None
    except PermissionError:
        raise DataError("may not be read by this user. Change its permissions.") from None
    except Exception as error:  # Each format has its own errors, and their text may quote data.
        raise DataError(
            f"cannot be opened ({type(error).__name__}): it is damaged, or is not in the format "
            "that its name says. Save it again, as one CSV file or as Parquet."
        ) from None
    if name.endswith(_SPREADSHEET_SUFFIXES) or data.startswith(_SPREADSHEET_STARTS):
        raise DataError('is an Excel file or another workbook. Save the sheet as "CSV UTF-8".')
    if not is_text:
        raise DataError("is not named .csv, .tsv, .txt or .parquet. Save it as one of those.")
    try:
        return _read_csv(data)
    except UnicodeDecodeError:
        raise DataError('is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error:
        raise DataError(
            "has a very long cell, or a quotation mark that is never closed. Close it, or save "
            "the table as Parquet."
        ) from None


def _read_csv(data: bytes) -> pd.DataFrame:
    if b"\0" in data:
        raise DataError('is not UTF-8 text: it holds NUL bytes. Save it as "CSV UTF-8".')
    separator = _separator(data)
    sample = list(islice(_rows(data, separator), MAX_ROWS_SAMPLED))
    header = _header(sample)
    table = _parse_if_tidy(data, separator, header)
    if table is None:
        data = _tidied(data, separator, header)
        table = _parse(data, separator, low_memory=False)
    _check_header(table, header)
    _check_rows_under_header(table)
    repair_numbers(table, separator, lambda at: _parse(data, separator, usecols=at, dtype=object))
    _check_last_row(table)
    nameless = [label for label in table.columns if label.startswith("Unnamed: ")]
    if empty := [label for label in nameless if table[label].isna().all()]:
        table = table.drop(columns=empty)
    if list(table.columns[:1]) == ["Unnamed: 0"]:
        table = table.set_index("Unnamed: 0").rename_axis(None)
    return table


def _rows(data: bytes, separator: str) -> Iterator[_Row]:
    """Each row with its cells stripped. An empty row has no cells."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    # A line of spaces is an empty row, but "" is how pandas saves a lone missing value.
    lines = (line.lstrip(" \t") if line.isspace() else line for line in text)
    end = "\x03"  # One more line, which an open quotation swallows.
    reader = csv.reader(chain(lines, [end]), delimiter=separator, skipinitialspace=True)
    line = 1
    for raw in reader:
        if raw == [end]:
            return
        if raw and raw[-1].endswith(end):
            raise csv.Error
        cells = [cell.strip() for cell in raw]
        yield _Row(line, cells if any(cells) or len(cells) == 1 else [])
        line = reader.line_num + 1


def _separator(data: bytes) -> str:
    """The one that a `sep=` line names, or else that splits the most rows into equal parts."""
    if named := re.match(rb'(?:\xef\xbb\xbf)?"?sep=([\t -~])"?[,;\t]*[\r\n]', data, re.IGNORECASE):
        return named[1].decode()
    best, best_fit = ",", (0.0, 0)
    for separator in _SEPARATORS:
        try:
            rows = islice(_rows(data, separator), MAX_ROWS_SAMPLED)
            widths = [len(row.cells) for row in rows if row.cells]
        except csv.Error:
            continue
        split = [place for place, width in enumerate(widths) if width > 1]
        # A single column may hold the separator in some of its cells.
        if not split or (split[0] > 0 and 1 in widths[split[0] :]):
            continue
        width, count = Counter(widths[split[0] :]).most_common(1)[0]
        if (fit := (count / len(widths), width)) > best_fit:
            best, best_fit = separator, fit
    return best


def _header(sample: list[_Row]) -> _Row:
    """The first row that is no title."""
    rows = list(dropwhile(_is_remark, (row for row in sample if row.extent)))
    if not rows:
        raise DataError("is empty. Export the table again.")
    if rows[0].cells[0].startswith("```"):
        raise DataError("starts with a Markdown code fence. Delete its first and last lines.")
    extents = Counter(row.extent for row in rows)
    width = max(extents, key=lambda extent: (extents[extent], extent))
    gap = next((row.line for row in sample if not row.extent and row.line > rows[0].line), 0)
    above, below = [row for row in rows if row.line < gap], [row for row in rows if row.line > gap]
    if 0 < len(above) <= MAX_TITLE_ROWS and len(below) > 2 and _are_titles(above, below, width):
        rows = below
    for row in rows[: MAX_TITLE_ROWS + 1]:
        if row.extent >= width or sum(map(bool, row.cells)) > max(width // 2, 1):
            return row
    raise DataError(f"has over {MAX_TITLE_ROWS} rows above its header. Delete them.")


def _is_remark(row: _Row) -> bool:
    start = row.cells[0].lower()
    return start.startswith("sep=") or (row.extent == 1 and start[0] == "#" and ":" in start)


def _are_titles(above: list[_Row], below: list[_Row], width: int) -> bool:
    """Whether the rows above the first empty row are titles, and not the start of the table."""
    if all(row.extent < width for row in above):
        return True
    # Titles and details such as "Exported by,Ann" are as wide as a table of one or two columns.
    if width > 2 or is_number(below[0].cells[-1]):
        return False
    rest = pd.DataFrame([row.cells for row in below[1:]]).reindex(columns=range(width))
    if rest.isin([cell for row in above for cell in row.cells if cell]).any(axis=None):
        return False
    score = header_score(rest.rename(columns=dict(enumerate(below[0].cells))))
    is_phrase = above[0].extent == 1 and " " in above[0].cells[0]
    if score < -1 or (score < 0 and is_phrase):
        return True
    if score < 0 or (score == 0 and is_phrase):
        raise DataError(
            f"has an empty row above line {below[0].line}, and its header may be above or below "
            "that. Delete the empty row and any title, or save the table as Parquet."
        )
    return False


def _parse(data: bytes, separator: str, **options: Any) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        return pd.read_csv(io.BytesIO(data), sep=separator, **options)


def _parse_if_tidy(data: bytes, separator: str, header: _Row) -> pd.DataFrame | None:
    """The quick way, for a file with nothing to tidy."""
    if header.line > 1:
        return None
    try:
        table = _parse(data, separator)
        # Where the first row is longer than the header, pandas makes an index of the surplus.
        _parse(data, separator, header=None, nrows=2)
    except pd.errors.ParserError:
        return None
    texts = chain(table.columns, *(_distinct_text(column) for _, column in table.items()))
    if any(text != text.strip() for text in texts):
        return None
    # pandas fills short rows and empty rows with missing values, which reach the last column.
    unfilled = table.iloc[:, -1].isna()
    if table.shape[1] > 1 and unfilled.any():
        if table[unfilled].isna().all(axis=1).any():
            return None
        if b'"' in data:
            text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
            widths = set(map(len, csv.reader(text, delimiter=separator)))
            return table if widths <= {0, table.shape[1]} else None
        if data.count(separator.encode()) != (len(table) + 1) * (table.shape[1] - 1):
            return None
    return table


def _tidied(data: bytes, separator: str, header: _Row) -> bytes:
    """The file without its titles, empty rows and stray spaces."""
    width = len(header.cells)
    tidy = io.StringIO()
    writer = csv.writer(tidy, delimiter=separator)
    needed = header.extent
    for row in _rows(data, separator):
        if row.line < header.line or not row.cells:
            continue
        if len(row.cells) < needed or any(row.cells[width:]):
            raise DataError(
                f"has {len(row.cells)} field(s) on line {row.line}, but {needed} in its header on "
                f"line {header.line}. Give every row as many, put quotation marks around cells "
                "that hold the separator, and delete any notes or totals."
            )
        writer.writerow(row.cells[:width] + [""] * (width - len(row.cells)))
    return tidy.getvalue().encode()


def _check_header(table: pd.DataFrame, header: _Row) -> None:
    if table.shape[1] > 1 and all(dtype.kind == "O" for dtype in table.dtypes):
        suspects = table[table.iloc[:, 0] == table.columns[0]]
        if (suspects == list(table.columns)).all(axis=1).any():
            raise DataError(
                f"repeats line {header.line} further down. If that is its header, delete the "
                "repeats. If it has no header, add a row of column names."
            )
    if header_score(table) > 0:
        raise DataError(
            f"seems to have no header: line {header.line} looks like a row of data. Add a row of "
            "column names above it. If it is the header, use names that are unlike the values, "
            "or save the table as Parquet."
        )
    for place, name in enumerate(header.cells):
        if name and (first := header.cells.index(name)) < place:
            raise DataError(
                f"has duplicate column names: columns {first + 1} and {place + 1} of line "
                f"{header.line}. Rename or delete one, and keep a single row of names."
            )
    if table.shape[1] == 1 and len(words := table.columns[0].split()) > 1:
        parts = [str(cell).split() for cell in table.iloc[:MAX_ROWS_SAMPLED, 0]]
        numbers = sum(is_number(word) for row in parts for word in row)
        if {len(row) for row in parts} == {len(words)} and numbers > len(parts):
            raise DataError("seems to be separated by spaces. Save it with commas.")


def _check_rows_under_header(table: pd.DataFrame) -> None:
    if len(table) < MIN_ROWS_TO_COMPARE:
        return
    texts = [column for _, column in table.items() if column.dtype.kind == "O"]
    first = values_in(table.iloc[0])
    # A dash stands for "no unit", unless other rows use it for a missing value.
    only_dashes = not first and any(_has_dash_first_only(column) for column in texts)
    if only_dashes or (not any(map(is_number, first)) and any(map(_is_word_over_numbers, texts))):
        raise DataError(
            "seems to have a second row of names, or a row of units, above its numbers. Keep a "
            "single row of names."
        )


def _check_last_row(table: pd.DataFrame) -> None:
    if len(table) < MIN_ROWS_TO_COMPARE:
        return
    texts = [column for _, column in table.items() if column.dtype.kind == "O"]
    numbers = table.select_dtypes("number")
    last = numbers.iloc[-1].dropna()
    if any(map(_ends_in_total, texts)) or (
        len(last) > 1 and all(_ends_in_sum(numbers[label]) for label in last.index)
    ):
        raise DataError("seems to end in a totals row. Delete that row.")


def _has_dash_first_only(column: pd.Series) -> bool:
    dashes = column == "-"
    return bool(dashes.iloc[0] and dashes.sum() == 1)


def _is_word_over_numbers(column: pd.Series) -> bool:
    if not values_in(column.head(1)) or not all(map(is_number, values_in(column.iloc[1:10]))):
        return False
    rest = values_in(column.iloc[1:].unique())
    return len(rest) > 1 and all(map(is_number, rest))


def _ends_in_total(column: pd.Series) -> bool:
    last = str(column.iloc[-1])
    return bool(_TOTAL.fullmatch(last)) and (column == last).sum() == 1


def _ends_in_sum(column: pd.Series) -> bool:
    """A row often equals the sum of one or two others by chance, as in a column of flags."""
    above = column.iloc[:-1]
    return bool(np.isclose(column.iloc[-1], above.sum()) and np.count_nonzero(above) > 2)


def _distinct_text(column: pd.Series) -> list[str]:
    distinct = column.unique().tolist() if column.dtype.kind == "O" else []
    return [cell for cell in distinct if isinstance(cell, str)]
