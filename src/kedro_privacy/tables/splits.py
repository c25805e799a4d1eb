"""Dividing rows into those that search, those that confirm, and those that are reported on."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, check_cv

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.tables.task import Task

BLOCKS = 5
LEAST_PEOPLE_TO_CLUSTER = 8
_LEAST_TEST_ROWS = 5
_MOST_FOLDS = 4
_MOST_SPLITS = 50


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray

    def capped(self, train: int, test: int, seed: int) -> "Split":
        return Split(at_most(self.train, train, seed), at_most(self.test, test, seed))


@dataclass(frozen=True)
class Partition:
    """`search` never touches the test rows of `confirm`, and neither touches those of `report`."""

    search: tuple[Split, ...]
    trials: tuple[Split, ...]
    """The folds of `search`, for the few fits of the user's estimator.

    By default they also train on the confirmation rows. A model trained on few rows cannot use
    many features, which would make dropping them look cheaper than it is.
    """
    turns: tuple[Split, ...]
    """Folds of all but the reported rows. The last is `confirm`."""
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


def blocks(task: Task, seed: int, count: int = BLOCKS) -> np.ndarray:
    """Each row's block.

    Neighbouring rows of one person are near copies, so a random split flatters both the model
    and the adversary. Each person's rows of one class are cut into consecutive blocks instead.
    """
    rng = np.random.default_rng(seed)
    strata = task.labels() if task.classify else np.zeros(len(task), int)
    if has_repeats(task.people):
        assert task.people is not None
        order, runs = np.arange(len(task)), pd.factorize(task.people * len(task) + strata)[0]
    else:
        order, runs = rng.permutation(len(task)), strata
    rank = np.empty(len(task))
    rank[order] = pd.Series(order).groupby(runs[order]).cumcount()
    sizes = np.bincount(runs)
    # The random offset spreads short runs evenly over the blocks.
    return (count * (rank + rng.random(len(sizes))[runs]) / sizes[runs]).astype(int)


def last_block(task: Task, rows: np.ndarray, seed: int) -> Split:
    """`rows`, with their last quarter held out."""
    last = blocks(task.take(rows), seed, 4) == 3
    return Split(rows[~last], rows[last])


def clusters(task: Task) -> np.ndarray:
    """Groups of rows that an interval may treat as independent."""
    if task.people is None:
        return np.arange(len(task))
    if len(np.unique(task.people)) >= LEAST_PEOPLE_TO_CLUSTER:
        return task.people
    # Too few people to resample: stretches of each one's rows stand in for them.
    rank = np.argsort(np.argsort(task.people, kind="stable"))
    return rank * 20 // len(task)


def partition(task: Task, cv: Any, seed: int) -> Partition:
    if cv is not None and not isinstance(cv, int | np.integer):
        return _peeled(task, cv)
    count = BLOCKS if cv is None else int(cv)
    if count < 4:
        raise ConfigError(
            f"cv={cv} is too few blocks: one reports, one confirms, and the search needs two. "
            "Use 4 or more."
        )
    block = blocks(task, seed, count)
    if task.classify:
        # Some estimators refuse to train unless every class is present.
        labels = task.labels()
        searched = block < count - 2
        spread = pd.Series(block[searched]).groupby(labels[searched]).nunique()
        for label in np.setdiff1d(labels, spread.index[spread > 1]):
            block[np.flatnonzero(labels == label)[0]] = -1

    def split(test: int, limit: int) -> Split:
        return Split(
            np.flatnonzero((block < limit) & (block != test)), np.flatnonzero(block == test)
        )

    if has_repeats(task.people):
        method = "blocks in row order within each person" + " and class" * task.classify
    else:
        method = "random blocks" + " within each class" * task.classify
    search = tuple(split(test, count - 2) for test in range(count - 2))
    trials = tuple(split(test, count - 1) for test in range(count - 2))
    confirm, report = split(count - 2, count - 1), split(count - 1, count)
    turns = (*trials[1 - _MOST_FOLDS :], confirm)
    return Partition(search, trials, turns, confirm, report, f"{count} {method}")


def _peeled(task: Task, cv: Any) -> Partition:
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
            part = task.take(rows)
            by_group = "groups" in splitter.get_metadata_routing().split.requests if (
                hasattr(splitter, "get_metadata_routing")
            ) else True  # fmt: skip
            found = (
                Split(rows[np.sort(train)], rows[np.sort(test)])
                for train, test in splitter.split(part.X, part.y, part.people if by_group else None)
            )
        problem = f"none has {_LEAST_TEST_ROWS} rows on each side"
        try:
            usable = [
                split
                for split in islice(found, _MOST_SPLITS)
                if min(map(len, split)) >= _LEAST_TEST_ROWS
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

    report = splits_of(np.arange(len(task)))[-1]
    turns = tuple(splits_of(report.train)[-_MOST_FOLDS:])
    confirm = turns[-1]
    search = tuple(splits_of(confirm.train)[-_MOST_FOLDS:])
    name = "the given splits" if fixed else type(splitter).__name__
    return Partition(search, search, turns, confirm, report, name)
