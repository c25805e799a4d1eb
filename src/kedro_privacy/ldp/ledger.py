"""`PrivacyLedger`: one population's budget, and everything that was spent from it."""

import json
import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from kedro_privacy.core.errors import BudgetError, ConfigError, EvidenceError
from kedro_privacy.ldp._diffprivlib import composed
from kedro_privacy.ldp.guarantee import WEAK_ABOVE, Guarantee, checked_delta, meaning, positive
from kedro_privacy.ldp.recipe import warn
from kedro_privacy.ldp.results import Account, Budget, Draw, exceeds

FORMAT_VERSION = 1
# Every charge reads all the earlier ones, so a file of this size is refused and not read.
MAX_BYTES = 100_000_000
# "kprv" in ASCII. It tells a ledger from any other SQLite file.
_APPLICATION_ID = 0x6B707276
# Another process holds the lock while it noises a whole table, so the wait for it is long.
_WAIT_SECONDS = 600
_LISTS = ("drafts", "passthrough")
"""Stored as JSON."""
_TABLES = (
    "CREATE TABLE ledger (id TEXT NOT NULL, created TEXT NOT NULL)",
    "CREATE TABLE budgets (time TEXT NOT NULL, epsilon REAL NOT NULL, delta REAL NOT NULL)",
    "CREATE TABLE draws (time TEXT NOT NULL, epsilon REAL NOT NULL, delta REAL NOT NULL, "
    "purpose TEXT NOT NULL, unit TEXT NOT NULL, insecure INTEGER NOT NULL, drafts TEXT NOT NULL, "
    "passthrough TEXT NOT NULL, model TEXT, topic TEXT, request TEXT, stored TEXT)",
)


