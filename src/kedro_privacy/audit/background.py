"""What LIME samples from: for each feature on its own, a pool of values and their bins.

A result shows bins, never a value from a pool.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.audit.column_types import ColumnType, Types, cell_values
from kedro_privacy.core.errors import ConfigError, DataError, listed
from kedro_privacy.tables.domains import Categorical, Domain
from kedro_privacy.tables.encoding import as_numbers, is_ordered
from kedro_privacy.tables.labeled_data import as_frame, column_names
from kedro_privacy.tables.levels import MIN_PEOPLE
from kedro_privacy.tables.splits import at_most

# A local model has a weight for each feature. With more, LIME's samples are too few to fit them.
MAX_FEATURES = 200
# Each probe is fitted in every draw and shown on its own, so this bounds the time and the report.
MAX_PROBES = 100
# Rare values share one bin. Past this share, that bin hides too much for the weight to be trusted.
_MAX_RARE = 0.2
# Values that represent a declared feature. More reproduce its shares better, and take more memory.
_POOL = 4_000
# Quartiles and shares are steady on a sample of this size, so larger tables are not read whole.
_MAX_OBSERVED = 50_000
_MAX_NAMED = 40
"""Up to this many declared values each get a bin, which takes at most a tenth of the pool."""


@dataclass(frozen=True)
class Feature:
    """One feature's pool of values to sample from, and the bins that LIME sees it in."""

    name: str
    pool: pd.Series
    cuts: np.ndarray | None
    """Quartiles, as in lime: each bin includes its upper cut. None for categories."""
    categories: pd.Index
    """Those with a bin of their own. The rare ones share the next, and missing has the last."""

    @classmethod
    def of(cls, name: str, pool: pd.Series, people: np.ndarray | None = None) -> "Feature":
        present = as_numbers(pool.dropna())
        if is_ordered(pool) and len(present):
            distinct = np.unique(present)
            cuts = np.unique(np.percentile(present, [25, 50, 75]))
            # Quartiles of a two-valued column, or one that is mostly its top value, split nothing.
            cuts = cuts[cuts < distinct[-1]] if cuts[0] < distinct[-1] else distinct[-2:-1]
            return cls(name, pool, distinct[:1] if len(distinct) == 2 else cuts, pd.Index([]))
        holders = pd.Series(np.arange(len(pool)) if people is None else people)
        counts = holders.groupby(pool.astype(object).to_numpy(), sort=False).nunique()
        return cls(name, pool, None, counts.index[counts >= MIN_PEOPLE].astype(object))

    def bins(self, values: pd.Series) -> np.ndarray:
        if self.cuts is None:
            found = self.categories.get_indexer(values.astype(object))
            found[found < 0] = len(self.categories)
        else:
            found = np.searchsorted(self.cuts, as_numbers(values))
        return np.where(values.isna(), len(self.conditions) - 1, found)

    @property
    def blurred(self) -> bool:
        rare = self.bins(self.pool) == len(self.categories)
        return self.cuts is None and bool(rare.mean() > _MAX_RARE)

    @property
    def conditions(self) -> list[str]:
        if self.cuts is None:
            return [*map(str, self.categories), "a rare value", "missing"]
        if self.pool.dtype.kind == "b" and len(self.cuts):
            return ["False", "True", "missing"]
        ends = [self._shown(cut) for cut in self.cuts]
        inner = (f"over {low}, up to {high}" for low, high in pairwise(ends))
        return [f"up to {ends[0]}", *inner, f"over {ends[-1]}", "missing"] if ends else [
            "any value", "missing"
        ]  # fmt: skip

    def _shown(self, cut: float) -> str:
        if self.pool.dtype.kind == "M":
            return str(pd.Timestamp(int(cut), unit=self.pool.dt.unit).date())
        return f"{float(f'{cut:.4g}' if 1000 <= abs(cut) < 3000 else f'{cut:.3g}'):g}"


