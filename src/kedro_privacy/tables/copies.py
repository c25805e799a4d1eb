"""Telling copies of one person's row from different people who happen to look alike."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

# Of a column's spread. Rows this near in every column may be one row with a last digit changed.
_NEARLY_EQUAL = 0.01
# Rounding makes about this share of distinct measurements equal, at most.
_COLLISIONS = 0.01
# Whole numbers, cents and tenths of a cent are never taken for rounding noise.
_MAX_NOISE = 1e-3
# Equal rows are copies where chance would give such a row fewer equals than this.
_BY_CHANCE = 0.01
# With more rows than this for each distinct one, the table is coarse rather than repeated.
_MAX_REPEATS = 10
# That this many distinct rows all come in twos, or all in threes, is no chance.
_MIN_DISTINCT = 30
# The most varied columns decide how unlikely a row is. Each pair of them is compared, on a sample.
_MAX_COLUMNS, _SAMPLE_ROWS = 30, 5_000


def value_codes(column: pd.Series, precision: float | None = None) -> np.ndarray:
    """A code for each value. Floats are rounded first, to `precision` times their spread.

    By default that only removes noise in the last decimals. A blank is a value too.
    """
    if column.dtype.kind != "f":
        return pd.factorize(column, use_na_sentinel=False)[0]
    values = column.to_numpy(float, na_value=np.nan)
    finite = values[np.isfinite(values)]
    if len(finite) and (finite != finite.round()).any():
        # Not the whole range, which one outlier would stretch.
        spread = float(np.ptp(np.quantile(finite, [0.05, 0.95])))
        step = spread * (precision or _COLLISIONS / len(values))
        if step > 0:
            # A power of ten keeps round numbers far from the edge between two steps.
            step = 10.0 ** math.floor(math.log10(step))
            values = np.round(values / (step if precision else min(step, _MAX_NOISE)))
    return pd.factorize(values, use_na_sentinel=False)[0]


def row_codes(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """A code that rows share when they share every one of these codes."""
    codes = np.zeros(rows, np.int64)
    for column in columns:
        codes = pd.factorize(codes * (int(column.max()) + 1) + column)[0]
    return codes


def originals(columns: list[pd.Series], people: np.ndarray | None = None) -> np.ndarray:
    """For each row, the position of the first row that it is a copy of, or else its own.

    With `people`, that is any equal row of the same person.
    """
    rows = len(columns[0])
    if people is not None:
        return _firsts(row_codes([people, *map(value_codes, columns)], rows))
    found = np.arange(rows)
    has_floats = any(column.dtype.kind == "f" for column in columns)
    for precision in (_NEARLY_EQUAL, None) if has_floats else (None,):
        codes = row_codes((value_codes(column, precision) for column in columns), rows)
        if codes.max() + 1 < rows:
            found = np.minimum(found, _copied(codes, _most_varied(columns, precision)))
    return found[found]


def _copied(codes: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    counts, firsts = np.bincount(codes), _firsts(codes)
    distinct = np.unique(firsts)
    columns = _not_derived(columns, distinct)
    times = 1
    # A designed experiment has every combination equally often.
    if _MIN_DISTINCT <= len(counts) < math.prod(int(each.max()) + 1 for each in columns):
        times = int(np.gcd.reduce(counts))
    turn = pd.Series(codes).groupby(codes).cumcount().to_numpy() % (counts[codes] // times)
    found = _firsts(row_codes([codes, turn], len(codes)))
    if len(codes) > _MAX_REPEATS * times * len(counts):
        return found
    equals = _equals_by_chance([each[distinct] for each in columns], len(codes) // times)
    return np.where(equals[codes] < _BY_CHANCE, firsts, found)


def _equals_by_chance(columns: list[np.ndarray], rows: int) -> np.ndarray:
    """For each distinct row, how many equals it would have among that many different people.

    Columns that go together make a row likelier than its values suggest. That shows in the rows
    which miss it in one column alone, since each of them might have matched there too.
    """
    size = len(columns[0])
    shares = [np.bincount(each)[each] / size for each in columns]
    found = rows * np.prod(shares, axis=0)
    hashes = [pd.util.hash_array(each * len(columns) + at) for at, each in enumerate(columns)]
    whole = np.sum(hashes, axis=0)
    for at, share in enumerate(shares):
        rest = pd.factorize(whole - hashes[at])[0]
        found = np.maximum(found, (np.bincount(rest)[rest] - 1) * share)
    return found


def _most_varied(columns: list[pd.Series], precision: float | None) -> list[np.ndarray]:
    def variety(column: pd.Series) -> tuple[int, int]:
        counts = np.bincount(value_codes(column, precision))
        return len(counts), -counts.max()

    chosen = sorted(columns, key=variety, reverse=True)[:_MAX_COLUMNS]
    return [value_codes(column, precision) for column in chosen]


def _not_derived(columns: list[np.ndarray], distinct: np.ndarray) -> list[np.ndarray]:
    """A band that follows from an age does not make a row any less likely."""
    rows = distinct[:: len(distinct) // _SAMPLE_ROWS + 1]

    def count(*some: np.ndarray) -> int:
        return int(row_codes((each[rows] for each in some), len(rows)).max()) + 1

    kept: list[tuple[np.ndarray, int]] = []
    for column in columns:
        # Anything follows from a column whose values hardly repeat.
        repeating = ((other, size) for other, size in kept if size <= len(rows) / 2)
        if not any(count(other, column) == size for other, size in repeating):
            kept.append((column, count(column)))
    return [column for column, _ in kept]


def _firsts(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_index=True)[1][codes]
