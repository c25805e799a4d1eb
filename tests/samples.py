"""Synthetic tables whose right answer is known."""

import numpy as np
import pandas as pd


def people_table(rows=900, people=15, seed=0):
    """`signal` and `leaky` both give the label, `leaky` and `badge` both give the person."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), rows // people)
    y = rng.integers(0, 2, len(person))

    def noise(scale=1.0):
        return rng.normal(0, scale, len(y))

    X = pd.DataFrame(
        {
            "badge": person + noise(0.1),
            "leaky": 3 * people * y + rng.permutation(people)[person] + noise(0.1),
            "signal": 8 * y + noise(),
            "noise": noise(),
        }
    )
    return X, pd.Series(y, name="label"), pd.Series(person, name="person")


def mixed_table(rows=600, seed=0):
    """Every kind of column. The label needs `colour` and `size`, and nothing else."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "town": rng.choice([f"town{i}" for i in range(40)], rows),
            "colour": pd.Categorical(rng.choice(["red", "green", "blue"], rows)),
            "member": rng.random(rows) < 0.5,
            "size": rng.choice([1.0, 2.0, 8.0, 9.0], rows),
            "income": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
            "visits": pd.array(rng.integers(0, 50, rows), dtype="Int64"),
        }
    )
    y = np.where((X["colour"] == "red") | (X["size"] > 5), "yes", "no")
    return X, pd.Series(y)
