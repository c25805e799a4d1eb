"""The audit on real tables: its verdicts under noise, LIME's speed, and the preprocessing check.

python benchmarks/audit.py FOLDER [verdicts] [lime] [preprocessing] [demo]
"""

import sys
import time
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from lime.lime_tabular import LimeTabularExplainer
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from kedro_privacy import Categorical, LDPSampler, Numeric, audit_release, release_for_audit
from kedro_privacy.audit.audited_model import AuditedModel
from kedro_privacy.audit.background import Background
from kedro_privacy.audit.explaining import agreement
from kedro_privacy.audit.local_models import Neighbourhood
from kedro_privacy.audit.preprocessing import References
from kedro_privacy.models.adapter import ModelAdapter

PARITY = "demographic_parity_difference"
FOLDER = Path(sys.argv[1])


class Replayed:
    """A model's decisions, worked out once."""

    classes_ = np.array([0, 1])

    def predict(self, X):
        return np.asarray(X)[:, 0]


def reports(decisions, y, groups, epsilon, limit=0.1, count=200, **options):
    schema = {groups.name: Categorical(sorted(groups.unique()))}
    given = {"sensitive_features": groups, "sensitive_schema": schema, "epsilon": epsilon}
    for _ in range(count):
        release = release_for_audit(Replayed(), decisions[:, None], y, **given, **options)
        yield audit_release(release, {PARITY: limit})


def verdicts() -> None:
    data = pd.read_csv(FOLDER / "adult.csv.gz")
    y = data.pop("income").str.contains(">").astype(int).to_numpy()
    numbers = (StandardScaler(), make_column_selector(dtype_include="number"))
    columns = make_column_transformer(numbers, remainder=OneHotEncoder(handle_unknown="ignore"))
    model = make_pipeline(columns, LogisticRegression(max_iter=500)).fit(data[:32_561], y[:32_561])
    X, y = data[32_561:], y[32_561:]
    decisions = model.predict(X)
    cases = {
        "Sex": (decisions, X["sex"]),
        "Race, five groups": (decisions, X["race"]),
        "Sex, decisions shuffled": (np.random.default_rng(0).permutation(decisions), X["sex"]),
    }
    print("| Groups | True gap | Epsilon | Pass | Fail | Gap's RMSE | Gap covered | All covered |")
    for name, (decided, groups) in cases.items():
        truth = next(reports(decided, y, groups, None)).metrics["estimate"]
        for epsilon in (1, 2, 4):
            found = list(reports(decided, y, groups, epsilon))
            passed, failed = (np.mean([r.verdict == v for r in found]) for v in ("pass", "fail"))
            errors = [each.overall[PARITY].estimate - truth[PARITY] for each in found]
            covered = np.mean([truth.between(r.metrics.low, r.metrics.high) for r in found], axis=0)
            print(
                f"| {name} | {truth[PARITY]:.3f} | {epsilon} | {passed:.1%} | {failed:.1%} | "
                f"{np.sqrt(np.nanmean(np.square(errors))):.3f} | "
                f"{covered[truth.index.get_loc(PARITY)]:.1%} | {covered.mean():.1%} |",
                flush=True,
            )


def demo() -> None:
    from privacy_demo.pipelines.savings import nodes

    X_train, X, y_train, y = nodes.split(nodes.load_households())
    features = ["income", "assets", "age"]
    decisions, passed = nodes.train(X_train, y_train, features).predict(X[features]), 0
    for seed in range(2_000):
        # A fifth of the rows send a feature, for the explanations.
        rows = np.random.default_rng(seed).random(len(X)) < 0.8
        given = decisions[rows], y["has_account"].to_numpy()[rows], X["sex"][rows]
        report = next(reports(*given, 4, 0.2))
        passed += report.verdict == "pass" and report.overall["accuracy_score"].low >= 0.7
    print(f"The demo's limits held in {passed} of 2000 draws")


