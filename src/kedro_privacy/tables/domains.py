"""What a column may hold. It is declared, because bounds read from private data give it away."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date, datetime, timezone
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from kedro_privacy.core.errors import ConfigError, listed

# A longer list is more likely a column of ids, and randomised response would leave nothing of it.
MAX_CATEGORIES = 100_000
# Noised values lie far outside their bounds, and must still be finite floats.
_MAX_BOUND = 1e250


@dataclass(frozen=True)
class Numeric:
    """Numbers from `low` to `high`. Others are moved to the nearer bound.

    Parameters
    ----------
    low, high : float
        Public bounds, such as those of the question that people answered.
    missing : bool, default=False
        Whether "missing" is a value that the output may take. If not, it becomes the midpoint.
    draft : bool, default=False
        Marks bounds that were read from private data. They block the gate.
    cuts : sequence of float, default=()
        For a sensitive column, where an audit's groups divide. Each includes its lower cut.
    """

    low: float
    high: float
    _: KW_ONLY
    missing: bool = False
    draft: bool = False
    cuts: Sequence[float] = ()

    def __post_init__(self) -> None:
        if isinstance(self.cuts, str):
            raise ConfigError("Give the cuts as a list of numbers, such as [30, 60].")
        cuts = tuple(map(_plain, np.ravel(self.cuts).tolist()))
        vars(self).update(low=_plain(self.low), high=_plain(self.high), cuts=cuts)
        for bound in (self.low, self.high, *self.cuts):
            if not isinstance(bound, Real) or not abs(bound) < _MAX_BOUND:
                raise ConfigError(f"Bounds must be finite numbers, and {bound!r} is not one.")
        _require_rising(*self.span, self)
        if any(low >= high for low, high in pairwise([self.low, *self.cuts, self.high])):
            raise ConfigError("The cuts must rise, and lie between the bounds.")

    @property
    def span(self) -> tuple[float, float]:
        return float(self.low), float(self.high)


@dataclass(frozen=True)
class Date:
    """Times from `low` to `high`, treated as a `Numeric` of seconds. Zones are turned into UTC.

    Parameters
    ----------
    low, high : date, datetime or str
        Text is year-month-day.
    missing, draft : bool, default=False
        As for `Numeric`.
    """

    low: date | str
    high: date | str
    _: KW_ONLY
    missing: bool = False
    draft: bool = False

    def __post_init__(self) -> None:
        _require_rising(*self.span, self)

    @property
    def span(self) -> tuple[float, float]:
        return timestamp(self.low), timestamp(self.high)


@dataclass(frozen=True, init=False)
class Categorical:
    """One of a list of values. Letter case and stray spaces do not matter.

    Parameters
    ----------
    categories : sequence or mapping
        The values. For a long list, a mapping from each bucket's name to its members: only the
        bucket is output, and fewer values need less noise.
    missing : bool, default=False
        Whether "missing" is a value that the output may take. If not, it counts as unknown.
    other : scalar, default=None
        The category of unknown values, added if it is new. Without it they become the first.
    draft : bool, default=False
        Marks a list that was read from private data. It blocks the gate.
    """

    categories: tuple[Any, ...]
    members: tuple[tuple[Any, ...], ...]
    """For each category, the further values that it stands for."""
    missing: bool
    other: Any
    draft: bool

    def __init__(
        self,
        categories: Iterable[Any] | Mapping[Any, Iterable[Any]],
        *,
        missing: bool = False,
        other: Any = None,
        draft: bool = False,
    ) -> None:
        names = _scalars(categories)
        members = [()] * len(names) if not isinstance(categories, Mapping) else [
            _scalars([each] if isinstance(each, str) else each) for each in categories.values()
        ]  # fmt: skip
        if isinstance(categories, set | frozenset):
            names = tuple(sorted(names, key=str))
        if other is not None and (other := _scalars([other])[0]) not in names:
            names, members = (*names, other), [*members, ()]
        _require_distinct(names, members)
        if any(isinstance(name, str) for name in names):
            # One column holds one type.
            names, other = tuple(map(str, names)), other if other is None else str(other)
        vars(self).update(
            categories=names, members=tuple(members), missing=missing, other=other, draft=draft
        )

    def __repr__(self) -> str:
        flags = {"missing": self.missing or None, "other": self.other, "draft": self.draft or None}
        shown = "".join(f", {key}={value!r}" for key, value in flags.items() if value is not None)
        return f"Categorical({self.buckets or list(self.categories)!r}{shown})"

    @property
    def buckets(self) -> dict[Any, list[Any]] | None:
        pairs = zip(self.categories, self.members, strict=True)
        return {name: list(members) for name, members in pairs} if any(self.members) else None


Domain = Numeric | Date | Categorical


def _require_rising(low: float, high: float, domain: Numeric | Date) -> None:
    if low >= high:
        how = "equal" if low == high else "reversed"
        raise ConfigError(
            f"The bounds {domain.low} and {domain.high} are {how}: low must be under high."
        )


def as_bound(value: Any) -> Any:
    """A bound as it was typed: a date as text, and a number as a number."""
    if isinstance(value, date | np.datetime64):
        return str(value)
    if isinstance(value, str):
        try:
            return float(value)
        except ValueError:
            if sum(map(value.count, "-/.")) < 2:
                raise ValueError(
                    "write a plain number with a decimal point, or a date such as 2027-06-30"
                ) from None
    return value


def timestamp(moment: Any) -> float:
    """Seconds since 1970. A time with no zone is in UTC."""
    try:
        if not re.match(r"\d{4}-\d\d-\d\d", text := str(moment).strip()):
            raise ValueError
        parsed = datetime.fromisoformat(_for_python_3_10(text))
    except ValueError:
        raise ConfigError(
            f"{moment!r} is no date that can be read in one way only. Write it as year-month-day, "
            "such as 2027-06-30."
        ) from None
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=timezone.utc)).timestamp()


def _for_python_3_10(moment: str) -> str:
    """It reads neither Z for UTC, nor a fraction of other than three or six digits."""
    moment = re.sub(r"(?<=:\d\d\.)\d+", lambda digits: digits[0].ljust(6, "0")[:6], moment)
    return re.sub("Z$", "+00:00", moment)


def _plain(value: Any) -> Any:
    """A NumPy scalar or a Decimal as one of Python's own types."""
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return value.item() if hasattr(value, "item") else value


def _scalars(values: Any) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ConfigError('Give the categories as a list, such as ["a", "b"].')
    plain = tuple(map(_plain, values))
    for each in plain:
        if each is None or (isinstance(each, float) and not math.isfinite(each)):
            raise ConfigError(f"{each} cannot be a category. For missing values set `missing`.")
        if not isinstance(each, str | int | float):
            raise ConfigError(f"A category is text, a number or a boolean, not {each!r}.")
    return plain


def _require_distinct(names: tuple[Any, ...], members: list[Any]) -> None:
    values = [each for pair in zip(names, members, strict=True) for each in {pair[0], *pair[1]}]
    if not 1 <= len(values) <= MAX_CATEGORIES:
        raise ConfigError(f"Declare from 1 to {MAX_CATEGORIES:,} categories, not {len(values):,}.")
    for group in (names, *members):
        if 0 < sum(isinstance(each, bool) for each in group) < len(group):
            raise ConfigError(
                "The categories mix booleans with other values. YAML reads yes, no, on and off as "
                "booleans: quote them."
            )
    seen: set[Any] = set()
    if twice := [each for each in values if each in seen or seen.add(each)]:  # type: ignore[func-returns-value]
        raise ConfigError(f"{listed(twice)} is declared twice. Keep one.")
