"""Are the findings right where the truth is known, and does the gate survive retraining?

python benchmarks/findings.py [RUNS]
"""

import sys

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer

from kedro_privacy import assess

ROWS, FRESH_ROWS = 3_000, 100_000
NOISE = [f"noise_{i}" for i in range(4)]
# Without `worth_three`, each score falls by three thresholds of 1%.
TASKS = {
    "r2": (LinearRegression(), {"strong": 1.0, "fair": 0.5, "worth_three": 0.2, "slight": 0.05}),
    "roc_auc": (
        LogisticRegression(),
        {"strong": 1.0, "fair": 0.5, "worth_three": 0.42, "slight": 0.05},
    ),
}
DECLARED = dict.fromkeys(("controller", "purpose", "legal_basis", "retention"), "stated")


def table(rng, rows, scoring, skewed=False):
    slopes = TASKS[scoring][1]
    X = pd.DataFrame(rng.normal(size=(rows, 8)), columns=[*slopes, *NOISE])
    if skewed:
        X = (np.exp(X) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
    y = X[list(slopes)] @ pd.Series(slopes) + rng.normal(0, 0.8, rows)
    return X, y if scoring == "r2" else (y > 0.8).astype(int)


def assessed(scoring, train, test, **policy):
    model = clone(TASKS[scoring][0]).fit(*train)
    policy |= {"scoring": scoring, "declared": DECLARED, "audit": {"explain": False}}
    return assess(model, train=train, test=test, n_jobs=1, **policy)


def true_loss(scoring, train, fresh, kept):
    def score(columns):
        model = clone(TASKS[scoring][0]).fit(train[0][columns], train[1])
        return get_scorer(scoring)(model, fresh[0][columns], fresh[1])

    return 1 - score(kept) / score(list(train[0]))


def truth(scoring, skewed, runs):
    rng = np.random.default_rng(0)
    fresh, found = table(rng, FRESH_ROWS, scoring, skewed), []
    for _ in range(runs):
        train, test = (table(rng, rows, scoring, skewed) for rows in (ROWS, ROWS // 3))
        study = assessed(scoring, train, test)._evidence.predicate.measured.study
        findings = pd.Series({feature.name: feature.finding for feature in study.features})
        loss = true_loss(scoring, train, fresh, list(study.result.kept))
        others = list(train[0].columns.drop("worth_three"))
        found.append(
            {
                "noise needed": (findings[NOISE] == "needed").mean(),
                "noise removable": (findings[NOISE] == "removable").mean(),
                "its worth": true_loss(scoring, train, fresh, others),
                "worth three removable": findings["worth_three"] == "removable",
                "covered": study.result.loss.low <= loss <= study.result.loss.high,
            }
        )
    return pd.DataFrame(found).astype(float).mean()


def retraining(scoring, runs):
    """Follow the advice once, then train again on fresh rows; and with five points really lost."""
    rng, found = np.random.default_rng(1), []

    def again(kept, baseline, test_rows, blur=0.0, columns=None):
        tables = [table(rng, rows, scoring) for rows in (ROWS, test_rows)]
        tables = [(X[columns or kept], y) for X, y in tables]
        train, test = ((X + rng.normal(0, blur, X.shape), y) for X, y in tables)
        return assessed(scoring, train, test, baseline=baseline, advised_features=len(kept))

    for _ in range(runs):
        first = assessed(scoring, table(rng, ROWS, scoring), table(rng, ROWS // 3, scoring))
        kept = list(first.fields.index[first.fields["keep"]])
        baseline = first._evidence.predicate.measured.study.baseline
        true_score = _true_score(scoring, rng, kept, 0.0)
        blur = min(
            np.linspace(0.2, 0.8, 13),
            key=lambda blur: abs(true_score - _true_score(scoring, rng, kept, blur) - 0.05),
        )
        large = again(kept, None, 5_000)._evidence.predicate.measured.study.baseline
        ignored = again(kept, baseline, ROWS // 3, columns=list(first.fields.index))
        found.append(
            {
                "blocked": again(kept, baseline, ROWS // 3).verdict != "pass",
                "blocked with the advice ignored": ignored.verdict != "pass",
                "blocked with five points lost": again(kept, large, 5_000, blur).verdict != "pass",
            }
        )
    return pd.DataFrame(found).astype(float).mean()


def _true_score(scoring, rng, kept, blur):
    X, y = table(rng, FRESH_ROWS, scoring)
    X = X[kept] + rng.normal(0, blur, X[kept].shape)
    return get_scorer(scoring)(clone(TASKS[scoring][0]).fit(X, y), X, y)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 40
    for scoring in TASKS:
        for skewed in (False, True):
            shape = "log-normal" if skewed else "normal"
            print(scoring, shape, truth(scoring, skewed, runs).round(3).to_dict(), flush=True)
        print(scoring, "retraining", retraining(scoring, runs).round(3).to_dict(), flush=True)
