"""The embedded federation: its scores against pooled data, and its time, bytes and memory.

python benchmarks/federation.py FOLDER [vertical] [horizontal] [cost] [memory]
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from kedro_privacy import FederatedPortrait
from kedro_privacy.federated.data.columns import fit_columns
from kedro_privacy.federated.data.party_data import PartyData, Teams
from kedro_privacy.federated.models import forest
from kedro_privacy.federated.mpc.team import Team

DEMOGRAPHICS = ["LIMIT_BAL", "SEX", "EDUCATION", "MARRIAGE", "AGE"]
BLOCKS = (r"PAY_\d", r"BILL_AMT\d", r"PAY_AMT\d")
CREDIT = {"id_column": "ID", "label": "default", "random_state": 0}


def credit() -> pd.DataFrame:
    return pd.read_csv(Path(sys.argv[1]) / "credit_default.csv.gz")


def vertical() -> None:
    """Each partner lacks some of the label holder's customers, so that 80% are at all."""
    data = credit()
    lacking = np.random.default_rng(0).random(len(data)) / 0.2
    print("| Parties | Model | Together | Pooled | Alone | Shares |")
    for blocks in (["|".join(BLOCKS)], BLOCKS):
        tables = {"bank": data[["ID", *DEMOGRAPHICS, "default"]]}
        for k, block in enumerate(blocks):
            own = data[(lacking * len(blocks)).astype(int) != k]
            tables[f"partner{k}"] = own.filter(regex=f"^(ID|{block})$")
        portrait = FederatedPortrait(**CREDIT).fit(tables)
        row(len(tables), portrait)


def horizontal() -> None:
    """Skewed, the three parties' customers default at about 5%, 22% and 56%."""
    data, rng = credit(), np.random.default_rng(0)
    even = rng.choice(3, len(data), p=[0.5, 0.3, 0.2])
    skewed = np.where(
        data["default"],
        rng.choice(3, len(data), p=[0.1, 0.35, 0.55]),
        rng.choice(3, len(data), p=[0.53, 0.35, 0.12]),
    )
    print("| Labels | Model | Together | Pooled | Alone | Shares |")
    for name, owner in (("even", even), ("skewed", skewed)):
        for model in ("logistic", "mlp", "forest", "kmeans"):
            portrait = FederatedPortrait(model, partition="horizontal", **CREDIT)
            row(name, portrait.fit({f"party{k}": data[owner == k] for k in range(3)}))


def row(name, portrait) -> None:
    report = portrait.report_
    scores = " | ".join(f"{s.estimate:.3f}" for s in (report.score, report.pooled, report.alone))
    shares = ", ".join(f"{share:.0%}" for share in report.shares.values())
    print(f"| {name} | {report.model}, {len(report.curve)} | {scores} | {shares} |", flush=True)


def synthetic(training_rows: int, parties: int) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """18 features, dealt in turn."""
    rng, rows = np.random.default_rng(0), round(training_rows / 0.95)
    data = pd.DataFrame(rng.normal(size=(rows, 18))).add_prefix("x")
    y = (data.sum(axis=1) + data["x0"] * data["x1"] + rng.normal(size=rows) > 0).astype(int)
    tables = {f"party{k}": data.iloc[:, k::parties].assign(id=data.index) for k in range(parties)}
    tables["party0"]["y"] = y
    return data.assign(y=y), tables


def timed() -> FederatedPortrait:
    return FederatedPortrait(
        label="y", test_size=0.05, min_information=0, contributions=False, random_state=0
    )


def cost() -> None:
    print(
        "| Rows | Parties | Aligning, s | Training, s | Pooled grower, s | scikit-learn, s | MB |"
    )
    for rows, parties in ((5_000, 2), (20_000, 2), (20_000, 3), (20_000, 4)):
        data, tables = synthetic(rows, parties)
        portrait = timed().fit(tables)
        costs = portrait.report_.costs.values()
        align, train = (sum(c[stage].computing for c in costs) for stage in ("align", "train"))
        sent = sum(each["train"].sent for each in costs)
        X, y, team = data.iloc[:rows, :-1], data["y"][:rows].to_numpy(), Team(("all",), "all")
        start = time.process_time()
        party_data = PartyData.of("all", X, fit_columns(team, X), y, 2)
        forest.fit(Teams(team, team), party_data, portrait._manifest.job.settings)
        own, start = time.process_time() - start, time.process_time()
        RandomForestClassifier(30, max_depth=6, min_samples_leaf=20).fit(X, y)
        peer = time.process_time() - start
        print(
            f"| {rows:,} | {parties} | {align:.0f} | {train:.2f} | {own:.2f} ({train / own:.1f}) | "
            f"{peer:.2f} ({train / peer:.1f}) | {sent / 1e6:.0f} |",
            flush=True,
        )


def memory() -> None:
    report = timed().fit(synthetic(200_000, 2)[1]).report_
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    seconds = sum(each["train"].computing for each in report.costs.values())
    sent = sum(each["train"].sent for each in report.costs.values()) / 1e9
    print(
        f"200,000 rows: {seconds:.0f} s, {sent:.1f} GB sent, peak {peak:.1f} GB for all the roles"
    )


if __name__ == "__main__":
    for case in sys.argv[2:] or ["memory", "vertical", "horizontal", "cost"]:
        globals()[case]()
