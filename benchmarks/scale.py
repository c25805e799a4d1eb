"""The minimiser's time against rows and against cores, and its peak memory, on synthetic tables.

    python benchmarks/scale.py [long] [wide] [cores]

Each fit runs in a process of its own. Memory is that process's peak, less what the imports took.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from joblib import parallel_config
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from kedro_privacy import FeatureMinimizer


def long_table(rows: int):
    rng = np.random.default_rng(0)
    person, values = rng.integers(0, 30, rows), rng.normal(size=(50, rows)).T
    for column in range(3, 12):
        values[:, column] += rng.normal(size=30)[person]
    X = pd.DataFrame(values, copy=False)
    return X, X[0] + X[1] * X[2] + X[3] > 0, person, values.nbytes


def wide_table(rows: int):
    rng = np.random.default_rng(0)
    person, y = rng.integers(0, 30, rows), rng.integers(0, 4, rows)
    telling = np.hstack([np.eye(4)[y].repeat(3, axis=1), np.eye(30)[person]]) * 0.6 + 0.02
    noise = sparse.random(rows, 2_958, 0.01, "csr", random_state=rng, data_rvs=np.ones)
    X = sparse.hstack([sparse.csr_matrix(rng.random(telling.shape) < telling), noise], "csr")
    return X, y, person, X.data.nbytes + X.indices.nbytes + X.indptr.nbytes


def fit(make, rows: int, n_jobs: int) -> tuple[float, float, float]:
    """Seconds, peak megabytes, and the table's megabytes."""
    imports = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    X, y, person, size = make(rows)
    forest = RandomForestClassifier(20, max_depth=10)
    start = time.perf_counter()
    # This process cannot end before its workers, which by default idle for five minutes.
    with parallel_config("loky", idle_worker_timeout=30):
        FeatureMinimizer(forest, n_jobs=n_jobs, random_state=0).fit(X, y, subjects=person)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - imports
    return time.perf_counter() - start, peak / 1e3, size / 1e6


def apart(make, rows: int, n_jobs: int = 1) -> float:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        seconds, peak, size = process.submit(fit, make, rows, n_jobs).result()
    print(
        f"{make.__name__}, {rows:,} rows, {n_jobs} worker(s): {seconds:.0f} s; "
        f"peak {peak:.0f} MB, {peak / size:.1f} times the table",
        flush=True,
    )
    return seconds


if __name__ == "__main__":
    cases = sys.argv[1:] or ["long", "wide", "cores"]
    if "long" in cases:
        ratio = apart(long_table, 1_000_000) / apart(long_table, 100_000)
        print(f"ten times the rows: {ratio:.2f} times the time")
    if "wide" in cases:
        apart(wide_table, 100_000)
    if "cores" in cases:
        print(
            f"two workers: {apart(long_table, 100_000) / apart(long_table, 100_000, 2):.2f} as fast"
        )
