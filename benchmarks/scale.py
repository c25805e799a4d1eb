"""Time against rows and against cores, and peak memory against the table, on synthetic data.

python benchmarks/scale.py
"""

import resource
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from kedro_privacy import FeatureMinimizer


def seconds(rows: int, n_jobs: int) -> float:
    rng = np.random.default_rng(0)
    person = rng.integers(0, 30, rows)
    X = pd.DataFrame(rng.normal(size=(rows, 50)), copy=False)
    for column in range(3, 12):
        X[column] += rng.normal(size=30)[person]
    y = X[0] + X[1] * X[2] + X[3] > 0
    forest = RandomForestClassifier(20, max_depth=10)
    start = time.perf_counter()
    FeatureMinimizer(forest, n_jobs=n_jobs, random_state=0).fit(X, y, subjects=person)
    return time.perf_counter() - start


if __name__ == "__main__":
    short, long = seconds(100_000, 1), seconds(1_000_000, 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"ten times the rows: {long / short:.2f} times the time ({short:.0f} s, {long:.0f} s)")
    print(f"peak memory of the process: {peak / (1_000_000 * 50 * 8):.1f} times the table")
    print(f"two workers: {short / seconds(100_000, 2):.2f} times the speed of one")
