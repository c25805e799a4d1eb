"""Whether a model gives away a sensitive value of those it was trained on, more than of others."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from kedro_privacy.core.results import Interval
from kedro_privacy.risk.inference import SensitiveAttribute
from kedro_privacy.risk.results import Risk
from kedro_privacy.risk.shadows import fit_of
from kedro_privacy.risk.statistics import balanced_accuracy, excess, worst
from kedro_privacy.risk.targets import StoredTarget
from kedro_privacy.tables.copies import row_codes, value_codes
from kedro_privacy.tables.encoding import as_numbers, is_ordered
from kedro_privacy.tables.splits import at_most, dealt

# The model predicts each side's rows once for each value tried.
_MAX_ROWS = 5_000
_MAX_VALUES = 16
# A recall from fewer rows of a group says nothing.
_MIN_ROWS = 10
# Rows in which to look for features that follow from the sensitive column.
_SAMPLE_ROWS = 2_000


def model_inference(target: StoredTarget, name: str) -> Risk | None:
    """The attacker knows a person's other features and label, and can query the model."""
    tries = {"": _attack(target, name)}
    if target.shares_people:
        # The test rows are then of people who were trained on, and show nothing about others.
        apart = _attack(target.by_people, name) if target.by_people else None
        if apart is None:
            return None
        tries[", on a clone that left out whole people"] = apart
    return worst(tries)


def _attack(target: StoredTarget, name: str) -> Risk | None:
    values = target.sensitive[name]
    attribute = SensitiveAttribute.of(values)
    if attribute is None:
        return None
    groups = attribute.classes
    main = np.setdiff1d(groups, attribute.minor)
    sides = [
        at_most(rows[np.isin(groups[rows], main)], _MAX_ROWS, target.seed)
        for rows in target.in_and_out
    ]
    main = main[[all((groups[rows] == each).sum() >= _MIN_ROWS for rows in sides) for each in main]]
    if len(main) < 2:
        return None
    sides = [rows[np.isin(groups[rows], main)] for rows in sides]
    features = _made_from(target, name)
    donors = _donors(values, groups, sides[0], target.seed)

    def reached(rows: np.ndarray) -> Interval:
        if features:
            guesses = groups[_best_fitting(target, rows, features, donors)]
        else:
            guesses = _from_output(target, rows, groups)
        return balanced_accuracy(guesses, groups[rows], target.people[rows])

    inside, outside = map(reached, sides)
    how = "trying each value in the model" if features else "a tree on the model's error"
    return Risk(
        reached=excess(inside, outside),
        baseline=0.0,
        attack=f"{how}, balanced accuracy over {len(main)} classes",
        rows=sum(map(len, sides)),
        details=(
            f"It was right for {inside.estimate:.0%} of those trained on, and "
            f"{outside.estimate:.0%} of the others.",
        ),
    )


def _made_from(target: StoredTarget, name: str) -> list[int]:
    """The feature of that name, and any that the column settles, such as its one-hot columns."""
    rows = at_most(np.arange(len(target.data)), _SAMPLE_ROWS, target.seed)
    sample, secret = target.data.take(rows), target.sensitive[name].iloc[rows]
    values = value_codes(secret)
    # Anything follows from a column whose values hardly repeat.
    repeats = values.max() < len(np.unique(target.people[rows])) / 2

    def follows(column: pd.Series) -> bool:
        if not repeats:
            return _in_step(secret, column)
        codes = value_codes(column)
        return bool(codes.any() and row_codes([values, codes], len(rows)).max() == values.max())

    named = zip(sample.names, sample.X.items(), strict=True)
    return [j for j, (n, (_, each)) in enumerate(named) if n == name or follows(each)]


def _in_step(secret: pd.Series, column: pd.Series) -> bool:
    """Whether it only rises or only falls with a number, as its logarithm or its band does."""
    if not is_ordered(secret):
        return False
    pairs = pd.DataFrame({"secret": as_numbers(secret), "made": as_numbers(column)}).dropna()
    steps = np.diff(pairs.sort_values("secret")["made"].to_numpy())
    return bool((steps > 0).any() != (steps < 0).any())


def _donors(values: pd.Series, groups: np.ndarray, rows: np.ndarray, seed: int) -> np.ndarray:
    """Rows whose values are tried: the most common values, as many from each group."""
    rows = np.random.default_rng(seed).permutation(rows)
    codes = value_codes(values)
    rows = rows[np.argsort(-np.bincount(codes)[codes[rows]], kind="stable")]
    distinct = pd.Series(rows[~pd.Series(codes[rows]).duplicated()])
    each = _MAX_VALUES // len(np.unique(groups[rows]))
    return distinct.groupby(groups[distinct]).head(each).to_numpy()


def _best_fitting(
    target: StoredTarget, rows: np.ndarray, features: list[int], donors: np.ndarray
) -> np.ndarray:
    """For each row, the donor with whose value the model fits that row best."""
    data, fits = target.data.take(rows), []
    for donor in donors:
        X = data.X.copy()
        for j in features:
            X.isetitem(j, target.data.X.iloc[np.full(len(rows), donor), j].array)
        fits.append(fit_of(target.model, replace(data, X=X)))
    return donors[np.argmax(fits, axis=0)]


def _from_output(target: StoredTarget, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Where the model does not read the column. Each half of the people learns from the other."""
    data, truth = target.data.take(rows), groups[rows]
    known = np.column_stack([fit_of(target.model, data), data.labels()])
    half, guesses = dealt(target.people[rows], truth, 2, target.seed) == 0, truth * 0
    for side in (half, ~half):
        if side.any() and not side.all():
            tree = DecisionTreeClassifier(
                max_leaf_nodes=12, min_samples_leaf=20, class_weight="balanced", random_state=0
            )
            guesses[side] = tree.fit(known[~side], truth[~side]).predict(known[side])
    return guesses
