"""The types in which a model is shown a schema's values.

A private table's dtypes cannot be used: one blank makes floats of a whole column, and one row
adds a category. So the types are found by trying the model on rows that are made from the schema.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.audit.audited_model import AuditedModel
from kedro_privacy.audit.dtype_hints import DtypeHints
from kedro_privacy.core.errors import DataError
from kedro_privacy.tables.domains import Categorical, Date, Domain, Numeric

_TRIAL_ROWS = 200
"""Enough for a model to show that it reads a column, and few enough to ask once a column."""
_TRIAL_GAPS = 0.15
"""The share of a trial column that is missing, where the schema allows that."""
_MAX_WHOLE = 2**53
"""Past this a float cannot hold every whole number."""
_FLOAT, _INTEGER = np.dtype(float), np.dtype(np.int64)


@dataclass(frozen=True)
class ColumnType:
    """A dtype, and whether numbers are to be drawn whole, or values written as text."""

    dtype: Any
    whole: bool = False
    text: bool = False

    @classmethod
    def like(cls, domain: Domain, dtype: Any) -> "ColumnType":
        """For use in-house, where the table's own dtype may be read."""
        if isinstance(domain, Numeric):
            whole = dtype.kind in "iu"
            return cls(_INTEGER if whole and not domain.missing else _FLOAT, whole=whole)
        if isinstance(domain, Date):
            return cls(dtype) if dtype.kind == "M" else _candidates(domain)["text"]
        if isinstance(dtype, pd.CategoricalDtype):
            return cls(dtype)
        return _candidates(domain)["plain"]

    def cast(self, values: pd.Series) -> pd.Series:
        """No value is lost: a dtype that cannot hold one is widened."""
        dtype = self.dtype
        if self.text and values.dtype.kind == "M":
            return values.dt.strftime("%Y-%m-%d").astype(dtype)
        if self.text:
            return values.astype(object).map(str, na_action="ignore").astype(dtype)
        if isinstance(dtype, pd.CategoricalDtype):
            values = values.astype(object)
            new = [each for each in values.dropna().unique() if each not in dtype.categories]
            wider = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered) if new else dtype
            return values.astype(wider)
        if dtype.kind == "M":
            times = pd.to_datetime(values, utc=getattr(dtype, "tz", None) is not None)
            return times.astype(dtype)
        if dtype.kind in "biuf":
            values = pd.to_numeric(values.astype(object))
            gaps = isinstance(dtype, np.dtype) and values.isna().any()
            if dtype.kind != "f" and (gaps or (values.dropna() % 1 != 0).any()):
                return values.astype(float)
        return values.astype(dtype)

    def drawn(self, domain: Domain, values: np.ndarray, rng: np.random.Generator) -> pd.Series:
        """A column from `values` as `tables.reading` gives them: codes, or places from 0 to 1."""
        if isinstance(domain, Categorical):
            options = [*_members(domain), (np.nan,)]
            cells = [options[code][rng.integers(len(options[code]))] for code in values]
            return self.cast(pd.Series(cells, dtype=object))
        low, high = domain.span
        numbers = pd.Series(low + values * (high - low))
        if isinstance(domain, Date):
            return self.cast(pd.to_datetime(numbers.round(), unit="s"))
        if self.whole:
            numbers = numbers.round().clip(np.ceil(low), np.floor(high))
        return self.cast(numbers)


Types = Mapping[Hashable, ColumnType]
_Options = dict[Hashable, dict[str, ColumnType]]


def cell_values(domain: Categorical) -> list[Any]:
    """What a cell may hold. A bucket's name is not among them: the model knows its members."""
    return [value for members in _members(domain) for value in members]


def types_for(
    model: AuditedModel,
    domains: Mapping[Hashable, Domain],
    also: Callable[[pd.DataFrame], object] | None = None,
) -> Types:
    """The plainest types that the model takes and responds to. No real row is read.

    `also` is another use of such rows, which raises DataError for types that it cannot take.
    """
    values = {k: cell_values(v) for k, v in domains.items() if isinstance(v, Categorical)}
    trial, hints = _Trial(model, domains), DtypeHints.of(model.adapter.estimator, values)
    every = {label: _candidates(domain) for label, domain in domains.items()}
    hinted = {
        label: {
            name: kind
            for name, kind in kinds.items()
            if hints.allow(label, trial.column(label, kind))
        }
        or kinds
        for label, kinds in every.items()
    }
    for use in (also, None) if also else (None,):
        for options in (hinted, every) if hinted != every else (every,):
            for types in _combinations(options, domains):
                if trial.takes(types, use):
                    return trial.refined(types, options, use)
    try:
        model.scores(trial.rows(next(_combinations(hinted, domains))))
    except DataError as error:
        raise DataError(f"The model cannot take all that the schema allows. {error}") from None
    raise DataError("The model takes rows that are made from the schema only some of the time.")


