"""What a release promises, as numbers and as a sentence."""

import math
from numbers import Real
from typing import Any, Literal

from pydantic import Field

from kedro_privacy.core.errors import ConfigError, listed
from kedro_privacy.core.results import Frozen

# Past this epsilon, an output can multiply the odds on a guess by over 22,000.
WEAK_ABOVE = 10


class Guarantee(Frozen):
    """The privacy of one release. `str()` gives it as a plain sentence.

    Attributes
    ----------
    epsilon, delta : float
        For one row. `epsilon_by_person` and `delta_by_person` give them for a person.
    max_rows : int or None
        The most rows that a person has. None if nobody checked.
    trust : {"local", "central"}
        Whether the noise is on each row, or on counts of them.
    columns : tuple of str
        The columns that it covers.
    passthrough : tuple of str
        Columns that got no noise.
    drafts : tuple of str
        Columns whose bounds or categories were read from private data.
    insecure : bool
        Whether the noise was seeded, which voids the guarantee.
    excludes : tuple of str
        What else it leaves out, for this kind of release.
    """

    epsilon: float = Field(gt=0, allow_inf_nan=False)
    delta: float = Field(default=0.0, ge=0, lt=1)
    max_rows: int | None = Field(default=None, ge=1, le=10**12)
    trust: Literal["local", "central"] = "local"
    columns: tuple[str, ...]
    passthrough: tuple[str, ...] = ()
    drafts: tuple[str, ...] = ()
    insecure: bool = False
    excludes: tuple[str, ...] = ()

    @property
    def unit(self) -> Literal["row", "person"]:
        return "row" if self.max_rows is None else "person"

    @property
    def epsilon_by_person(self) -> float | None:
        return None if self.max_rows is None else self.spend[0]

    @property
    def delta_by_person(self) -> float | None:
        return None if self.max_rows is None else self.spend[1]

    @property
    def spend(self) -> tuple[float, float]:
        """Epsilon and delta for the unit, by group privacy."""
        rows = self.max_rows or 1
        if rows == 1 or not self.delta:
            return rows * self.epsilon, self.delta
        growth = math.expm1(min(rows * self.epsilon, 700)) / math.expm1(min(self.epsilon, 350))
        return rows * self.epsilon, min(self.delta * growth, 1.0)

    @property
    def not_covered(self) -> tuple[str, ...]:
        columns = []
        if self.passthrough:
            columns.append(f"{listed(self.passthrough)}, left as they are")
        if self.drafts:
            columns.append(f"the bounds of {listed(self.drafts)}, read from private data")
        return (
            *columns,
            "who took part, and with how many rows",
            *self.excludes,
            "other releases about the same people, whose epsilons add up",
        )

    def __str__(self) -> str:
        if self.insecure:
            return "No guarantee: insecure_seed was set, and whoever knows it can remove the noise."
        epsilon, delta = self.spend
        covered = "Each row's values are"
        if self.passthrough:
            covered = f"Whole rows are NOT protected. Only {listed(self.columns)} are"
        people = (
            "No person column was given, so a person with k rows gets k times that epsilon."
            if self.max_rows is None
            else f"A person has at most {self.max_rows} row(s), so for a person epsilon is "
            f"{epsilon:g} and delta {delta:.3g}."
        )
        return (
            f"{covered} protected by {self.trust} differential privacy, with epsilon "
            f"{self.epsilon:g} and delta {self.delta:.3g}. {people} {meaning(epsilon, delta)} "
            f"Not covered: {'; '.join(self.not_covered)}."
        )


def meaning(epsilon: float, delta: float = 0.0) -> str:
    factor = math.exp(min(epsilon, 700))
    shown = f"{factor:,.0f}" if 100 <= factor < 1e9 else f"{factor:.3g}"
    shown = f"e^{epsilon:g}" if factor >= 1e9 else shown
    beyond = f", and with probability about {delta:.2g} by more" if delta else ""
    return (
        f"At epsilon {epsilon:g} the output can multiply the odds on a guess about the true values "
        f"by up to {shown}, which takes an even guess to {factor / (1 + factor):.4%}{beyond}."
    )


def positive(value: Any, name: str = "epsilon") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ConfigError(f"{name}={value!r} must be a finite number above 0.")
    return float(value)


def checked_delta(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise ConfigError(f"delta={value!r} must be from 0 to under 1, such as 1e-6.")
    return float(value)
