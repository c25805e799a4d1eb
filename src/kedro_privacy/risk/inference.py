"""Inference: telling a sensitive attribute from the columns that remain."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.core.intervals import clustered_share
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.core.results import Interval
from kedro_privacy.risk.adversaries import strongest_guesses
from kedro_privacy.risk.results import Risk
from kedro_privacy.risk.targets import TableTarget
from kedro_privacy.tables.encoding import as_numbers, is_ordered
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import Split, at_most

# Every class weighs the same in the balanced accuracy, so many small ones would make it noisy.
MAX_CLASSES = 10
# A number is inferred to its quartile: telling for a person, and with many rows in each class.
_BANDS = 4
# A rarer value leaves too few test rows for a recall, so it is pooled with the other rare ones.
_MIN_ROWS = 50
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

    @classmethod
    def of(cls, values: Any) -> "SensitiveAttribute | None":
        """None where there are no two common values to tell apart."""
        column = pd.Series(values).infer_objects()
        numbers = pd.Series(as_numbers(column))
        if is_ordered(column) and numbers.nunique() > MAX_CLASSES:
            numbers = pd.qcut(numbers, _BANDS, labels=False, duplicates="drop")
        counts = numbers.value_counts(dropna=False)
        common = counts.index[counts >= min(_MIN_ROWS, len(numbers) / 10)][:MAX_CLASSES]
        classes = pd.factorize(numbers.where(numbers.isin(common), -1), use_na_sentinel=False)[0]
        return cls(classes) if classes.any() else None

    def as_label(self, data: LabeledData) -> LabeledData:
        return replace(data, y=self.classes, classify=True)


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
    """The adversary's balanced accuracy, so that a minority counts as much as the majority."""
    train, test = split.capped(_MAX_TRAIN_ROWS, _MAX_TEST_ROWS, seed)
    classes = attribute.classes
    present = np.intersect1d(classes[train], classes[test])
    if len(present) < 2:
        return None
    # An adversary who knows that the classes are uneven would weigh them evenly too.
    per_class = max(int(np.bincount(classes[train])[present].min()), _MIN_TRAIN_ROWS_PER_CLASS)
    train = np.sort(
        np.concatenate([at_most(train[classes[train] == c], per_class, seed) for c in present])
    )
    name, guesses = strongest_guesses(
        attribute.as_label(data), view, Split(train, test), classes, estimator, seed, runner
    )
    people = np.arange(len(data)) if data.people is None else data.people
    recalls = [
        clustered_share(guesses[classes[test] == c] == c, people[test][classes[test] == c])
        for c in present
    ]
    estimate = float(np.mean([recall.estimate for recall in recalls]))
    below = np.linalg.norm([recall.estimate - recall.low for recall in recalls]) / len(recalls)
    above = np.linalg.norm([recall.high - recall.estimate for recall in recalls]) / len(recalls)
    return Risk(
        reached=Interval(estimate=estimate, low=estimate - below, high=estimate + above),
        baseline=1 / len(present),
        attack=f"{name}, balanced accuracy over {len(present)} classes",
        rows=len(test),
    )
