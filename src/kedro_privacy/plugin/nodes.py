"""What the nodes of our pipelines do."""

from typing import Any

import pandas as pd

from kedro_privacy.audit.release import AuditRelease
from kedro_privacy.audit.results import AuditReport
from kedro_privacy.contracts.contract import DataContract, check
from kedro_privacy.contracts.results import require
from kedro_privacy.core.errors import ConfigError, ReleaseBlockedError
from kedro_privacy.evidence.record import Evidence, Study
from kedro_privacy.evidence.stored import is_model
from kedro_privacy.evidence.study import Bench
from kedro_privacy.minimization.spec import CollectionSpec
from kedro_privacy.plugin.auditing import Audit
from kedro_privacy.plugin.cluster import working
from kedro_privacy.plugin.contracting import holding
from kedro_privacy.plugin.datasets import ReleasedModelDataset
from kedro_privacy.plugin.layout import dataset_name
from kedro_privacy.plugin.spending import NoisedTable
from kedro_privacy.plugin.storage import Release
from kedro_privacy.report import terminal, wording
from kedro_privacy.report.files import write_reports
from kedro_privacy.tables.refitting import classifies


def minimize(
    audit: Audit, estimator: Any, train_output: str, test_output: str, n_jobs: int | None
) -> tuple[pd.DataFrame, pd.DataFrame, Study]:
    if not is_model(estimator):
        raise ConfigError(
            f"`estimator` must name a dataset that holds a model, not a {type(estimator).__name__}."
        )
    inputs, policy = audit.inputs, audit.policy
    X_train, X_test = (inputs.features(rows) for rows in (policy.train, policy.test))
    require({policy.train.X: check(holding(X_train), X_train)})
    require({policy.test.X: check(holding(X_train), X_test)})
    require(audit.contracts.run(only=audit.project.upstream(inputs.data)))
    classify = classifies(estimator)
    train = inputs.task(policy.train, X_train, classify, form="frame")
    test = inputs.task(policy.test, X_test[X_train.columns], classify, form="frame")
    with working(policy.scheduler, n_jobs) as work:
        found = Bench(inputs, estimator, train, test, audit.schema).minimize(work)
    spec = CollectionSpec(found.spec or dict.fromkeys(found.result.kept))
    outputs = {train_output: spec.transform(X_train), test_output: spec.transform(X_test)}
    if inputs.aside & {*X_train.index.names}:
        outputs = {name: table.reset_index(drop=True) for name, table in outputs.items()}
    absent = (*found.result.dropped, *sorted(inputs.aside))
    contract = DataContract(rules={**(spec.to_contract().rules or {}), "absent": absent})
    results = {name: check(contract, table) for name, table in outputs.items()}
    require(results)
    return (
        outputs[train_output],
        outputs[test_output],
        found.model_copy(update={"contracts": results}),
    )


def noise(audit: Audit, _source: Any, name: str) -> pd.DataFrame:
    source = audit.policy.release(name).source
    require(audit.contracts.run(only=audit.project.upstream([source])))
    return NoisedTable(audit.project, audit.model, name, audit.loader).release()


def validate(audit: Audit, _model: Any) -> tuple[AuditReport, AuditRelease]:
    require(audit.contracts.run())
    return audit.validator.report, audit.validator.release


def measure(audit: Audit, _model: Any, n_jobs: int | None) -> Evidence:
    """The model is an input only to run this after training: it is read from its file."""
    with working(audit.policy.scheduler, n_jobs) as work:
        return audit.measure(work)


def release(audit: Audit, evidence: Evidence) -> Release:
    name = dataset_name(audit.model, "release")
    entry = audit.project.entry(name) if name in audit.project.catalog.keys() else {}  # noqa: SIM118
    if entry and not str(entry.get("type")).endswith(ReleasedModelDataset.__name__):
        raise ConfigError(
            f"{name} must have the type kedro_privacy.plugin.datasets.ReleasedModelDataset, which "
            "copies the model's bytes. Any other would store it anew, with another digest."
        )
    judged = audit.judge(evidence)
    if judged != evidence:
        write_reports(judged, audit.folder)
    terminal.show_findings(judged, audit.folder)
    if judged.blockers:
        reasons = " ".join(f"{each.id}: {wording.reason(each)}" for each in judged.blockers)
        raise ReleaseBlockedError(f"{audit.model!r} was not released. {reasons}")
    digest = judged.predicate.measured.fingerprint.model
    return Release(audit.project.location(audit.model), digest, judged.to_json())
