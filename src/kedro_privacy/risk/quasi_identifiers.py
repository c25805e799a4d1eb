"""What an outsider can do who knows a few things about a person, such as an age and a postcode.

These are counts over the whole table, training and test rows together, so they have no interval.
"""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import entropy

from kedro_privacy.risk.results import Risk
from kedro_privacy.risk.sensitive_groups import BLANK, readings
from kedro_privacy.risk.singling_out import singled_out
from kedro_privacy.risk.statistics import exactly, worst
from kedro_privacy.risk.targets import StoredTarget
from kedro_privacy.tables.copies import row_codes, value_codes
from kedro_privacy.tables.encoding import is_ordered

# The most varied fields are combined. Fifteen make 575 sets of up to three.
_MAX_FIELDS = 15
_MAX_KNOWN = 3
# Sets of each size that are named.
_NAMED = {1: 1, 2: 1, 3: 3}
_NO_SUBJECT = (
    "The policy names no `subject`, so different rows count as different people. If a person has "
    "several, the true share is higher."
)


def small_groups(target: StoredTarget) -> Risk | None:
    """The share of people who match fewer than k people, themselves included."""
    if not target.quasi_identifiers:
        return None
    people, k = _people(target), target.min_group_size
    codes = _groups(target, target.quasi_identifiers)

    def share(rows: np.ndarray) -> float:
        return _share_of_people(_sizes(codes[rows], people[rows]) < k, people[rows])

    count = int(people.max()) + 1
    order = np.random.default_rng(target.seed).permutation(count)[people]
    whole, half, quarter = (share(order < count / part) for part in (1, 2, 4))
    smallest = int(_sizes(codes, people).min())
    return Risk(
        reached=exactly(whole),
        baseline=float(count < k),
        attack=f"groups of under {k} people, by {', '.join(target.quasi_identifiers)}",
        rows=len(codes),
        details=(
            f"The smallest group has {smallest:,} of the {count:,} people.",
            f"A larger table hides people better: the share is {quarter:.0%} in a quarter of this "
            f"one, {half:.0%} in half, and {whole:.0%} in all.",
            *([_NO_SUBJECT] if target.data.people is None else []),
        ),
    )


def three_fields(target: StoredTarget) -> Risk | None:
    """The share of people whom some set of up to three fields tells from everybody else."""
    if not target.quasi_identifiers:
        return None
    people = _people(target)
    fields = {name: _groups(target, [name]) for name in target.quasi_identifiers}
    varied = sorted(fields, key=lambda name: -entropy(np.bincount(fields[name])))[:_MAX_FIELDS]
    anyhow, named = np.zeros(len(people), bool), []
    for size in range(1, _MAX_KNOWN + 1):
        shares = {}
        for names in combinations(varied, size):
            alone = singled_out(row_codes((fields[name] for name in names), len(people)), people)
            anyhow |= alone
            shares[" + ".join(names)] = _share_of_people(alone, people)
        best = sorted(shares.items(), key=lambda item: -item[1])[: _NAMED[size]]
        named += [(share, names) for names, share in best if share]
    sets = "; ".join(f"{names} ({share:.1%})" for share, names in sorted(named, reverse=True))
    return Risk(
        reached=exactly(_share_of_people(anyhow, people)),
        baseline=float(people.max() == 0),
        attack=f"up to three of {len(varied)} fields, among {people.max() + 1:,} people",
        rows=len(people),
        details=(f"The sets that single out most: {sets}.",) if sets else (),
    )


def homogeneity(target: StoredTarget, name: str) -> Risk | None:
    """The share of people whose group all have one value of a sensitive column, blanks apart."""
    own = (name, target.field_of.get(name))
    known = [each for each in target.quasi_identifiers if each not in own]
    ways = readings(target.sensitive[name])
    return worst({way: _alike(target, name, known, values) for way, values in ways.items()})


def _alike(target: StoredTarget, name: str, known: list[str], values: np.ndarray) -> Risk | None:
    rows = np.flatnonzero(values != BLANK)
    if not (known and len(rows)):
        return None
    codes, people = _groups(target, known)[rows], _people(target)[rows]

    def share(values: np.ndarray) -> float:
        return _share_of_people(singled_out(codes, values), people)

    column = target.sensitive[name].iloc[rows]
    banded = is_ordered(column) and column.nunique() > len(np.unique(values[rows]))
    return Risk(
        reached=exactly(share(values[rows])),
        # Small groups agree by chance, and a person who is alone always does.
        baseline=share(np.random.default_rng(target.seed).permutation(values[rows])),
        attack=f"groups by {', '.join(known)}",
        rows=len(rows),
        details=("Numbers in the same quarter of the table count as the same.",) if banded else (),
    )


def _people(target: StoredTarget) -> np.ndarray:
    return pd.factorize(target.people)[0]


def _groups(target: StoredTarget, names: Iterable[str]) -> np.ndarray:
    columns = (value_codes(target.quasi_identifiers[name]) for name in names)
    return row_codes(columns, len(target.data))[target.originals]


def _sizes(codes: np.ndarray, people: np.ndarray) -> np.ndarray:
    """For each row, how many people have a row with its code."""
    once = ~pd.Series(row_codes([codes, people], len(codes))).duplicated().to_numpy()
    return np.bincount(codes[once])[codes]


def _share_of_people(exposed: np.ndarray, people: np.ndarray) -> float:
    """A person counts once, if any of their rows is exposed."""
    return np.count_nonzero(np.bincount(people, exposed)) / np.count_nonzero(np.bincount(people))
