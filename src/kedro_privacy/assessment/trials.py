"""Trying guesses at a model's policy against the data, in the way that an audit would read them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from kedro_privacy.assessment.clone_comparison import CloneComparison
from kedro_privacy.assessment.model_assessment import ModelAssessment
from kedro_privacy.assessment.source import ModelDigest, ModelSource
from kedro_privacy.core.errors import DataError
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.evidence.checks.training import training as judge_training
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.tables.splits import at_most
from kedro_privacy.tables.wide import is_sparse

Entry = dict[str, Any]
"""A model's entry in the policy, as it would be typed."""
Certainty = Literal["confirmed", "likely", "not confirmed"]

_MAX_ROWS = 2_000
"""Enough to tell a label that the model predicts from one that it does not."""
_MAX_SHIFT = 10
"""Standard deviations between two medians. No drift is this large, and leaving out a scaler is."""


@dataclass(frozen=True)
class Outcome:
    entry: Entry
    certainty: Certainty
    reason: str
    fault: str | None = None
    """Why the `training` check would block."""


class Trials(ModelSource):
    """One stored model, and any of the project's datasets. Only clones are fitted."""

    def __init__(self, name: str, stored: Any, datasets: Callable[[str], Any]) -> None:
        self.name, self._stored, self._datasets = name, stored, datasets
        self.root, self.report_folder, self.environment = Path.cwd(), None, None

    def load(self, dataset: str) -> Any:
        return self._datasets(dataset)

    def load_model(self) -> Any:
        return self._stored

    def digest_model(self) -> ModelDigest:
        return ModelDigest("")

    def job(self, entry: Mapping[str, Any]) -> ModelAssessment:
        return ModelAssessment(self, ModelPolicy.model_validate(entry))

    def misfit(self, entry: Entry) -> float:
        """The model's error on the test rows, as a share of its error on shuffled labels.

        Raises if the model cannot read them, or they are on another scale than the training rows.
        """
        read = self.job(entry).as_stored
        train, test = (
            rows.take(at_most(np.arange(len(rows)), _MAX_ROWS, 0))
            for rows in (read.train, read.test)
        )
        if read.model.classes is not None and not set(test.y) & set(read.model.classes):
            raise DataError(f"The labels in {entry['test']['y']} are not the model's classes.")
        first, second = (_numbers(rows.X) for rows in (train, test))
        spread = pd.concat([first.std(), second.std()], axis=1).min(axis=1).replace(0, np.nan)
        if ((first.median() - second.median()).abs() / spread > _MAX_SHIFT).any():
            raise DataError(
                f"{entry['test']['X']} is on another scale than {entry['train']['X']}. Scale the "
                "two in one node, or move the scaler into a Pipeline with the model."
            )
        shuffled = replace(test, y=np.random.default_rng(0).permutation(test.y))
        return float(read.model.errors(test).mean() / read.model.errors(shuffled).mean())

    def is_identical(self, entry: Entry) -> bool:
        """Whether a clone that is fitted as the entry says gives the model's very answers."""
        job = self.job(entry)
        read, on_all = job.as_stored, job.policy.refit_on_all_rows
        return CloneComparison(
            read.model, read.train, read.test, read.metric, on_all
        ).is_identical()

    def outcome(self, entry: Entry) -> Outcome:
        """What the `training` check would make of the entry."""
        job = self.job(entry)
        with JobRunner() as runner:
            found = job.training(runner)
        check = judge_training(found, job.policy)
        fault = check.reason if check.status.blocks else None
        rows = "all rows" if job.policy.refit_on_all_rows else "these training rows"
        if found.clones == "identical":
            reason = f"A clone fitted on {rows} gives the model's very answers."
            return Outcome(entry, "confirmed", reason, fault)
        if found.clones == "alike" and found.split_confirmed is not False:
            reason = f"Clones fitted on {rows} differ from the model only as from each other."
            if found.split_confirmed:
                reason += " Those of other splits differ more."
            return Outcome(entry, "likely", reason, fault)
        reason = f"The model reads these tables, but clones fitted on {rows} differ from it."
        return Outcome(entry, "not confirmed", reason, fault)


def _numbers(X: pd.DataFrame) -> pd.DataFrame:
    """By position. A sparse table holds counts or flags, and is too wide to compare."""
    if is_sparse(X):
        return pd.DataFrame()
    return X.set_axis(range(X.shape[1]), axis=1).select_dtypes("number").astype(float)
