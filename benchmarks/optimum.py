"""Dropping alone against brute force over all 1,023 subsets of `vowel`'s ten features.

    python benchmarks/optimum.py FOLDER

Brute force chooses on the held-back rows themselves, which no honest method can.
"""

import sys
from itertools import combinations
from pathlib import Path

from common import Table, forest

from kedro_privacy import FeatureMinimizer

table = Table.load(Path(sys.argv[1]), "vowel", 10_000)
X, seen = table.X, table.seen
full = table.score(X)
subsets = [list(each) for size in range(1, 11) for each in combinations(X, size)]
feasible = [each for each in subsets if table.score(X[each]) >= 0.99 * full]
print(f"all columns {table.risk(X):.3f}; {len(feasible)} feasible subsets")
print(f"optimum {min(table.risk(X[each]) for each in feasible):.3f}")
for seed in range(3):
    minimizer = FeatureMinimizer(forest(), scoring="accuracy", coarsen=False, random_state=seed)
    view = minimizer.fit(X[seen], table.y[seen], subjects=table.person[seen]).transform(X)
    print(f"seed {seed}: {table.risk(view):.3f}, losing {1 - table.score(view) / full:.1%}")
