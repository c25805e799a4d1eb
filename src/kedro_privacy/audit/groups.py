"""Sensitive columns as groups. Nobody is left out: the missing are a group too."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kedro_privacy.audit.release import MAX_ATTRIBUTES, MAX_GROUPS, Attribute
from kedro_privacy.core.errors import ConfigError, DataError, did_you_mean
from kedro_privacy.tables import reading
from kedro_privacy.tables.alignment import aligned_table
from kedro_privacy.tables.domains import Categorical, Domain, Numeric
from kedro_privacy.tables.encoding import as_numbers, is_ordered
from kedro_privacy.tables.levels import MIN_PEOPLE
from kedro_privacy.tables.schema import as_schema

MISSING, UNKNOWN = "(missing)", "(not declared)"
# A number with few values, such as a code or a month, is taken as its groups. With more, the groups
# would be too small to compare, so it is cut near its quartiles.
_MAX_LEVELS_UNCUT = 12


class Groups(NamedTuple):
    attributes: tuple[Attribute, ...]
    columns: tuple[np.ndarray, ...]
    """For each attribute, each row's group."""
    crossed: np.ndarray
    drafts: tuple[str, ...]
    notes: tuple[str, ...]


def grouped(
    sensitive: Any,
    schema: Any,
    rows: int,
    index: pd.Index | None,
    people: np.ndarray | None,
    private: bool,
) -> Groups:
    """Under privacy the groups follow from `schema` alone."""
    if sensitive is None:
        return Groups((), (), np.zeros(rows, int), (), ())
    table = aligned_table(sensitive, "sensitive_features", rows, index)
    if table.shape[1] > MAX_ATTRIBUTES:
        raise ConfigError(f"At most {MAX_ATTRIBUTES} sensitive columns can be crossed.")
    attributes, columns, drafts, notes = [], [], [], []
    for (name, domain), (_, column) in zip(_domains(table, schema), table.items(), strict=True):
        if domain is None and private:
            raise ConfigError(
                f"Under privacy the groups of {name!r} must be declared, since reading them from "
                'the data would give it away. Declare it, such as Categorical(["a", "b"]) or '
                f"Numeric(0, 120, cuts=[30, 60]).{did_you_mean(name, schema or ())}"
            )
        guessed = domain is None and is_ordered(column) and column.nunique() > _MAX_LEVELS_UNCUT
        if guessed:
            domain = _quartered(column)
            notes.append(f"{name!r} has no declared cuts, so it was cut near its quartiles.")
        if domain is None:
            codes, labels = _observed(column, people)
        else:
            codes, labels = _declared(column.rename(name), domain, private)
            if domain.draft:
                drafts.append(name)
        attributes.append(Attribute(name=name, groups=tuple(labels), guessed=guessed))
        columns.append(codes)
    sizes = [len(each.groups) for each in attributes]
    if math.prod(sizes) > MAX_GROUPS:
        raise ConfigError(
            f"The sensitive columns make {math.prod(sizes):,} groups, over the limit of "
            f"{MAX_GROUPS:,}. Declare buckets, or audit fewer columns at once."
        )
    crossed = np.ravel_multi_index(tuple(columns), sizes)
    return Groups(tuple(attributes), tuple(columns), crossed, tuple(drafts), tuple(notes))


def _domains(table: pd.DataFrame, schema: Any) -> list[tuple[str, Domain | None]]:
    unnamed = table.columns.equals(pd.RangeIndex(table.shape[1]))
    names = [f"sensitive_feature_{j}" if unnamed else str(j) for j in table.columns]
    if schema is None or isinstance(schema, Domain):
        return [(name, schema) for name in names]
    known = as_schema(schema, "sensitive_schema")
    if unnamed and len(known) == len(names):
        return [(str(name), domain) for name, domain in known.items()]
    return [(name, known.get(label)) for name, label in zip(names, table.columns, strict=True)]


def _declared(column: pd.Series, domain: Domain, private: bool) -> tuple[np.ndarray, list[str]]:
    if isinstance(domain, Categorical):
        codes, labels = reading.matches(column, domain), list(map(str, domain.categories))
        if domain.other is not None:
            codes[codes == reading.UNKNOWN] = domain.categories.index(domain.other)
    elif isinstance(domain, Numeric) and domain.cuts:
        numbers = reading.numbers_in(column, domain)
        codes = np.searchsorted(domain.cuts, numbers, "right")
        codes[np.isnan(numbers)] = reading.BLANK
        inner = (f"{low:.15g} to under {high:.15g}" for low, high in pairwise(domain.cuts))
        labels = [f"under {domain.cuts[0]:.15g}", *inner, f"{domain.cuts[-1]:.15g} or more"]
    else:
        raise ConfigError(
            f"{column.name!r} is a number or a date, so say where its groups divide, such as "
            "Numeric(0, 120, cuts=[30, 60])."
        )
    for mark, label, fix in (
        (reading.UNKNOWN, UNKNOWN, "not in its schema. List them, or set `other`"),
        (reading.BLANK, MISSING, "missing or unreadable. Set `missing` in its schema"),
    ):
        found, foreseen = codes == mark, label == MISSING and domain.missing
        if private and found.any() and not foreseen:
            # Merging them into a declared group would hide how the model treats them.
            raise DataError(
                f"Some values of {column.name!r} are {fix}, so that they form a group. Nothing "
                "was spent."
            )
        if found.any() or (private and foreseen):
            codes[found] = len(labels)
            labels.append(label)
    return codes, labels


def _observed(column: pd.Series, people: np.ndarray | None) -> tuple[np.ndarray, list[str]]:
    found, distinct = pd.factorize(column, sort=is_ordered(column))
    names = [" ".join(str(each).split()) for each in distinct]
    first: dict[str, str] = {}
    names = [first.setdefault(name.casefold(), name) or MISSING for name in names]
    spelt = np.array([*names, MISSING], object)[found]
    codes, labels = pd.factorize(spelt, sort=True)
    holders = (
        pd.Series(np.arange(len(codes)) if people is None else people).groupby(codes).nunique()
    )
    # Rare groups go last, so that their place in the alphabet does not hint at their names.
    rare = (holders < MIN_PEOPLE).to_numpy() & (labels != MISSING)
    shown = [*labels[~rare], *(f"(rare group {k + 1})" for k in range(rare.sum()))]
    return np.argsort(np.argsort(rare, kind="stable"))[codes], shown


def _quartered(column: pd.Series) -> Numeric:
    if column.dtype.kind in "mM":
        raise ConfigError(f"{column.name!r} holds times. Turn it into an age or a year first.")
    column = pd.Series(as_numbers(column))
    quartiles = column.quantile([0.25, 0.5, 0.75], "nearest")
    digits = next(
        d for d in range(2, 18) if len({f"{q:.{d}g}" for q in quartiles}) == quartiles.nunique()
    )
    cuts = sorted({float(f"{q:.{digits}g}") for q in quartiles if q > column.min()})
    cuts = cuts or [float(f"{column[column > column.min()].median():.2g}")]
    return Numeric(cuts[0] - abs(cuts[0]) - 1, cuts[-1] + abs(cuts[-1]) + 1, cuts=cuts)
