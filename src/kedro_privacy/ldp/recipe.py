"""How a table is noised: which mechanism each column gets, and on what share of epsilon."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.core.errors import ConfigError, PrivacyWarning, did_you_mean, listed
from kedro_privacy.ldp.columns import ColumnNoise, noise_for
from kedro_privacy.ldp.guarantee import WEAK_ABOVE, Guarantee, checked_delta, meaning, positive
from kedro_privacy.ldp.secure_random import SecureRandom
from kedro_privacy.tables.domains import Categorical, Date, Domain
from kedro_privacy.tables.misreads import number_problem, refuse_misread
from kedro_privacy.tables.schema import as_schema

MECHANISMS = ("piecewise", "laplace", "gaussian")
UPSTREAM = "any step that was fitted on the same people, such as a scaler or the minimiser"
# Rows noised at a time: as float64, a quarter of a megabyte, which fits in a processor's cache.
_CHUNK = 1 << 15


@dataclass(frozen=True)
class TableMechanism:
    """The noise for a table. It follows from the settings and column names, and from no value."""

    noises: dict[Hashable, ColumnNoise]
    """By column label."""
    sampled: bool
    """Whether each row reports one column only."""
    guarantee: Guarantee

    @classmethod
    def of(
        cls,
        domains: Mapping[Hashable, Domain],
        epsilon: Any,
        *,
        delta: Any = 0.0,
        mechanism: str = "piecewise",
        split: Any = "even",
        clip: bool = False,
        **facts: Any,
    ) -> "TableMechanism":
        """`facts` are further fields of the guarantee."""
        epsilon, delta = positive(epsilon), checked_delta(delta)
        if mechanism not in MECHANISMS:
            raise ConfigError(
                f"mechanism={mechanism!r} is unknown.{did_you_mean(mechanism, MECHANISMS)} "
                f"Use one of {listed(MECHANISMS)}."
            )
        if (mechanism == "gaussian") != bool(delta):
            raise ConfigError('mechanism="gaussian" needs a delta above 0, and no other takes one.')
        shares, sampled = _shares(list(domains), split), split == "sample"
        numbers = sum(not isinstance(domain, Categorical) for domain in domains.values())
        # A little under the quotient, which may have been rounded up.
        each_delta = delta * (1 - 1e-12) / (1 if sampled else max(numbers, 1))
        noises = {
            label: noise_for(domain, Fraction(epsilon) * shares[label], mechanism, each_delta, clip)
            for label, domain in domains.items()
        }
        guarantee = Guarantee(
            epsilon=epsilon,
            delta=delta,
            columns=tuple(map(str, domains)),
            drafts=tuple(str(label) for label, domain in domains.items() if domain.draft),
            **facts,
        )
        return cls(noises, sampled, checked(guarantee))

    def perturb(
        self, table: pd.DataFrame, generator: SecureRandom, rows: np.ndarray | None = None
    ) -> tuple[dict[Hashable, Any], list[str]]:
        """The noised columns, of `rows` in that order; and for the holder, what was replaced."""
        count = len(table) if rows is None else len(rows)
        chosen = generator.below(len(self.noises), count) if self.sampled else None
        noised, faults = {}, []
        for at, (label, noise) in enumerate(self.noises.items()):
            column = table[label].reset_index(drop=True)
            column = column if rows is None else column.take(rows)
            outputs, replaced = np.empty(count, np.min_scalar_type(noise.gap)), np.zeros(3, int)
            # Pieces that fit in the processor's cache are several times faster, and save memory.
            for start in range(0, count, _CHUNK):
                values, *counts = noise.read(column.iloc[start : start + _CHUNK])
                outputs[start : start + _CHUNK] = noise.sample(values, generator)
                replaced += counts
            if chosen is not None:
                outputs[chosen != at] = noise.gap
            noised[label] = noise.values(outputs, self.sampled)
            faults += [fault(column, noise.domain, *replaced)] if replaced.any() else []
        return noised, faults


def checked(guarantee: Guarantee) -> Guarantee:
    """Refuses an empty promise, and warns of a weak one."""
    epsilon, delta = guarantee.spend
    if delta >= 1:
        raise ConfigError("Over max_rows rows delta grows to 1, which promises nothing. Lower it.")
    if epsilon > WEAK_ABOVE:
        warn(f"An epsilon above {WEAK_ABOVE} promises little. {meaning(epsilon)}")
    if guarantee.drafts:
        warn(
            f"The bounds of {listed(guarantee.drafts)} are a draft, read from private data, and "
            "epsilon does not cover them. Replace them by public ones, and remove `draft`."
        )
    return guarantee


def warn(*messages: str) -> None:
    for message in messages:
        warnings.warn(message, PrivacyWarning, stacklevel=4)


def declared(
    schema: Any, table: pd.DataFrame, aside: Sequence[Hashable], named: bool
) -> dict[Hashable, Domain]:
    """The domain of each of the table's columns, other than those set `aside`."""
    labels = [label for label in table.columns if label not in aside]
    if not labels:
        raise ConfigError("Every column is passed through or is the id, so none would be noised.")
    if isinstance(schema, Domain):
        refuse_misread(table, "The table")
        return dict.fromkeys(labels, schema)
    known = as_schema(schema)
    if not named:
        # An earlier step may have dropped columns, and the rest would get the wrong bounds.
        if len(known) != len(labels):
            raise ConfigError(
                f"X has {len(labels)} unnamed columns to noise, and the schema {len(known)}. Pass "
                'a DataFrame; in a Pipeline, call set_output(transform="pandas").'
            )
        keys = labels if set(known) == set(labels) else list(known)
        return {label: known[key] for label, key in zip(labels, keys, strict=True)}
    if undeclared := [label for label in labels if label not in known]:
        refuse_misread(table, "The table")
        if len(undeclared) == table.shape[1] > 1 and not did_you_mean(undeclared[0], known):
            raise ConfigError(
                f"None of the table's columns is in the schema, which declares {listed(known)}. "
                "If its file has no header, give the columns their names as you load it."
            )
        raise ConfigError(
            f"The schema does not declare {listed(undeclared)}.{did_you_mean(undeclared[0], known)}"
            " Declare each, drop it, or name it in `passthrough` to release it with no noise."
        )
    return {label: known[label] for label in labels}


