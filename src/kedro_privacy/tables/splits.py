"""Dividing rows into those that search, those that confirm, and those that are reported on."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, check_cv

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.tables.labeled_data import LabeledData

# One block reports, one confirms and three search. More blocks would leave each too few rows.
BLOCKS = 5
# With fewer people, the spread between them is too uncertain to give a useful interval.
MIN_PEOPLE_TO_CLUSTER = 8
# A split with fewer rows on either side scores nothing but noise.
_MIN_TEST_ROWS = 5
# Each fold steadies a score and costs a fit for every candidate. The default blocks give four.
_MAX_FOLDS = 4
# A splitter such as LeaveOneOut gives a split for each row, so only the first are read.
_MAX_SPLITS = 50


class Split(NamedTuple):
    """The positions of the rows to train on, and of those to test on."""

    train: np.ndarray
    test: np.ndarray

    def capped(self, train: int, test: int, seed: int) -> "Split":
        return Split(at_most(self.train, train, seed), at_most(self.test, test, seed))


@dataclass(frozen=True)
class Partition:
    """`search` never touches the test rows of `confirm`, and neither touches those of `report`."""

    search: tuple[Split, ...]
    selection_folds: tuple[Split, ...]
    """The folds of `search`, for the few fits of the user's estimator.

    By default they also train on the confirmation rows. A model trained on few rows cannot use
    many features, which would make dropping them look cheaper than it is.
    """
    outer_folds: tuple[Split, ...]
    """Folds of all the rows, for cross-fitting. The last is `report`."""
    confirm: Split
    report: Split
    method: str


def at_most(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    if len(rows) <= count:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, count, replace=False))


def has_repeats(people: np.ndarray | None) -> bool:
    """Whether most rows belong to someone with other rows, so that naming them can be learned."""
    if people is None:
        return False
    sizes = np.bincount(people)
    return bool((sizes > 1).sum() > 1 and sizes[sizes > 1].sum() >= len(people) / 2)


def blocks(data: LabeledData, seed: int, count: int = BLOCKS) -> np.ndarray:
    """Each row's block.

    Neighbouring rows of one person are near copies, so a random split flatters both the model
    and the adversary. Each person's rows of one class are cut into consecutive blocks instead.
    """
    rng = np.random.default_rng(seed)
    strata = data.labels() if data.classify else np.zeros(len(data), int)
    if has_repeats(data.people):
        assert data.people is not None
        order, runs = np.arange(len(data)), pd.factorize(data.people * len(data) + strata)[0]
    else:
        order, runs = rng.permutation(len(data)), strata
    rank = np.empty(len(data))
    rank[order] = pd.Series(order).groupby(runs[order]).cumcount()
    sizes = np.bincount(runs)
    # The random offset spreads short runs evenly over the blocks.
    return (count * (rank + rng.random(len(sizes))[runs]) / sizes[runs]).astype(int)


def dealt(units: np.ndarray, strata: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's part. Rows of one unit stay together, and each stratum is spread evenly."""
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(first))
    order = order[np.argsort(strata[first][order], kind="stable")]
    return (np.argsort(order) % count)[unit]


def last_block(data: LabeledData, rows: np.ndarray, seed: int) -> Split:
    """`rows`, with their last quarter held out."""
    last = blocks(data.take(rows), seed, 4) == 3
    return Split(rows[~last], rows[last])


def clusters(data: LabeledData) -> np.ndarray:
    """Groups of rows that an interval may treat as independent."""
    if data.people is None:
        return np.arange(len(data))
    if len(np.unique(data.people)) >= MIN_PEOPLE_TO_CLUSTER:
        return data.people
    # Too few people to resample: stretches of each one's rows stand in for them.
    rank = np.argsort(np.argsort(data.people, kind="stable"))
    return rank * 20 // len(data)


def partition(data: LabeledData, cv: Any, seed: int) -> Partition:
    if cv is not None and not isinstance(cv, int | np.integer):
        return _nested_splits(data, cv)
    count = BLOCKS if cv is None else int(cv)
    if count < 4:
        raise ConfigError(
            f"cv={cv} is too few blocks: one reports, one confirms, and the search needs two. "
            "Use 4 or more."
        )
    block = blocks(data, seed, count)
    if data.classify:
        # Some estimators refuse to train unless every class is present.
        labels = data.labels()
        searched = block < count - 2
        spread = pd.Series(block[searched]).groupby(labels[searched]).nunique()
        for label in np.setdiff1d(labels, spread.index[spread > 1]):
            block[np.flatnonzero(labels == label)[0]] = -1

    def split(test: int, limit: int) -> Split:
        return Split(
            np.flatnonzero((block < limit) & (block != test)), np.flatnonzero(block == test)
        )

    if has_repeats(data.people):
        method = "blocks in row order within each person"
        if data.classify:
            method += " and class"
    else:
        method = "random blocks within each class" if data.classify else "random blocks"
    search = tuple(split(test, count - 2) for test in range(count - 2))
    selection_folds = tuple(split(test, count - 1) for test in range(count - 2))
    confirm, report = split(count - 2, count - 1), split(count - 1, count)
    outer_folds = tuple(split(test, count) for test in range(count)[-BLOCKS:])
    return Partition(search, selection_folds, outer_folds, confirm, report, f"{count} {method}")


def _nested_splits(data: LabeledData, cv: Any) -> Partition:
    """The splitter's last split reports. It then splits what is left, twice more."""
    splitter = check_cv(cv)
    fixed = isinstance(splitter, PredefinedSplit) or not hasattr(cv, "split")

    def splits_of(rows: np.ndarray) -> list[Split]:
        found: Iterable[Split]
        if fixed:
            found = (
                Split(np.intersect1d(train, rows), np.intersect1d(test, rows))
                for train, test in splitter.split()
            )
        else:
            part = data.take(rows)
            by_group = "groups" in splitter.get_metadata_routing().split.requests if (
                hasattr(splitter, "get_metadata_routing")
            ) else True  # fmt: skip
            found = (
                Split(rows[np.sort(train)], rows[np.sort(test)])
                for train, test in splitter.split(part.X, part.y, part.people if by_group else None)
            )
        problem = f"none has {_MIN_TEST_ROWS} rows on each side"
        try:
            usable = [
                split
                for split in islice(found, _MAX_SPLITS)
                if min(map(len, split)) >= _MIN_TEST_ROWS
            ]
        except ValueError:
            usable, problem = [], "it refused (a group splitter needs subjects, and enough of them)"
        if not usable:
            raise ConfigError(
                f"cv cannot split {len(rows)} rows: {problem}. It must split three times over, "
                "for the report, the confirmation and the search. Change it, or leave cv=None."
            )
        if any(np.intersect1d(*split).size for split in usable):
            raise ConfigError("cv puts a row in both train and test. Make the two disjoint.")
        return usable

    outer_folds = tuple(splits_of(np.arange(len(data)))[-BLOCKS:])
    report = outer_folds[-1]
    confirm = splits_of(report.train)[-1]
    search = tuple(splits_of(confirm.train)[-_MAX_FOLDS:])
    name = "the given splits" if fixed else type(splitter).__name__
    return Partition(search, search, outer_folds, confirm, report, name)