def numeric_table(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    data = pd.read_csv(FOLDER / f"{name}.csv.gz")
    if name == "adult":
        data = data.sample(3_000, random_state=0)
        y = data.pop("income").str.contains(">")
    else:
        y = data.pop("Outcome") == 1 if name == "pima_diabetes" else data.pop("G3") < 10
    X = data.select_dtypes("number").drop(columns=["G1", "G2"], errors="ignore")
    return X.astype(float).reset_index(drop=True), y.astype(int).to_numpy()


def lime() -> None:
    for name in ("pima_diabetes", "student_por"):
        X, y = numeric_table(name)
        model, cases = RandomForestClassifier(random_state=0).fit(X.to_numpy(), y), X[:100]

        def theirs(seed, X=X, model=model, cases=cases):
            explainer = LimeTabularExplainer(X.to_numpy(), random_state=seed)
            found = (
                explainer.explain_instance(row, model.predict_proba, num_features=X.shape[1])
                for row in cases.to_numpy()
            )
            return np.array([[w for _, w in sorted(each.as_map()[1])] for each in found])

        def ours(seed, X=X, model=model, cases=cases):
            audited, background = AuditedModel(ModelAdapter(model, "array")), Background.observed(X)
            around = Neighbourhood.draw(audited, background, seed)
            local = around.explain(background.bins(cases), audited.scores(cases), np.ones(100, int))
            return local.weights

        weights, seconds = {}, {}
        for way, count in ((theirs, 3), (ours, 10)):
            start = time.process_time()
            weights[way] = [way(seed) for seed in range(count)]
            seconds[way] = (time.process_time() - start) / count
        own = np.mean([agreement(*pair) for pair in combinations(weights[theirs], 2)])
        alike = np.mean([agreement(a, b) for a in weights[ours] for b in weights[theirs]])
        print(
            f"{name}: {seconds[theirs] / seconds[ours]:.0f} times as fast; agreement {alike:.3f}, "
            f"lime with itself {own:.3f}",
            flush=True,
        )


def inliers(X, y):
    kept = np.asarray((abs(X - X.mean()) <= 3 * X.std()).all(axis=1))
    return X[kept], y[kept]


def preprocessing() -> None:
    """Each step is judged on a model that had it, and one that did not."""
    models = {
        "logistic": LogisticRegression(),
        "tree": DecisionTreeClassifier(max_depth=6, random_state=99),
        "forest": RandomForestClassifier(20, max_depth=8, random_state=99),
    }
    steps, epsilons = ("outliers", "scaling", "smote"), (1, 10, 100, None)
    print(f"| Table | Model | V_ML / V_Th (verdicts right, wrong) at epsilon {epsilons} |")
    for name in ("adult", "pima_diabetes", "student_por"):
        X, y = numeric_table(name)
        schema = {label: Numeric(column.min(), column.max()) for label, column in X.items()}
        for kind, model in models.items():
            ahead = FunctionSampler(func=inliers, validate=False), StandardScaler(), SMOTE()
            declared = Pipeline([*zip(steps, ahead, strict=True), ("model", model)])
            variants = {
                step: clone(declared).set_params(**({step: "passthrough"} if step else {}))
                for step in (None, *steps)
            }
            audited = {
                k: AuditedModel(ModelAdapter(v.fit(X, y), "frame")) for k, v in variants.items()
            }
            cells = []
            for epsilon in epsilons:
                seen = X, y
                if epsilon:
                    noise = LDPSampler(schema, epsilon, label_schema=Categorical([0, 1]), clip=True)
                    seen = noise.fit_resample(X, y)
                references = References(declared, steps, *seen, "frame")
                found = [(each, True) for each in references.judge(audited[None])]
                found += [(references.judge(audited[s])[k], False) for k, s in enumerate(steps)]
                ml, th = (
                    np.mean([getattr(f, v) == had for f, had in found]) for v in ("v_ml", "v_th")
                )
                told = [
                    (f.finding == "applied") == had for f, had in found if "can" not in f.finding
                ]
                cells.append(f"{ml:.2f} / {th:.2f} ({sum(told)}, {len(told) - sum(told)})")
            print(f"| `{name}` | {kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case in sys.argv[2:] or ["verdicts", "lime", "preprocessing", "demo"]:
        globals()[case]()
