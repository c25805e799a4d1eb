"""Our risk figures beside those of SACRO-ML, Anonymeter and pycanon, on the same rows.

    python risk.py FOLDER PEERS

PEERS holds a virtual environment for each, called sacroml, anonymeter and pycanon. Their figures
are kept there too: delete PEERS/results to measure them again.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from risk_peers import forest

from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.risk.attacks import attack_stored
from kedro_privacy.risk.inference import SensitiveAttribute, inference
from kedro_privacy.risk.targets import StoredTarget
from kedro_privacy.tables.labeled_data import labeled_data
from kedro_privacy.tables.splits import partition

ROWS, TRAIN = 6_000, 4_000
PEERS = ("sacroml", "anonymeter", "pycanon")
# The label, the sensitive column, the quasi-identifiers, and the columns that are not features.
TABLES = {
    "adult": ("income", "sex", ["age", "race", "marital_status", "education"], []),
    "bank_marketing": ("y", "marital", ["age", "job", "education", "housing"], ["duration"]),
    "credit_default": ("default", "SEX", ["AGE", "EDUCATION", "MARRIAGE", "LIMIT_BAL"], ["ID"]),
}


def load(folder: Path, name: str) -> tuple[pd.DataFrame, dict]:
    label, sensitive, known, others = TABLES[name]
    data = pd.read_csv(folder / f"{name}.csv.gz").sample(ROWS, random_state=0)
    data = data.rename(columns=lambda column: column.replace("-", "_")).reset_index(drop=True)
    rows = data.drop(columns=[label, *others])
    categories = list(rows.select_dtypes(exclude="number"))
    for column in categories:
        rows[column] = pd.factorize(rows[column])[0]
    rows["y"] = (data[label] != data[label].mode()[0]).astype(int)
    # The rows that our inference attack learns from, and those that it is scored on.
    train = labeled_data(rows[:TRAIN], rows["y"][:TRAIN], classify=True)
    split = partition(train, None, 0).report
    return rows, {
        "train": TRAIN,
        "sensitive": sensitive,
        "quasi_identifiers": known,
        "categories": sorted({*categories, sensitive}),
        "known": split.train.tolist(),
        "asked": split.test.tolist(),
    }


def theirs(peers: Path, name: str, rows: pd.DataFrame, case: dict) -> dict[str, tuple[str, float]]:
    folder = peers / "results"
    folder.mkdir(exist_ok=True)
    rows.to_csv(folder / f"{name}.csv", index=False)
    (folder / f"{name}.json").write_text(json.dumps(case))
    found = {}
    for peer in PEERS:
        kept = folder / f"{name}.{peer}.json"
        if not kept.exists():
            script = Path(__file__).with_name("risk_peers.py")
            command = [peers / peer / "bin/python", script, peer, folder / f"{name}.json"]
            kept.write_text(subprocess.check_output(command, text=True).splitlines()[-1])
        found |= {risk: (peer, figure) for risk, figure in json.loads(kept.read_text()).items()}
    return found


def ours(rows: pd.DataFrame, case: dict) -> dict[str, float]:
    """The attacks that an audit runs, without its search for features."""
    X, secret, runner = rows.drop(columns="y"), case["sensitive"], JobRunner()
    data = labeled_data(X, rows["y"], classify=True)
    train, test = map(data.take, np.split(np.arange(ROWS), [TRAIN]))
    model = ModelAdapter(forest().fit(train.X, train.y))
    known = {name: X[name] for name in case["quasi_identifiers"]}
    risks = attack_stored(StoredTarget(model, train, test, 0, runner, {secret: X[secret]}, known))
    # Inference is trivial while the features hold the column itself.
    view, split = train.X.drop(columns=secret), partition(train, None, 0).report
    attribute = SensitiveAttribute.of(train.X[secret])
    risks["inference"] = inference(train, attribute, view, split, forest(), 0, runner)
    found = {name.partition(".")[0]: risk.reached.estimate for name, risk in risks.items()}
    smallest = re.search(r"group has (\d+)", risks["small_groups"].details[0])
    return found | {"k": int(smallest[1])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers", type=Path)
    args = parser.parse_args()
    print("| Table | Risk | Ours | Peer | Theirs |\n|---|---|---|---|---|")
    for name in TABLES:
        rows, case = load(args.folder, name)
        others, own = theirs(args.peers, name, rows, case), ours(rows, case)
        for risk, (peer, figure) in others.items():
            print(f"| `{name}` | `{risk}` | {own[risk]:.3f} | {peer} | {figure:.3f} |")


if __name__ == "__main__":
    main()
