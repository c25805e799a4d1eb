"""What a ledger holds, and what is known of a release, as plain data."""

from datetime import datetime
from typing import Literal, NamedTuple

from kedro_privacy.core.results import Frozen
from kedro_privacy.ldp.guarantee import Guarantee


class Budget(NamedTuple):
    """An epsilon and a delta: allowed, spent or left."""

    epsilon: float
    delta: float

    def __str__(self) -> str:
        if self.delta:
            return f"epsilon {self.epsilon:g} and delta {self.delta:.3g}"
        return f"epsilon {self.epsilon:g}"


def exceeds(spent: Budget, limit: Budget) -> bool:
    """Nine spends of 1/9 add up to a little over 1, which is no overspend."""
    return any(each > most * (1 + 1e-12) for each, most in zip(spent, limit, strict=True))


class Draw(Frozen):
    """One charge in a `PrivacyLedger`.

    Attributes
    ----------
    time : datetime
        When it was made.
    epsilon, delta : float
        What it cost.
    purpose : str
        What it was for.
    unit : {"row", "person", "unknown"}
        Whom that cost protects. It is unknown for a release that was made elsewhere.
    insecure : bool
        Whether the noise was seeded.
    drafts : tuple of str
        Columns whose bounds had been read from private data.
    passthrough : tuple of str
        Columns that got no noise.
    model : str or None
        For an audit, the model's digest.
    topic : str or None
        A digest of what was noised. Draws that share it could be picked among.
    request : str or None
        A digest of that and the settings. A stored release is reused while it stands.
    stored : str or None
        The SHA-256 of the release, where one was kept.
    """

    time: datetime
    epsilon: float
    delta: float
    purpose: str
    unit: Literal["row", "person", "unknown"]
    insecure: bool
    drafts: tuple[str, ...] = ()
    passthrough: tuple[str, ...] = ()
    model: str | None = None
    topic: str | None = None
    request: str | None = None
    stored: str | None = None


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
