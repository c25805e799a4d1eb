"""Measurements that are written down and not measured, for tests of the checks."""

from datetime import datetime, timezone

from kedro_privacy.core.results import Interval
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.evidence.record import Measurements
from kedro_privacy.evidence.verdict import judge

DECLARED = {
    "controller": "Example Ltd",
    "purpose": "Pricing",
    "legal_basis": "Art. 6(1)(b)",
    "retention": "Two years",
}
SPLITS = {"train": {"X": "X_train", "y": "y_train"}, "test": {"X": "X_test", "y": "y_test"}}
HONEST = {
    "record": "training rows only",
    "clones": "identical",
    "stored_score": 0.8,
    "clone_score": 0.8,
    "scores_differ": False,
    "repeated_rows": 0,
    "stores_rows": False,
}


def around(estimate, half=0.05):
    return Interval(estimate=estimate, low=estimate - half, high=estimate + half)


def risk(estimate):
    return {"reached": around(estimate), "baseline": 0.1, "attack": "a forest", "rows": 500}


def analysis(findings=None, **result):
    """A model of `age` and `income`, which names the person at 0.4 and needs both."""
    findings = findings or {"age": "needed", "income": "needed"}
    view = {"score": around(0.8), "risks": {"identification": risk(0.4), "membership": risk(0.5)}}
    kept = [name for name, finding in findings.items() if finding != "removable"]
    return {
        "rests_on": "rows",
        "estimator": "estimator",
        "baseline": 0.8,
        "features": [{"name": n, "kept": n in kept, "finding": f} for n, f in findings.items()],
        "result": {
            "kept": kept,
            "dropped": [name for name in findings if name not in kept],
            "threshold": 0.01,
            "scoring": "accuracy",
            "objective": "identification",
            "split": "5 blocks",
            "before": view,
            "after": view,
            "loss": around(0, 0.01),
        }
        | result,
    }


def evidence(measured=None, current=None, **settings):
    """Evidence that passes, but for what the arguments change."""
    policy = ModelPolicy.model_validate(SPLITS | {"declared": DECLARED, "baseline": 0.8} | settings)
    values = {
        "fingerprint": {"model": "a" * 64, "policy": policy.digest(), "data": {}, "contracts": {}},
        "provenance": {
            "created": datetime(2027, 1, 1, tzinfo=timezone.utc),
            "commit": None,
            "uncommitted_changes": False,
            "environment": None,
            "versions": {},
        },
        "estimator": "LogisticRegression",
        "used": {"age": 60, "income": 900},
        "minimized": False,
        "test_score": around(0.8),
        "membership": risk(0.6),
        "training": HONEST,
        "forbidden_inputs": {},
        "sensitive_columns": {name: {"dataset": "X_train"} for name in policy.sensitive},
        "train_rows": 3000,
        "test_rows": 1000,
        "study": analysis(),
        "baseline": policy.baseline,
        "contracts": {},
    }
    found = Measurements.model_validate(values | (measured or {}))
    return judge("model", found, policy, found.fingerprint.model_copy(update=current or {}))