class PrivacyLedger:
    """A privacy budget in a SQLite file, charged before any noised output is returned.

    Every release about the same people adds to their epsilon, so keep one ledger for each
    population, on a local disk that lasts. Copies, clones and worker processes share the file.

    Parameters
    ----------
    path : str or Path
        The file. It is created if it is not there.
    epsilon : float, default=None
        The budget. A ledger that exists needs none; a lower one holds this object to it.
    delta : float, default=None
        The budget for delta; 0 in a new ledger.

    Examples
    --------
    >>> import tempfile
    >>> ledger = PrivacyLedger(f"{tempfile.mkdtemp()}/customers.sqlite", epsilon=8)
    >>> ledger.spend(3, purpose="A count, noised by another tool")
    >>> ledger.remaining
    Budget(epsilon=5.0, delta=0.0)
    """

    def __init__(
        self, path: str | os.PathLike[str], epsilon: float | None = None, delta: float | None = None
    ) -> None:
        if str(path).strip() in ("", ":memory:"):
            raise ConfigError("A ledger needs a file: one in memory would forget what was spent.")
        self.path = Path(path).expanduser().resolve()
        self._epsilon = None if epsilon is None else positive(epsilon)
        self._delta = None if delta is None else checked_delta(delta)
        self._id: str | None = None
        if not self.path.exists():
            if epsilon is None:
                raise ConfigError(f"There is no ledger at {self.path}. Give epsilon to start one.")
            self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._connected(create=epsilon is not None) as file:
            file.execute("BEGIN IMMEDIATE")
            if epsilon is not None and not file.execute("SELECT 1 FROM sqlite_master").fetchone():
                _start(file, positive(epsilon), self._delta or 0.0)
            self._id, stored = self._read(file).ledger, _stored_budget(file)
            file.execute("COMMIT")
        if exceeds(Budget(self._epsilon or 0.0, self._delta or 0.0), stored):
            raise ConfigError(
                f"{self.path} has a budget of {stored}, and opening it does not raise that. If a "
                "larger one was decided on, call PrivacyLedger(path).set_budget(...), which the "
                "ledger records."
            )

    @property
    def budget(self) -> Budget:
        return self._account().budget

    @property
    def spent(self) -> Budget:
        return self._account().spent

    @property
    def remaining(self) -> Budget:
        account = self._account()
        pairs = zip(account.budget, account.spent, strict=True)
        return Budget(*(max(limit - spent, 0.0) for limit, spent in pairs))

    @property
    def draws(self) -> tuple[Draw, ...]:
        """Each charge, the oldest first."""
        return self._account().draws

    def spend(self, epsilon: float, delta: float = 0.0, *, purpose: str = "") -> None:
        """Charge a release that was made elsewhere. An overspend raises, and charges nothing.

        Parameters
        ----------
        epsilon : float
            What the release cost.
        delta : float, default=0
            Its delta.
        purpose : str, default=""
            What it was for. It is stored with the charge.
        """
        cost = positive(epsilon), checked_delta(delta)
        with transaction(self) as entry:
            entry.add(cost, purpose=str(purpose), unit="unknown", insecure=False)

    def set_budget(self, epsilon: float, delta: float | None = None) -> None:
        """Change the budget. The earlier ones stay in the file, and evidence shows them.

        Parameters
        ----------
        epsilon : float
            The new total, which includes what was already spent.
        delta : float, default=None
            The new total for delta. By default it stays.
        """
        with transaction(self) as entry:
            kept = _stored_budget(entry.file).delta if delta is None else checked_delta(delta)
            budget = _now(), positive(epsilon), kept
            entry.file.execute("INSERT INTO budgets VALUES (?, ?, ?)", budget)
        self._epsilon = self._delta = None

    def __repr__(self) -> str:
        return f"PrivacyLedger({str(self.path)!r})"

    def _account(self) -> Account:
        with self._connected() as file:
            file.execute("BEGIN")
            return self._read(file)

    def _read(self, file: sqlite3.Connection) -> Account:
        kind, version = (
            file.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version")
        )
        if kind != _APPLICATION_ID:
            raise EvidenceError(f"{self.path} is not a privacy ledger. Name another file.")
        if version > FORMAT_VERSION:
            raise EvidenceError(f"{self.path} is in a newer format. Upgrade kedro-privacy.")
        identity, created = file.execute("SELECT id, created FROM ledger").fetchone()
        if self._id not in (None, identity):
            raise EvidenceError(f"{self.path} was replaced by another ledger. Restore it.")
        rows = file.execute("SELECT * FROM draws ORDER BY rowid")
        names = [column[0] for column in rows.description]
        found = (dict(zip(names, row, strict=True)) for row in rows)
        draws = tuple(Draw(**each | {k: json.loads(each[k]) for k in _LISTS}) for each in found)
        budgets = file.execute("SELECT epsilon, delta FROM budgets ORDER BY rowid").fetchall()
        limits = zip(budgets[-1], (self._epsilon, self._delta), strict=True)
        return Account(
            ledger=identity,
            created=created,
            budget=Budget(*(kept if own is None else min(kept, own) for kept, own in limits)),
            earlier_budgets=budgets[:-1],
            spent=Budget(*composed([(draw.epsilon, draw.delta) for draw in draws])),
            draws=draws,
        )

    @contextmanager
    def _connected(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        if self.path.is_file() and self.path.stat().st_size > MAX_BYTES:
            raise EvidenceError(f"{self.path} is over the limit of {MAX_BYTES:,} bytes.")
        # A ledger that has vanished must not start again from nothing.
        address = f"{self.path.as_uri()}?mode={'rwc' if create else 'rw'}"
        try:
            file = sqlite3.connect(address, _WAIT_SECONDS, isolation_level=None, uri=True)
            with closing(file):
                yield file
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise EvidenceError(
                f"The ledger {self.path} cannot be used: {error}. Nothing is released without it. "
                "If it is lost or damaged, restore it from a backup."
            ) from None


class LedgerTransaction:
    """The ledger while we alone hold it."""

    def __init__(self, ledger: PrivacyLedger, file: sqlite3.Connection) -> None:
        self.path, self.file, self.account = ledger.path, file, ledger._read(file)

    def add(self, cost: tuple[float, float], **details: Any) -> None:
        """The charge is on disk when this returns."""
        account = self.account
        total = Budget(*composed([*((each.epsilon, each.delta) for each in account.draws), cost]))
        if exceeds(total, account.budget):
            raise BudgetError(
                f"This release costs {Budget(*cost)}, and {self.path} has spent {account.spent} "
                f"of {account.budget}. Nothing was released or charged. Reuse an earlier release, "
                "or spend less."
            )
        if account.spent.epsilon <= WEAK_ABOVE < total.epsilon and account.draws:
            warn(f"The ledger's total passes {WEAK_ABOVE}. {meaning(total.epsilon)}")
        draw = Draw(time=_now(), epsilon=cost[0], delta=cost[1], **details).model_dump(mode="json")
        draw |= {name: json.dumps(draw[name]) for name in _LISTS}
        marks = ", ".join(f":{name}" for name in draw)
        self.file.execute(f"INSERT INTO draws ({', '.join(draw)}) VALUES ({marks})", draw)

    def charge(self, guarantee: Guarantee, purpose: str, **details: Any) -> None:
        facts = {name: getattr(guarantee, name) for name in ("unit", "insecure", *_LISTS)}
        self.add(guarantee.spend, purpose=purpose, **facts, **details)


@contextmanager
def transaction(ledger: PrivacyLedger) -> Iterator[LedgerTransaction]:
    """Locks the file until the end, or until the process dies. Each write commits at once."""
    with ledger._connected() as file:
        # The lock is taken before it is made to last: two waiting readers would block each other.
        file.execute("BEGIN EXCLUSIVE")
        file.execute("PRAGMA locking_mode = EXCLUSIVE")
        file.execute("COMMIT")
        yield LedgerTransaction(ledger, file)


def account_of(ledger: PrivacyLedger) -> Account:
    return ledger._account()


def checked_ledger(ledger: Any) -> PrivacyLedger | None:
    if not isinstance(ledger, PrivacyLedger | None):
        raise ConfigError("ledger must be a PrivacyLedger, such as PrivacyLedger(path, epsilon=8).")
    return ledger


def charge(ledger: Any, guarantee: Guarantee, purpose: str) -> None:
    if checked_ledger(ledger) is not None:
        with transaction(ledger) as entry:
            entry.charge(guarantee, purpose)


def _start(file: sqlite3.Connection, epsilon: float, delta: float) -> None:
    file.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    file.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    for statement in _TABLES:
        file.execute(statement)
    file.execute("INSERT INTO ledger VALUES (?, ?)", (uuid.uuid4().hex, _now()))
    file.execute("INSERT INTO budgets VALUES (?, ?, ?)", (_now(), epsilon, delta))


def _stored_budget(file: sqlite3.Connection) -> Budget:
    return Budget(*file.execute("SELECT epsilon, delta FROM budgets ORDER BY -rowid").fetchone())


def _now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")
