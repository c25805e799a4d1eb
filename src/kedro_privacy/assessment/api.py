"""`assess`: the audit, the report and the verdict, from plain Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from kedro_privacy.assessment.baseline import first_baseline
from kedro_privacy.assessment.cluster import job_runner
from kedro_privacy.assessment.file_source import model_bytes, refuse_releases
from kedro_privacy.assessment.inputs import digest_data
from kedro_privacy.assessment.memory_source import MemorySource
from kedro_privacy.assessment.model_assessment import ModelAssessment
from kedro_privacy.assessment.result import Assessment
from kedro_privacy.core.documents import validated
from kedro_privacy.core.errors import ConfigError
from kedro_privacy.evidence.policy import ModelPolicy


def assess(
    model: Any,
    *,
    train: tuple[Any, Any],
    test: tuple[Any, Any],
    n_jobs: int | None = None,
    **policy: Any,
) -> Assessment:
    """Measure a fitted model, and judge it against a policy, as `kedro privacy audit` does.

    Parameters
    ----------
    model : fitted estimator, str or Path
        Your model or whole Pipeline, or the path of its pickle or joblib file. It is not changed.
    train : tuple of (X, y)
        The rows that it was fitted on, as it was given them. `y` may be the name of a column of X.
    test : tuple of (X, y)
        Rows that it has not seen. With `split`, both are the whole table; with `unscaled`, pass
        the pair of tables that the two X were scaled from.
    n_jobs : int, default=None
        Workers; -1 for every core. The result does not depend on it.
    **policy
        The other keys of a model's entry in ``privacy.yml``, such as `declared`, `limits`,
        `sensitive`, `subject` and `baseline`. Where the policy would name a dataset, pass the
        object. Under `contracts` the splits are called X_train, y_train, X_test and y_test.
        `sample_weight` may be the training rows' weights, or a pair with the test rows' too.

    Returns
    -------
    Assessment
        With `verdict`, `fields`, `risks` and `save`. A block raises nothing.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = make_classification(400, 3, n_redundant=0, random_state=0)
    >>> model = GaussianNB().fit(X[:300], y[:300])
    >>> assessment = assess(model, train=(X[:300], y[:300]), test=(X[300:], y[300:]))
    >>> assessment.verdict, assessment.checks.loc["declarations", "status"]
    ('blocked', 'fail')
    """
    if n_jobs == 0:
        raise ConfigError("n_jobs=0 workers can do no work. Use -1 for every core.")
    in_file = isinstance(model, str | os.PathLike)
    content = model_bytes(Path(model)) if in_file else pickled(model)
    name = Path(model).name if in_file else "model"
    job = in_memory(name, content, {**policy, "train": train, "test": test})
    rules = job.policy
    with job_runner(rules, n_jobs) as runner:
        evidence = job.measure(runner)
    fairness = evidence.predicate.measured.validation
    return Assessment(
        evidence,
        release=job.fairness.release if fairness and fairness.report else None,
        model=None if in_file else content,
        first_baseline=first_baseline(evidence),
    )


def in_memory(name: str, model: bytes, arguments: dict[str, Any]) -> ModelAssessment:
    datasets: dict[str, Any] = {}
    policy = validated(ModelPolicy, _entry(arguments, datasets), "assess")
    refuse_releases(policy)
    return ModelAssessment(MemorySource(name, model, datasets), policy)


def _entry(given: dict[str, Any], datasets: dict[str, Any]) -> dict[str, Any]:
    """The arguments as an entry of the policy. Objects move into `datasets`, and leave a name."""
    for split in ("train", "test"):
        pair = given[split]
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise ConfigError(f"Pass {split} as a pair: {split}=(X_{split}, y_{split}).")
        X, y = pair
        given[split] = {"X": f"X_{split}", "y": f"X_{split}"}
        datasets[f"X_{split}"] = X
        if isinstance(y, str):
            given.setdefault("label", y)
        else:
            given[split]["y"] = f"y_{split}"
            datasets[f"y_{split}"] = y
    _require_column_names(given.get("sensitive"))
    if given.get("split") is not None:
        digests = digest_data(datasets)
        if any(digests.get(f"{part}_train") != digests.get(f"{part}_test") for part in "Xy"):
            raise ConfigError("With `split`, pass the whole table as both `train` and `test`.")
        given["test"] = given["train"]
    if isinstance(unscaled := given.get("unscaled"), tuple | list) and len(unscaled) == 2:
        given["unscaled"] = {"train": "unscaled_train", "test": "unscaled_test"}
        datasets.update(zip(given["unscaled"].values(), unscaled, strict=True))
    if hasattr(given.get("columns"), "tolist"):
        given["columns"] = given["columns"].tolist()
    if isinstance(subject := given.get("subject"), str):
        given["subject"] = {"column": subject}
    elif isinstance(subject, Mapping) and isinstance(subject.get("dataset"), pd.DataFrame):
        datasets["subjects"] = subject["dataset"]
        given["subject"] = {**subject, "dataset": "subjects"}
    if callable(function := given.get("fit")):
        given["fit"] = str(getattr(function, "__qualname__", "fit"))
        datasets[given["fit"]] = function
    if not isinstance(weights := given.get("sample_weight"), str | Mapping | None):
        given["sample_weight"] = {}
        both = weights if isinstance(weights, tuple) and len(weights) == 2 else (weights,)
        for split, each in zip(("train", "test"), both, strict=False):
            given["sample_weight"][split] = f"weights_{split}"
            datasets[f"weights_{split}"] = each
    audit = given.get("audit")
    if isinstance(audit, Mapping) and isinstance(steps := audit.get("preprocessing"), Mapping):
        datasets["declared_pipeline"] = steps.get("pipeline")
        given["audit"] = {**audit, "preprocessing": {**steps, "pipeline": "declared_pipeline"}}
    return _paths_as_text(given)


def _require_column_names(sensitive: Any) -> None:
    """Fairlearn takes the values themselves. Read as names, they would be quoted in an error."""
    if sensitive is None or isinstance(sensitive, str | Mapping):
        return
    listed_once = (
        isinstance(sensitive, list | tuple | set | pd.Index) and pd.Index(list(sensitive)).is_unique
    )
    if not listed_once:
        raise ConfigError(
            "`sensitive` takes the names of columns, each once, and not their values. Add the "
            "column to X, as in X.assign(sex=sex), and pass sensitive=['sex']. The model is given "
            "only the columns that it was fitted on."
        )


def _paths_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _paths_as_text(each) for key, each in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def pickled(model: Any) -> bytes:
    """cloudpickle also takes the functions and classes that a notebook defines."""
    try:
        return cloudpickle.dumps(model)
    except Exception as error:
        raise ConfigError(
            f"The model cannot be pickled ({type(error).__name__}), so evidence cannot be bound to "
            "its bytes. Remove open files, locks and connections from it."
        ) from None