def fault(column: pd.Series, domain: Domain, missing: int, unknown: int, outside: int) -> str:
    if isinstance(domain, Categorical):
        became, why = f"became {domain.categories[0]!r}", "declare them, or set `other`"
        if isinstance(domain.categories[0], bool):
            why += "; in YAML, quote yes and no"
    else:
        became = "became missing" if domain.missing else "became the midpoint"
        why = "write dates as year-month-day"
        if not isinstance(domain, Date):
            why = (unknown and number_problem(column)) or "they are not numbers"
    parts = []
    if missing:
        parts.append(f"{missing:,} missing value(s) {became} (or set `missing`)")
    if unknown:
        parts.append(f"{unknown:,} unknown value(s) {became} ({why})")
    if outside:
        parts.append(f"{outside:,} value(s) out of range became the nearer bound")
    return (
        f"{column.name!r}, before the noise: {'; '.join(parts)}. Keep these counts to yourself: "
        "they are exact."
    )


def _shares(labels: Sequence[Hashable], split: Any) -> dict[Hashable, Fraction]:
    if isinstance(split, str) and split in ("even", "sample"):
        return dict.fromkeys(labels, Fraction(1, len(labels) if split == "even" else 1))
    if not isinstance(split, Mapping):
        raise ConfigError(f'split={split!r} must be "even", "sample", or a share for each column.')
    if absent := [label for label in labels if label not in split]:
        raise ConfigError(f"split gives no share to {listed(absent)}. Give every column one.")
    weights = {label: Fraction(positive(split[label], f"split[{label!r}]")) for label in labels}
    return {label: weight / sum(weights.values()) for label, weight in weights.items()}


Recipe = TableMechanism
"""Perturbers that were pickled by version 0.1.0 name it so."""