class _Trial:
    """Invented rows, evenly spread over the schema, that can be shown to a model in any types."""

    def __init__(self, model: AuditedModel, domains: Mapping[Hashable, Domain]) -> None:
        self._model, self._domains = model, domains
        self._columns: dict[tuple[Hashable, int], tuple[ColumnType, pd.Series]] = {}
        rng = np.random.default_rng(0)
        self._values = {label: _spread(domain, rng) for label, domain in domains.items()}

    def column(self, label: Hashable, kind: ColumnType) -> pd.Series:
        # By identity, since pandas takes categories in any order for the same dtype.
        if (key := (label, id(kind))) not in self._columns:
            rng = np.random.default_rng(0)
            self._columns[key] = kind, kind.drawn(self._domains[label], self._values[label], rng)
        return self._columns[key][1]

    def rows(self, types: Types) -> pd.DataFrame:
        return pd.DataFrame({label: self.column(label, kind) for label, kind in types.items()})

    def takes(self, types: Types, also: Callable[[pd.DataFrame], object] | None) -> bool:
        try:
            self._model.scores(self.rows(types))
            if also is not None:
                also(self.rows(types))
        except DataError:
            return False
        return True

    def refined(
        self, types: Types, options: _Options, also: Callable[[pd.DataFrame], object] | None
    ) -> Types:
        """An encoder that ignores unknown values takes any type, and reads only the right one."""
        for label, kinds in options.items():
            for kind in kinds.values() if len(kinds) > 1 else ():
                changed = {**types, label: kind}
                if self._responds(changed, label) and (
                    kind is types[label] or self.takes(changed, also)
                ):
                    types = changed
                    break
        return types

    def _responds(self, types: Types, label: Hashable) -> bool:
        rows = self.rows(types)
        # Blanks stay where they are: a model may tell those apart, and no other value.
        order, present = np.arange(len(rows)), np.flatnonzero(rows[label].notna())
        order[present] = np.roll(present, 1)
        moved = rows.copy()
        moved[label] = rows[label].take(order).set_axis(rows.index)
        try:
            before, after = self._model.scores(rows), self._model.scores(moved)
        except DataError:
            return False
        return not np.allclose(before, after, rtol=1e-9, atol=1e-12, equal_nan=True)


def _spread(domain: Domain, rng: np.random.Generator) -> np.ndarray:
    gaps = (rng.random(_TRIAL_ROWS) < _TRIAL_GAPS) & domain.missing
    if isinstance(domain, Categorical):
        count = len(domain.categories)
        return np.where(gaps, count, rng.permutation(max(count, _TRIAL_ROWS))[:_TRIAL_ROWS] % count)
    return np.where(gaps, np.nan, rng.random(_TRIAL_ROWS))


def _members(domain: Categorical) -> list[tuple[Any, ...]]:
    pairs = zip(domain.categories, domain.members, strict=True)
    return [members or (name,) for name, members in pairs]


def _candidates(domain: Domain) -> dict[str, ColumnType]:
    """By name, the plainest first."""
    text = ColumnType(pd.Series(["text"]).dtype, text=True)
    if isinstance(domain, Date):
        usual = pd.to_datetime(["2000-01-01"]).dtype
        return {"plain": ColumnType(usual), "text": text}
    whole = {
        "integer": ColumnType(_FLOAT if domain.missing else _INTEGER, whole=True),
        "rounded": ColumnType(_FLOAT, whole=True),
        "nullable": ColumnType(pd.Int64Dtype(), whole=True),
    }
    if isinstance(domain, Numeric):
        low, high = domain.span
        countable = -_MAX_WHOLE < np.ceil(low) < np.floor(high) < _MAX_WHOLE
        return {"plain": ColumnType(_FLOAT), **(whole if countable else {})}
    values = cell_values(domain)
    found = {
        "plain": ColumnType(pd.Series([*values, np.nan] if domain.missing else values).dtype),
        "category": ColumnType(pd.CategoricalDtype(values)),
    }
    with suppress(ValueError):
        numbers = pd.to_numeric(pd.Series(values, dtype=object)).astype(float)
        if (numbers.abs() < _MAX_WHOLE).all():
            found |= whole if (numbers % 1 == 0).all() else {"rounded": ColumnType(_FLOAT)}
    if not all(isinstance(value, str) for value in values):
        found["text"] = text
    # Selectors by dtype tell pandas' own type for text from `object`.
    return found | {"object": ColumnType(np.dtype(object))}


def _combinations(options: _Options, domains: Mapping[Hashable, Domain]) -> Iterator[Types]:
    """Columns of one sort change type together, since a model often needs several changed."""

    def sort_of(domain: Domain) -> tuple[type, bool]:
        text = isinstance(domain, Categorical) and isinstance(cell_values(domain)[0], str)
        return type(domain), text

    sorts = {label: sort_of(domain) for label, domain in domains.items()}
    names: dict[tuple[type, bool], dict[str, None]] = {}
    for label, kinds in options.items():
        names.setdefault(sorts[label], {}).update(dict.fromkeys(kinds))
    choices = product(*(enumerate(each) for each in names.values()))
    for choice in sorted(choices, key=lambda each: sum(rank for rank, _ in each)):
        chosen = {sort: name for sort, (_, name) in zip(names, choice, strict=True)}
        yield {
            label: kinds.get(chosen[sorts[label]], next(iter(kinds.values())))
            for label, kinds in options.items()
        }
