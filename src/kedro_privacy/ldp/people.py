"""Capping the rows of one person, since each row costs them an epsilon."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.ldp.secure_random import SecureRandom


def checked_cap(max_rows: Any, has_ids: bool, ids: str) -> int | None:
    """With ids, one row a person unless more are allowed. Without them nothing is known."""
    if max_rows is None:
        return 1 if has_ids else None
    number = isinstance(max_rows, Real) and not isinstance(max_rows, bool)
    if not (number and max_rows >= 1 and float(max_rows).is_integer()):
        raise ConfigError(f"max_rows={max_rows!r} must be a whole number, 1 or more.")
    if not has_ids:
        raise ConfigError(f"max_rows needs {ids}, to tell whose row each is.")
    return int(max_rows)


def shuffled_rows(
    count: int, people: np.ndarray | None, cap: int | None, generator: SecureRandom
) -> np.ndarray:
    """Positions in random order, with a random `cap` of each person's rows."""
    order = generator.permutation(count)
    if people is None or cap is None or np.bincount(people).max() <= cap:
        return order
    kept = order[pd.Series(order).groupby(people[order]).cumcount().to_numpy() < cap]
    # A person's first rows in a shuffle come earlier the more rows they have.
    return kept[generator.permutation(len(kept))]
