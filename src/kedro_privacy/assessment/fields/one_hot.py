"""Recognising the columns that an encoder made from one field, where no node shows it."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

_MIN_EXPECTED_OVERLAPS = 7
"""Unrelated flags that should meet in so many rows never meet once in 1,000 tables."""


def is_flag(column: pd.Series) -> bool:
    """Whether it is numeric with at most two values, as a dummy is even after scaling."""
    return column.dtype.kind in "biuf" and column.nunique() <= 2


def encoded_fields(columns: Mapping[str, pd.Series]) -> dict[str, str]:
    """For each dummy, such as `plan_basic`, the name of its field, such as `plan`."""
    by_prefix: dict[str, list[str]] = defaultdict(list)
    for name, column in columns.items():
        if (ends := list(re.finditer(r"(?<=[^_=])[_=](?=.)", name))) and is_flag(column):
            for end in ends:
                by_prefix[name[: end.start()]].append(name)
    found: dict[str, str] = {}
    # The largest first, and of equal ones the longest name: `pay_method`, and not `pay`.
    for prefix in sorted(by_prefix, key=lambda each: (-len(by_prefix[each]), -len(each))):
        names = [name for name in by_prefix[prefix] if name not in found]
        if prefix in columns:
            names = [name for name in names if _determines(columns[prefix], columns[name])]
        elif len(names) < 2 or not _exclude_each_other([columns[name] for name in names]):
            continue
        found |= dict.fromkeys(names, prefix)
    return found


def _determines(field: pd.Series, flag: pd.Series) -> bool:
    codes = pd.factorize(field.astype(str))[0]
    return bool(flag.groupby(codes).nunique().max() <= 1)


def _exclude_each_other(flags: list[pd.Series]) -> bool:
    values = np.column_stack([flag.to_numpy(float, na_value=np.nan) for flag in flags])
    on = values > np.nan_to_num(values).min(axis=0).clip(max=0)
    if on.sum(axis=1).max(initial=0) > 1:
        return False
    counts = on.sum(axis=0).astype(float)
    expected = (counts.sum() ** 2 - (counts**2).sum()) / 2 / len(on)
    return bool(expected >= _MIN_EXPECTED_OVERLAPS or on.any(axis=1).all())
