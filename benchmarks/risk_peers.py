"""What one peer reaches on one table, as JSON. `risk.py` runs this with that peer's own Python.

python risk_peers.py PEER CASE.json
"""

import json
import logging
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd


def forest():
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(30, min_samples_leaf=3, random_state=0)


def sacroml(case, rows):
    """Its default LiRA, and the online one with each kind of variance, on 100 shadow models."""
    from sacroml.attacks.likelihood_attack import LIRAAttack
    from sacroml.attacks.target import Target
    from sklearn.metrics import roc_auc_score, roc_curve

    X, y, n = rows.drop(columns="y").to_numpy(float), rows["y"].to_numpy(), case["train"]
    splits = {"X_train": X[:n], "y_train": y[:n], "X_test": X[n:], "y_test": y[n:]}
    member, aucs, rates = np.arange(len(y)) < n, [], []
    for mode, fixed in (("offline", False), ("online-carlini", False), ("online-carlini", True)):
        np.random.seed(0)
        with tempfile.TemporaryDirectory() as folder:
            attack = LIRAAttack(
                folder, False, mode=mode, fix_variance=fixed, report_individual=True
            )
            attack.attack(Target(model=forest().fit(X[:n], y[:n]), **splits))
        score = np.array(attack.result["score"])
        false, true, _ = roc_curve(member, score)
        aucs.append(roc_auc_score(member, score))
        rates.append(true[false <= 0.01].max())
    return {"membership": max(aucs), "membership_tpr": max(rates)}


def anonymeter(case, rows):
    from anonymeter.evaluators import InferenceEvaluator, SinglingOutEvaluator

    # It tells categories from numbers by their type.
    rows = rows.astype(dict.fromkeys(case["categories"], str))
    secret, known = case["sensitive"], rows.iloc[case["known"]]
    asked = rows.iloc[case["asked"]]
    features = [name for name in rows if name not in (secret, "y")]
    recalls = []
    for _, group in asked.groupby(secret):
        attack = InferenceEvaluator(group, known, features, secret, False, n_attacks=len(group))
        recalls.append(attack.evaluate(n_jobs=1).results().n_success / len(group))

    import polars as pl

    table = rows[case["quasi_identifiers"]]
    numbered = pl.DataFrame(table.to_dict("list")).with_row_index("row")
    alone = set()
    for mode, count in (("univariate", 1), ("multivariate", 2), ("multivariate", 3)):
        attack = SinglingOutEvaluator(table, table, len(table), count, max_attempts=30_000, seed=0)
        for query in attack.evaluate(mode).queries():
            # It drops repeated rows first, so some of its queries match several people.
            if len(matched := numbered.filter(query)) == 1:
                alone.add(matched["row"][0])
    return {"inference": np.mean(recalls), "singling_out_three_fields": len(alone) / len(table)}


def pycanon(case, rows):
    from pycanon import anonymity
    from pycanon.anonymity.utils.aux_anonymity import get_equiv_class

    known, secret = case["quasi_identifiers"], rows[case["sensitive"]]
    groups = get_equiv_class(rows, known)
    return {
        "k": anonymity.k_anonymity(rows, known),
        "small_groups": sum(len(each) for each in groups if len(each) < 5) / len(rows),
        "homogeneity": sum(len(each) for each in groups if secret[each].nunique() == 1) / len(rows),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    peer, path = sys.argv[1], Path(sys.argv[2])
    run = {each.__name__: each for each in (sacroml, anonymeter, pycanon)}[peer]
    found = run(json.loads(path.read_text()), pd.read_csv(path.with_suffix(".csv")))
    print(json.dumps({name: float(figure) for name, figure in found.items()}))
