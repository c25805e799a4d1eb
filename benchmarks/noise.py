"""The perturber's speed against diffprivlib's Laplace, its error, and its peak memory.

python benchmarks/noise.py
"""

import resource
import time

import numpy as np
import pandas as pd

from kedro_privacy import Categorical, LDPPerturber, Numeric
from kedro_privacy.ldp._diffprivlib import module

MECHANISMS = {"piecewise": 0.0, "laplace": 0.0, "gaussian": 1e-5}


def a_second(runner, values: int) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        start = time.process_time()
        runner()
        times.append(time.process_time() - start)
    return values / min(times)


def memory(rows: int = 10_000_000) -> float:
    """The peak of the process after its imports, the table itself included."""
    imports, rng = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, np.random.default_rng(0)
    columns = {name: rng.random(rows) for name in "abcd"}
    columns["e"] = pd.Categorical.from_codes(rng.integers(0, 3, rows, np.int8), list("xyz"))
    X = pd.DataFrame(columns, copy=False)
    schema = dict.fromkeys("abcd", Numeric(0, 1)) | {"e": Categorical(list("xyz"))}
    LDPPerturber(schema, 8).fit_transform(X)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - imports
    return peak * 1024 / X.memory_usage(deep=True).sum()


if __name__ == "__main__":
    print(f"ten million rows: {memory():.1f} times the table")
    X = np.random.default_rng(0).random((2_000_000, 1))
    peer, few = (
        module("mechanisms.laplace").Laplace(epsilon=2, sensitivity=1),
        X[:50_000, 0].tolist(),
    )
    theirs = a_second(lambda: list(map(peer.randomise, few)), len(few))
    print(f"diffprivlib's Laplace: {theirs:,.0f} values a second")
    for name, delta in MECHANISMS.items():
        fitted = [LDPPerturber(Numeric(0, 1), e, mechanism=name, delta=delta) for e in (1, 2, 4)]
        errors = ", ".join(f"{np.mean((each.fit_transform(X) - X) ** 2):.3g}" for each in fitted)
        ratio = a_second(lambda each=fitted[1]: each.transform(X), len(X)) / theirs
        print(f"{name}: {ratio:.0f} times as many; squared error at epsilon 1, 2, 4: {errors}")
