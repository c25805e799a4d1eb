"""Auditing one stored model of a project. The commands and the gate's nodes share all of it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from kedro.io import DatasetError

from kedro_privacy.contracts.contract import DataContract, check, digest_contract
from kedro_privacy.contracts.results import ContractResult, combined
from kedro_privacy.core.digests import digest_value
from kedro_privacy.core.errors import ConfigError, DataError, EvidenceError, PrivacyError, listed
from kedro_privacy.core.work import Work
from kedro_privacy.evidence.changes import changes_since, retired_features
from kedro_privacy.evidence.checks import judge, judge_again
from kedro_privacy.evidence.inputs import Inputs, digest_data
from kedro_privacy.evidence.provenance import provenance
from kedro_privacy.evidence.record import Evidence, Fingerprint, Measurements, Study, load_evidence
from kedro_privacy.evidence.stored import StoredModel, describe, digest_estimator
from kedro_privacy.evidence.study import metric_of, rests_on, score_stored, study
from kedro_privacy.minimization.advice import as_written
from kedro_privacy.plugin import flow
from kedro_privacy.plugin.datasets import StudyDataset
from kedro_privacy.plugin.layout import report_folder
from kedro_privacy.plugin.project import Loader, Project, storage_lines
from kedro_privacy.tables.refitting import classifies
from kedro_privacy.tables.task import Task


class Audit:
    def __init__(
        self, project: Project, model: str, given: Mapping[str, Any] | None = None
    ) -> None:
        """`given` holds datasets that the running pipeline has already made."""
        self.project, self.model = project, model
        self.policy = project.policy.of(model)
        self.folder: Path = report_folder(project.root, model)
        self._loader = Loader(project, project.policy.models, given)

    @cached_property
    def inputs(self) -> Inputs:
        data = {name: self._loader[name] for name in self.policy.datasets}
        return Inputs(self.model, self.policy, data)

    @cached_property
    def contracts(self) -> dict[str, list[DataContract]]:
        """Those of the policy, and the catalog's validators on anything that feeds the model."""
        found: dict[str, list[DataContract]] = {}
        for name in self.project.upstream([*self.policy.datasets, self.model]):
            if (options := self.project.contract_options(name)) is not None:
                found[name] = [DataContract(**options)]
        for name, path in self.policy.contracts.items():
            found.setdefault(name, []).append(DataContract(self.project.root / path))
        return found

    def fingerprint(self) -> Fingerprint:
        model = self.project.model_digest(self.model)
        data = digest_data(self.inputs.data)
        for name in self.contracts:
            try:
                data |= digest_data({name: self._loader[name]})
            except DataError:
                data[name] = "not loaded"
        contracts = {
            name: digest_value([digest_contract(contract) for contract in each])
            for name, each in self.contracts.items()
        }
        return Fingerprint(model=model, policy=self.policy.digest(), data=data, contracts=contracts)

    def run_contracts(self, only: Collection[str] | None = None) -> dict[str, ContractResult]:
        """They are run here even if the catalog ran them: its validation can be turned off."""
        results = {}
        for name, contracts in self.contracts.items():
            if only is not None and name not in only:
                continue
            try:
                results[name] = combined([check(each, self._loader[name]) for each in contracts])
            except DataError as error:
                results[name] = ContractResult(not_run=str(error))
        return results

    def measure(self, work: Work) -> Evidence:
        fingerprint = self.fingerprint()
        self._refuse_unrepeatable()
        stored = StoredModel.unwrap(self.model, self.project.load(self.model))
        if self.project.model_digest(self.model) != fingerprint.model:
            raise EvidenceError(f"{self.model!r} was replaced while it was being read. Run again.")
        train, test = self._tasks(stored)
        score = score_stored(stored.estimator, test, metric_of(self.inputs, train))
        found = self._study(stored, train, test, score.estimate, work)
        earlier = self._earlier()
        retired = retired_features(earlier, train.names)
        columns = [*(feature.name for feature in found.features), *retired, *self.inputs.aside]
        splits = self.policy.datasets
        measured = Measurements(
            fingerprint=fingerprint,
            provenance=provenance(self.project.root, self.project.environment),
            estimator=describe(stored.estimator),
            used=train.names,
            retired=retired,
            test_score=score,
            train_rows=len(train),
            test_rows=len(test),
            study=found,
            baseline=self._baseline,
            contracts=self._all_contracts(stored, found),
            flow=flow.trace(self.project, self._loader, splits, dict.fromkeys(columns), self.model),
            notes=self._notes(train),
        )
        return judge(
            self.model, measured, self.policy, fingerprint, changes_since(earlier, measured)
        )

    def first_baseline(self) -> float:
        """The score before any minimising, for a policy that has none yet."""
        self.fingerprint()
        self._refuse_unrepeatable()
        if self._baseline is not None:
            return self._baseline
        stored = StoredModel.unwrap(self.model, self.project.load(self.model))
        train, test = self._tasks(stored)
        return as_written(
            score_stored(stored.estimator, test, metric_of(self.inputs, train)).estimate
        )

    def reload_policy(self) -> None:
        del self.project.policy
        self.policy = self.project.policy.of(self.model)
        self.inputs = replace(self.inputs, policy=self.policy)

    def judge(self, evidence: Evidence) -> Evidence:
        """The evidence, against the project as it is now."""
        return judge_again(evidence, self.fingerprint())

    def _tasks(self, stored: StoredModel) -> tuple[Task, Task]:
        inputs, classify = self.inputs, classifies(stored.estimator)
        train, test = (
            inputs.task(
                rows,
                stored.inputs(inputs.table(rows.X), rows.X, inputs.aside),
                classify,
                framed=stored.feature_names is not None,
            )
            for rows in (self.policy.train, self.policy.test)
        )
        return train, test

    def _study(
        self, stored: StoredModel, train: Task, test: Task, score: float, work: Work
    ) -> Study:
        """The minimisation pipeline's study if it is about this very model, or else a new one."""
        saved, estimator = self._saved_study, stored.estimator
        if saved and (saved.estimator, saved.result.kept) == (
            digest_estimator(estimator),
            train.names,
        ):
            return saved
        return study(
            self.inputs, estimator, train, test, work, stored=score, baseline=self._baseline
        )

    @property
    def _baseline(self) -> float | None:
        return self._saved_study.baseline if self._saved_study else self.policy.baseline

    @cached_property
    def _saved_study(self) -> Study | None:
        try:
            saved = StudyDataset(str(self.folder / "study.json")).load()
        except DatasetError:
            return None
        fits = self.policy.baseline in (None, saved.baseline)
        return saved if fits and saved.rests_on == rests_on(self.inputs) else None

    def _earlier(self) -> Evidence | None:
        try:
            return load_evidence(self.folder / "evidence.json")
        except PrivacyError:
            return None

    def _all_contracts(self, stored: StoredModel, found: Study) -> dict[str, ContractResult]:
        results = {name: [result] for name, result in self.run_contracts().items()}
        for rows in (self.policy.train, self.policy.test):
            table = self.inputs.table(rows.X)
            read = stored.inputs(table, rows.X, self.inputs.aside)
            own = [check(holding(read), read), *(check(each, table) for each in stored.contracts)]
            results.setdefault(rows.X, []).extend(own)
        return {name: combined(each) for name, each in results.items()} | found.contracts

    def _notes(self, train: Task) -> tuple[str, ...]:
        notes = []
        if self.policy.subject and self.policy.subject.column in train.names:
            notes.append("The model reads the person's id as a feature.")
        if self.policy.target in train.names:
            notes.append("The model reads its own label as a feature.")
        tables = [self.inputs.table(name) for name in self.inputs.data]
        known = {*train.names, *(str(label) for table in tables for label in table.columns)}
        named = [*self.policy.sensitive, *self.policy.declared.special_categories]
        if unknown := [n for n in (*named, *self.policy.justifications) if n not in known]:
            notes.append(f"The policy names {listed(unknown)}, which the data does not have.")
        return tuple(notes)

    def _refuse_unrepeatable(self) -> None:
        names = [name for name in self.inputs.data if name in self._loader.recomputed]
        again = self._loader.again()
        first, second = (digest_data({n: each[n] for n in names}) for each in (self._loader, again))
        if first != second:
            raise ConfigError(
                f"{listed(names)} exist only in memory, and come out differently each time, so "
                "the rows that the model was trained on cannot be recovered. Seed the split "
                "(`random_state`), or add these lines to the catalog; then run the pipeline "
                f"again:\n\n{storage_lines(names)}"
            )


def holding(table: pd.DataFrame, absent: tuple[str, ...] = ()) -> DataContract:
    """The contract that a table has rows, exactly these columns, and none of `absent`."""
    columns = {str(label): {"missing": True} for label in table.columns}
    return DataContract(
        rules={"min_rows": 1, "columns": columns, "other_columns": False, "absent": absent}
    )
