"""The minimiser against other ways of reducing a table, all judged on the same held-back rows.

    python benchmarks/compare.py FOLDER [TABLE ...]

RFE, PCA and hashing have no threshold, so each gets as many columns as dropping alone kept.
Cost is CPU time, in fits of one 100-tree forest on all columns.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from common import Table, forest
from sklearn.decomposition import PCA
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_selection import RFE
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from kedro_privacy import FeatureMinimizer, LDPPerturber, Numeric, PublishedStrategy

DEFAULT = ["har", "wisdm", "daily_sports", "iot_sentinel", "adult", "bank_marketing"]


def compare(name: str, table: Table) -> None:
    X, y, seen = table.X, table.y, table.seen
    start = time.process_time()
    forest().fit(X[seen], y[seen])
    unit, full = time.process_time() - start, table.score(X)
    print(f"| `{name}` | All columns | {X.shape[1]} | | {table.risk(X):.2f} | |", flush=True)

    def run(method: str, transformer, **options):
        start = time.process_time()
        transformer.fit(X[seen], y[seen], **options)
        cost, view = (time.process_time() - start) / unit, transformer.transform(X)
        loss, risk = 1 - table.score(view) / full, table.risk(view)
        print(
            f"| | {method} | {view.shape[1]} | {loss:.1%} | {risk:.2f} | {cost:.0f} |", flush=True
        )
        return view

    def ours(method: str, **options):
        minimizer = FeatureMinimizer(forest(), scoring=table.scoring, random_state=0, **options)
        return run(method, minimizer, subjects=None if table.person is None else table.person[seen])

    ours("Drop and coarsen")
    kept = ours("Drop only", coarsen=False).columns
    width = len(kept)
    ours("Published, K = 8", coarsen=False, strategy=PublishedStrategy(k=8))
    run("RFE", RFE(forest(), n_features_to_select=width, step=0.2))
    run("PCA", make_pipeline(StandardScaler(), PCA(width, random_state=0)))
    buckets = FeatureHasher(width, input_type="string").transform([[c] for c in X]).toarray()
    run(
        "Hashing",
        make_pipeline(StandardScaler(), FunctionTransformer(lambda A: np.dot(A, buckets))),
    )
    # The columns that dropping alone kept, with bounds from the data, which flatters the noise.
    schema = {c: Numeric(X[c].min(), X[c].max()) for c in kept if X[c].nunique() > 1}
    narrow = FunctionTransformer(lambda A: A[list(schema)])
    run("Drop, then LDP at epsilon 8", make_pipeline(narrow, LDPPerturber(schema, 8)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", default=DEFAULT)
    parser.add_argument("--rows", type=int, default=12_000, help="sample larger tables to this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Table | Method | Columns | Score lost | Risk | Cost |\n|---|---|---|---|---|---|")
    for each in arguments.tables:
        compare(each, Table.load(arguments.folder, each, arguments.rows))
