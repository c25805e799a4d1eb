"""Inference: telling a sensitive attribute from the columns that remain."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.risk import adversaries
from kedro_privacy.risk.results import Risk
from kedro_privacy.risk.sensitive_groups import BLANK, MAX_CLASSES, is_placeholder, sensitive_groups
from kedro_privacy.risk.statistics import balanced_accuracy
from kedro_privacy.risk.targets import TableTarget
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import Split, at_most

_POOLED = -2
# A rarer value leaves too few test rows for a recall, so it is pooled with the other rare ones.
_MIN_ROWS = 50
# A class is tiny where the largest has this many times its rows.
_TINY = 10
# Classes are undersampled to the rarest, but not so far that nothing is left to learn from.
_MIN_TRAIN_ROWS_PER_CLASS = 20
# Several models are fitted for each attribute. More rows make a stronger attack and a narrower
# interval, and take longer.
_MAX_TRAIN_ROWS = 20_000
_MAX_TEST_ROWS = 10_000


@dataclass(frozen=True)
class SensitiveAttribute:
    """A sensitive column, as classes. Numbers become quarters, and rare values one class."""

    classes: np.ndarray
    minor: tuple[int, ...] = ()
    """The classes of blanks, of words that may stand for one, and of tiny groups."""

    @classmethod
    def of(cls, values: Any) -> "SensitiveAttribute | None":
        """None where there are no two common values to tell apart."""
        groups = pd.Series(sensitive_groups(values))
        counts = groups[groups != BLANK].value_counts()
        common = counts.index[counts >= min(_MIN_ROWS, len(groups) / 10)][:MAX_CLASSES]
        pooled = groups.where(groups.isin([*common, BLANK]), _POOLED)
        classes, names = pd.factorize(pooled)
        if not classes.any():
            return None
        sizes, unstated = pooled.value_counts(), set(groups[is_placeholder(values)])
        stated = [name for name in common if name not in unstated]
        main = [name for name in stated if sizes[name] * _TINY >= sizes[stated[0]]]
        if len(main) < 2:
            in_order = dict.fromkeys((*stated, *common, _POOLED, BLANK))
            main = [name for name in in_order if name in sizes][:2]
        return cls(classes, tuple(code for code, name in enumerate(names) if name not in main))

    def as_label(self, data: LabeledData) -> LabeledData:
        return replace(data, y=self.classes, classify=True, weights=None)


def inference_by_column(target: TableTarget) -> dict[str, Risk | None]:
    data, view, split = target.data, target.view, target.split
    return {
        f"inference.{name}": inference(
            data, attribute, view, split, target.estimator, target.seed, target.runner
        )
        for name, attribute in target.attributes.items()
    }


def inference(
    data: LabeledData,
    attribute: SensitiveAttribute,
    view: pd.DataFrame,
    split: Split,
    estimator: Any,
    seed: int,
    runner: JobRunner,
) -> Risk | None:
    """The adversary's balanced accuracy, so that a minority counts as much as the majority.

    A class that nothing predicts would pull that mean down, and one that is given away pushes it
    up. So it is measured with and without the minor classes, and the higher figure counts.
    """
    splits = {"": split}
    if attribute.minor:
        main = Split(*(rows[~np.isin(attribute.classes[rows], attribute.minor)] for rows in split))
        splits = {", without blanks and tiny groups": main, **splits}
    data = attribute.as_label(data)
    found = [
        risk.model_copy(update={"attack": risk.attack + remark})
        for remark, rows in splits.items()
        if (risk := _attack(data, view, rows, estimator, seed, runner))
    ]
    return max(found, key=lambda risk: risk.reached.estimate, default=None)


def _attack(
    data: LabeledData,
    view: pd.DataFrame,
    split: Split,
    estimator: Any,
    seed: int,
    runner: JobRunner,
) -> Risk | None:
    train, test = split.capped(_MAX_TRAIN_ROWS, _MAX_TEST_ROWS, seed)
    classes = data.y
    present = np.intersect1d(classes[train], classes[test])
    if len(present) < 2:
        return None
    # An adversary who knows that the classes are uneven would weigh them evenly too.
    per_class = max(int(np.bincount(classes[train])[present].min()), _MIN_TRAIN_ROWS_PER_CLASS)
    train = np.concatenate([at_most(train[classes[train] == c], per_class, seed) for c in present])
    split = Split(np.sort(train), test[np.isin(classes[test], present)])
    judge = partial(adversaries.accuracy, classes)
    [name] = adversaries.strongest(data, view, split, classes, estimator, seed, runner, [judge])
    chances = adversaries.chances_of(name, view, split, classes, estimator, seed)
    people = split.test if data.people is None else data.people[split.test]
    guesses = adversaries.guesses(chances, split, classes)
    return Risk(
        reached=balanced_accuracy(guesses, classes[split.test], people),
        baseline=1 / len(present),
        attack=f"{name}, balanced accuracy over {len(present)} classes",
        rows=len(split.test),
    )