@dataclass(frozen=True)
class Background:
    """The distribution that LIME samples rows from. Its features are drawn independently."""

    features: tuple[Feature, ...]
    columns: pd.Index

    @classmethod
    def observed(cls, table: pd.DataFrame, people: np.ndarray | None = None) -> "Background":
        if table.shape[1] > MAX_FEATURES or len(table) < 4 * MIN_PEOPLE:
            raise DataError(
                f"LIME takes up to {MAX_FEATURES} features, and {4 * MIN_PEOPLE} rows or more."
            )
        rows = at_most(np.arange(len(table)), _MAX_OBSERVED, 0)
        pools = (column.iloc[rows].reset_index(drop=True) for _, column in table.items())
        holders = None if people is None else people[rows]
        pairs = zip(column_names(table), pools, strict=True)
        return cls(tuple(Feature.of(*pair, holders) for pair in pairs), table.columns)

    @classmethod
    def declared(
        cls,
        shares: Mapping[Hashable, np.ndarray],
        domains: Mapping[Hashable, Domain],
        types: Types,
    ) -> "Background":
        """It reads no table: a column's dtype would give away what some row holds."""
        rng = np.random.default_rng(0)
        pools = {
            label: _drawn(domain, shares[label], types[label], rng)
            for label, domain in domains.items()
        }
        return cls.observed(pd.DataFrame(pools))

    @classmethod
    def uniform(
        cls, domains: Mapping[Hashable, Domain], types: Types, gaps: float = 0
    ) -> "Background":
        def flat(domain: Domain) -> np.ndarray:
            size = len(domain.categories) if isinstance(domain, Categorical) else 200
            return np.append(np.full(size, 1 / size), gaps * domain.missing)

        return cls.declared({label: flat(each) for label, each in domains.items()}, domains, types)

    def flattened(self) -> "Background":
        """Each category as common as the next, and numbers as even as the pool's values allow."""
        features = []
        for feature in self.features:
            values = feature.pool.dropna().drop_duplicates()
            if feature.cuts is None or not len(values):
                pool = values.head(_POOL // MIN_PEOPLE).repeat(MIN_PEOPLE)
            else:
                values = values.sort_values()
                numbers = as_numbers(values)
                middles = (numbers[1:] + numbers[:-1]) / 2
                pool = values.iloc[
                    np.searchsorted(middles, np.linspace(numbers[0], numbers[-1], _POOL))
                ]
            pool = pool if len(pool) else feature.pool
            features.append(Feature.of(feature.name, pool.reset_index(drop=True)))
        return replace(self, features=tuple(features))

    def draw(self, count: int, seed: int) -> np.ndarray:
        """For each of `count` invented rows, a place in each pool."""
        sizes = [len(feature.pool) for feature in self.features]
        return np.random.default_rng(seed).integers(0, sizes, (count, len(sizes)))

    def rows(self, places: np.ndarray) -> pd.DataFrame:
        columns = (f.pool.array.take(at) for f, at in zip(self.features, places.T, strict=True))
        series = (
            pd.Series(each, dtype=f.pool.dtype)
            for each, f in zip(columns, self.features, strict=True)
        )
        return pd.concat(series, axis=1).set_axis(self.columns, axis=1)

    def sample(self, count: int, seed: int) -> pd.DataFrame:
        return self.rows(self.draw(count, seed))

    def bins(self, table: pd.DataFrame) -> np.ndarray:
        pairs = zip(self.features, table.items(), strict=True)
        return np.column_stack([feature.bins(column) for feature, (_, column) in pairs])


def named_probes(probes: Any, columns: pd.Index) -> pd.DataFrame | None:
    """Declared cases with these columns, indexed by their names."""
    if probes is None:
        return None
    if isinstance(probes, Mapping) and all(isinstance(row, Mapping) for row in probes.values()):
        table = pd.DataFrame(list(probes.values()), list(probes))
    else:
        rows = isinstance(probes, list) and all(isinstance(row, Mapping) for row in probes)
        table = as_frame(pd.DataFrame(probes) if rows or isinstance(probes, Mapping) else probes)
        # An index that came with the rows may hold ids.
        table = table.set_axis([f"Case {k + 1}" for k in range(len(table))])
    if not 1 <= len(table) <= MAX_PROBES:
        raise ConfigError(f"Give from 1 to {MAX_PROBES} probes.")
    if table.columns.equals(pd.RangeIndex(len(columns))):
        table = table.set_axis(columns, axis=1)
    if absent := [label for label in columns if label not in table.columns]:
        raise ConfigError(f"The probes lack {listed(absent)}. Give each a value, or None.")
    return table[columns]


def typed_probes(probes: pd.DataFrame | None, types: Types) -> pd.DataFrame | None:
    if probes is None:
        return None
    table = probes.copy()
    for label, kind in types.items():
        try:
            table[label] = kind.cast(table[label])
        except (TypeError, ValueError):
            raise ConfigError(f"The probes' {label!r} must be of the type {kind.dtype}.") from None
    return table


def _drawn(
    domain: Domain, shares: np.ndarray, kind: ColumnType, rng: np.random.Generator
) -> pd.Series:
    levels = rng.choice(len(shares), _POOL, p=shares / shares.sum())
    if isinstance(domain, Categorical):
        pool, values = kind.drawn(domain, levels, rng), cell_values(domain)
        if len(values) > _MAX_NAMED:
            return pool
        # Noise often estimates a share as 0, and a probe with that value would have no neighbours.
        each = kind.cast(pd.Series(values, dtype=object).repeat(MIN_PEOPLE))
        return pd.concat([each, pool.iloc[len(each) :]], ignore_index=True)
    # A level stands for the values around it. Much of a column often sits on its bound.
    places = (levels + rng.uniform(-0.5, 0.5, _POOL) * (levels > 0)) / (len(shares) - 2)
    return kind.drawn(domain, np.where(levels == len(shares) - 1, np.nan, places.clip(0, 1)), rng)
