"""What a ledger holds, and what is known of a release, as plain data."""

from datetime import datetime
from typing import Literal, NamedTuple

from kedro_privacy.core.results import Frozen
from kedro_privacy.ldp.guarantee import Guarantee


class Budget(NamedTuple):
    epsilon: float
    delta: float

    def __str__(self) -> str:
        return f"epsilon {self.epsilon:g}" + f" and delta {self.delta:.3g}" * bool(self.delta)


def exceeds(spent: Budget, limit: Budget) -> bool:
    """Nine spends of 1/9 add up to a little over 1, which is no overspend."""
    return any(each > most * (1 + 1e-12) for each, most in zip(spent, limit, strict=True))


class Draw(Frozen):
    """One charge."""

    time: datetime
    epsilon: float
    delta: float
    purpose: str
    unit: Literal["row", "person", "unknown"]
    insecure: bool
    drafts: tuple[str, ...] = ()
    """Columns whose bounds had been read from private data."""
    passthrough: tuple[str, ...] = ()
    model: str | None = None
    """For an audit, the model's digest."""
    topic: str | None = None
    """A digest of what was noised. Draws that share it could be picked among."""
    request: str | None = None
    """A digest of that and the settings. A stored release is reused while it stands."""
    stored: str | None = None
    """The SHA-256 of the release, where one was kept."""


class Account(Frozen):
    """A ledger at one moment."""

    ledger: str
    created: datetime
    budget: Budget
    earlier_budgets: tuple[Budget, ...] = ()
    spent: Budget
    draws: tuple[Draw, ...]

    def draws_on(self, topic: str, model: str | None = None) -> int:
        """Of these rows; or of this model, since one row fewer would make other rows."""
        return sum(d.topic == topic or (model is not None and d.model == model) for d in self.draws)


class TableRelease(Frozen):
    """A noised table, as the evidence knows it."""

    source: str
    rows: int
    mechanism: str
    guarantee: Guarantee
    stored: str
