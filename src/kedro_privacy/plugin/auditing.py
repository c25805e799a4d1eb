"""Auditing one stored model of a project. The commands and the gate's nodes share all of it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kedro.io import DatasetError

from kedro_privacy.contracts.contract import check
from kedro_privacy.contracts.results import ContractResult, combined, require
from kedro_privacy.core.digests import digest_value
from kedro_privacy.core.errors import ConfigError, DataError, EvidenceError, PrivacyError, listed
from kedro_privacy.core.work import Work
from kedro_privacy.evidence.changes import changes_since, retired_features
from kedro_privacy.evidence.checks import judge, judge_again
from kedro_privacy.evidence.inputs import Inputs, digest_data
from kedro_privacy.evidence.provenance import provenance
from kedro_privacy.evidence.record import (
    Evidence,
    Fingerprint,
    Measurements,
    Spending,
    Study,
    load_evidence,
)
from kedro_privacy.evidence.spending import followed
from kedro_privacy.evidence.stored import StoredModel, digest_estimator
from kedro_privacy.evidence.study import SEED, Bench, rests_on
from kedro_privacy.minimization.advice import as_written
from kedro_privacy.minimization.spec import CollectionSpec
from kedro_privacy.plugin import flow
from kedro_privacy.plugin.contracting import Contracts, holding
from kedro_privacy.plugin.datasets import StudyDataset
from kedro_privacy.plugin.layout import report_folder
from kedro_privacy.plugin.project import Loader, Project, storage_lines
from kedro_privacy.plugin.spending import spending
from kedro_privacy.plugin.validating import Validator
from kedro_privacy.risk.membership import membership
from kedro_privacy.tables.refitting import Refitted, classifies, describe, off_the_books
from kedro_privacy.tables.schema import Schema, described


class Audit:
    def __init__(
        self, project: Project, model: str, given: Mapping[str, Any] | None = None
    ) -> None:
        """`given` holds datasets that the running pipeline has already made."""
        self.project, self.model = project, model
        self.policy = project.policy.of(model)
        self.folder: Path = report_folder(project.root, model)
        self.loader = Loader(project, project.policy.models, given)

    @cached_property
    def inputs(self) -> Inputs:
        data = {name: self.loader[name] for name in self.policy.datasets}
        return Inputs(self.model, self.policy, data)

    @cached_property
    def contracts(self) -> Contracts:
        return Contracts(self.project, self.model, self.policy, self.loader)

    @cached_property
    def schema(self) -> Schema | None:
        path = self.policy.audit.schema_
        return Schema.load(self.project.root / path) if path else None

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.project, self.loader, self._bench, self._stored[0])

    def fingerprint(self) -> Fingerprint:
        model, data = self.project.model_digest(self.model), self.inputs.digests()
        for name in self.contracts.by_dataset.keys() - data.keys():
            try:
                data |= digest_data({name: self.loader[name]})
            except DataError:
                data[name] = "not loaded"
        policy = self.policy
        if self.schema is not None:
            domains = {str(name): described(domain) for name, domain in self.schema.items()}
            data[str(policy.audit.schema_)] = digest_value(domains)
        if policy.audit.preprocessing:
            name = policy.audit.preprocessing.pipeline
            data[name] = digest_estimator(self.loader[name])
        return Fingerprint(
            model=model,
            policy=self.policy.digest(),
            data=dict(sorted(data.items())),
            contracts=self.contracts.digests(),
        )

    def measure(self, work: Work) -> Evidence:
        fingerprint = self.fingerprint()
        (digest, stored), bench, earlier = self._stored, self._bench, self._earlier()
        if digest != fingerprint.model:
            raise EvidenceError(f"{self.model!r} was replaced while it was being read. Run again.")
        self._refuse_foreign_baseline(earlier)
        train, score = bench.train, bench.stored_score
        found = self._own_study or bench.audit(self._baseline, work)
        retired = tuple(dict.fromkeys([*retired_features(earlier, train.names), *stored.dropped]))
        columns = [*(feature.name for feature in found.features), *retired, *self.inputs.aside]
        contracts = self._all_contracts(stored, found)
        if self.policy.audit.spends:
            # Nothing is spent on rows that are known to be wrong.
            require(contracts)
        validation = self.validator.measure()
        measured = Measurements(
            fingerprint=fingerprint,
            provenance=provenance(self.project.root, self.project.environment),
            estimator=describe(stored.estimator),
            used=dict(zip(train.names, train.X.nunique(), strict=True)),
            minimized=self._own_study is not None,
            retired=retired,
            test_score=score,
            membership=membership(Refitted(stored.estimator, stored.form), train, bench.test, SEED),
            train_rows=len(train),
            test_rows=len(bench.test),
            study=found,
            baseline=self._baseline,
            contracts=contracts,
            validation=validation,
            flow=flow.trace(
                self.project, self.loader, self.policy.datasets, dict.fromkeys(columns), self.model
            ),
            notes=self._notes(retired),
            spending=self._spending(earlier),
        )
        changes = changes_since(earlier, measured)
        return judge(self.model, measured, self.policy, fingerprint, changes)

    def first_baseline(self) -> tuple[float, str]:
        """The score before any minimising, and its scorer, for a policy that has none yet."""
        score = as_written(self._bench.stored_score.estimate)
        return score if self._baseline is None else self._baseline, self._bench.metric.name

    def reload_policy(self) -> None:
        del self.project.policy
        self.policy = self.project.policy.of(self.model)
        self.inputs = replace(self.inputs, policy=self.policy)

    def judge(self, evidence: Evidence) -> Evidence:
        """The evidence, against the project as it is now."""
        now = spending(self.project, self.model, self.loader)
        return judge_again(evidence, self.fingerprint(), now)

    @cached_property
    def _stored(self) -> tuple[str, StoredModel]:
        digest = self.project.model_digest(self.model)
        stored = StoredModel.unwrap(self.model, off_the_books(self.project.load(self.model)))
        if self.project.model_digest(self.model) != digest:
            raise EvidenceError(f"{self.model!r} was replaced while it was being read. Run again.")
        return digest, stored

    @cached_property
    def _bench(self) -> Bench:
        stored, inputs = self._stored[1], self.inputs
        self._refuse_unrepeatable()
        tasks = []
        for rows in (self.policy.train, self.policy.test):
            X = stored.inputs(inputs.table(rows.X), rows.X, inputs.aside)
            if self._own_study and self._own_study.spec:
                X = CollectionSpec(self._own_study.spec).transform(X)
            tasks.append(inputs.task(rows, X, classifies(stored.estimator), stored.form))
        return Bench(inputs, stored.estimator, tasks[0], tasks[1], self.schema)

    @cached_property
    def _saved_study(self) -> Study | None:
        """The minimisation pipeline's study, if it is about these rows and settings."""
        try:
            saved = StudyDataset(str(self.folder / "study.json")).load()
        except DatasetError:
            return None
        fits = self.policy.baseline in (None, saved.baseline)
        return saved if fits and saved.rests_on == rests_on(self.inputs) else None

    @cached_property
    def _own_study(self) -> Study | None:
        """That study, if it is about this very estimator, trained on its output."""
        saved, stored = self._saved_study, self._stored[1]
        if saved is None or saved.estimator != digest_estimator(stored.estimator):
            return None
        train = self.policy.train.X
        read = stored.inputs(self.inputs.table(train), train, self.inputs.aside)
        trainer = self.project.producer(self.model)
        fed = trainer is not None and bool(saved.contracts.keys() & set(trainer.inputs))
        same = tuple(map(str, read.columns)) == saved.result.kept
        return (
            saved if same and (not saved.result.coarsened or (fed and self._retrained())) else None
        )

    def _retrained(self) -> bool:
        """Column names cannot show whether a model saw ranges, but one older than them did not."""
        stored = self.project.location(self.model)
        written = max(stored.fs.modified(path).timestamp() for path in stored.fs.find(stored.path))
        return bool(written >= (self.folder / "study.json").stat().st_mtime - 1)

    @property
    def _baseline(self) -> float | None:
        return self._saved_study.baseline if self._saved_study else self.policy.baseline

    def _spending(self, earlier: Evidence | None) -> Spending | None:
        now = spending(self.project, self.model, self.loader)
        if not (now and earlier and (before := earlier.predicate.measured.spending)):
            return now
        return followed(before, now)

    def _earlier(self) -> Evidence | None:
        try:
            return load_evidence(self.folder / "evidence.json")
        except PrivacyError:
            return None

    def _all_contracts(self, stored: StoredModel, found: Study) -> dict[str, ContractResult]:
        results = {name: [result] for name, result in self.contracts.run().items()}
        for rows in (self.policy.train, self.policy.test):
            table = self.inputs.table(rows.X)
            read = stored.inputs(table, rows.X, self.inputs.aside)
            own = [check(holding(read), read), *(check(each, table) for each in stored.contracts)]
            results.setdefault(rows.X, []).extend(own)
        for name, result in found.contracts.items():
            results.setdefault(name, []).append(result)
        return {name: combined(each) for name, each in results.items()}

    def _notes(self, retired: tuple[str, ...]) -> tuple[str, ...]:
        policy, used, notes = self.policy, self._bench.train.names, []
        if policy.subject and policy.subject.column in used:
            notes.append("The model reads the person's id as a feature.")
        if policy.audit.epsilon and self.inputs.shares_people():
            notes.append(
                "Some audited people are in the training rows too. The audit's epsilon does not "
                "cover what the model shows of them."
            )
        if policy.label in used:
            notes.append("The model reads its own label as a feature.")
        if self._baseline is None:
            notes.append(
                "With no baseline, a worse model would pass too. Put `baseline: "
                f"{self.first_baseline()[0]!r}` in the policy."
            )
        tables = [self.inputs.table(name) for name in self.inputs.data]
        known = {*used, *retired, *(str(label) for table in tables for label in table.columns)}
        named = [*policy.sensitive, *policy.declared.special_categories, *policy.justifications]
        named += [name for group in policy.feature_groups.values() for name in group]
        if unknown := [name for name in dict.fromkeys(named) if name not in known]:
            notes.append(f"The policy names {listed(unknown)}, which none of its datasets has.")
        return tuple(notes)

    def _refuse_foreign_baseline(self, earlier: Evidence | None) -> None:
        if earlier is None or self.policy.baseline is None:
            return
        before, now = earlier.predicate.measured.study.result.scoring, self._bench.metric.name
        if before != now and earlier.predicate.policy.baseline == self.policy.baseline:
            raise ConfigError(
                f"models.{self.model}.baseline is a score by {before}, and the scoring is now "
                f"{now}. Put the {now} of the model before any minimising there, or delete "
                "the line."
            )

    def _refuse_unrepeatable(self) -> None:
        names = [name for name in self.inputs.data if name in self.loader.recomputed]
        again = self.loader.again()
        first, second = (digest_data({n: each[n] for n in names}) for each in (self.loader, again))
        if first != second:
            raise ConfigError(
                f"{listed(names)} exist only in memory, and come out differently each time, so "
                "the rows that the model was trained on cannot be recovered. Seed the split "
                "(`random_state`), or add these lines to the catalog; then run the pipeline "
                f"again:\n\n{storage_lines(names)}"
            )
