"""Finding out which rows made the stored model."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from kedro_privacy.assessment.clone_comparison import CloneComparison
from kedro_privacy.assessment.described_split import SplitSource
from kedro_privacy.assessment.inputs import Inputs
from kedro_privacy.assessment.repeated_rows import known_people_share, repeated_share
from kedro_privacy.assessment.split_check import bears_out
from kedro_privacy.assessment.training_record import (
    Digests,
    column_digests,
    compare_with_record,
    record_for,
    save_record,
)
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.evidence.policy import Rows
from kedro_privacy.evidence.training import CloneFinding, RecordFinding, Training, TrainingRecord
from kedro_privacy.minimization.scoring import Metric
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.inspection import parts_that_store_rows
from kedro_privacy.tables.labeled_data import LabeledData, column_names

_LABEL = "\0label"


@dataclass(frozen=True)
class TrainingInquiry:
    """Asks the training record, where there is one, then clones, then the rows themselves."""

    inputs: Inputs
    model: ModelAdapter
    train: LabeledData
    test: LabeledData
    metric: Metric
    model_digest: str
    minimized_tables: tuple[str, ...] = ()
    """The minimisation pipeline's outputs for the two splits, if the model was trained on them."""

    def run(self, runner: JobRunner) -> Training:
        folder = self.inputs.source.report_folder
        record, (fitted, held_out) = record_for(self.model_digest, folder), self._digests_by_role()
        finding: RecordFinding = "absent"
        changed: tuple[str, ...] = ()
        if record is not None:
            finding, changed = compare_with_record(record, fitted, held_out)
        if finding == "training rows only" and self.inputs.policy.split:
            # The record is of the whole table, test rows and all.
            finding = "other inputs too"
        clones = CloneComparison(
            self.model,
            self.train,
            self.test,
            self.metric,
            fitted_on_all=self.inputs.policy.refit_on_all_rows,
            test_rows_withheld=finding == "training rows only",
        ).run(runner)
        if record is None and folder is not None and clones.finding == "identical":
            # These rows are now proved to be the model's. A later audit can tell if they change.
            tables = {name: tuple(sorted(digests)) for name, digests in fitted.items()}
            save_record(TrainingRecord(model=self.model_digest, tables=tables), folder)
        people = self.inputs.people()
        return Training(
            record=finding,
            changed=changed,
            clones=clones.finding,
            stored_score=clones.stored_score,
            clone_score=clones.clone_score,
            scores_differ=clones.scores_differ,
            repeated_rows=self._repeated_share(),
            known_people=known_people_share(self.train, self.test, *people) if people else 0.0,
            stores_rows=bool(parts_that_store_rows(self.model.estimator)),
            split_confirmed=self._split_confirmed(clones.finding, runner),
        )

    def _split_confirmed(self, clones: CloneFinding, runner: JobRunner) -> bool | None:
        source: object = self.inputs.source
        if not isinstance(source, SplitSource) or self.inputs.policy.refit_on_all_rows:
            return None
        if clones != "alike":
            return clones == "identical"
        return bears_out(self.model, self.train, self.test, source.rivals(), runner)

    def _digests_by_role(self) -> tuple[Digests, Digests]:
        """Of the datasets that the model should have been fitted on, and of the others."""
        source: object = self.inputs.source
        inputs = Inputs(*source.unsplit) if isinstance(source, SplitSource) else self.inputs
        policy = inputs.policy
        train, test = self._digests(inputs, policy.train), self._digests(inputs, policy.test)
        for name, digests, data in zip(
            self.minimized_tables, (train, test), (self.train, self.test), strict=False
        ):
            digests[name] = set(column_digests(data.X) or ())
        if policy.refit_on_all_rows:
            return train | test, {}
        return train, test

    def _digests(self, inputs: Inputs, rows: Rows) -> dict[str, set[str]]:
        """Of the labels, and of the columns of X that reach the model."""
        X = inputs.data[rows.X]
        if not sparse.issparse(X):
            X = _among(inputs.table(rows.X), self.train.names)
        found = {rows.X: set(column_digests(X) or ())}
        found.setdefault(rows.y, set()).update(column_digests(inputs.labels(rows)) or ())
        return found

    def _repeated_share(self) -> float:
        """By the model's own columns and, since copies show best in detail, by all of them."""
        policy = self.inputs.policy
        tables = [self.inputs.table(rows.X) for rows in (policy.train, policy.test)]
        shared = tables[0].columns.intersection(tables[1].columns, sort=False)
        views = [[_among(table, self.train.names) for table in tables]]
        if len(shared) > views[0][0].shape[1]:
            views.append([table[shared] for table in tables])
        return max(
            repeated_share(_labelled(train, self.train.y), _labelled(test, self.test.y))
            for train, test in views
        )


def _among(table: pd.DataFrame, features: Iterable[str]) -> pd.DataFrame:
    """The columns of a stored table that become these features, before any coarsening."""
    return table.loc[:, pd.Index(column_names(table)).isin(list(features))]


def _labelled(X: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
    return pd.concat([X.reset_index(drop=True), pd.Series(y, name=_LABEL)], axis=1).set_axis(
        X.index
    )
