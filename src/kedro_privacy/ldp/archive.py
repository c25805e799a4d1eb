"""Releases that are drawn once, kept beside the ledger, and reused while their inputs stand."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from kedro_privacy.core.errors import EvidenceError
from kedro_privacy.core.files import write_atomically
from kedro_privacy.ldp.guarantee import Guarantee
from kedro_privacy.ldp.ledger import PrivacyLedger, account_of, transaction
from kedro_privacy.ldp.results import Account


def release_once(
    ledger: PrivacyLedger,
    guarantee: Guarantee,
    draw: Callable[[], bytes],
    *,
    purpose: str,
    topic: str,
    request: str,
    model: str | None = None,
) -> bytes:
    """The stored answer to `request`, or else a new one, charged before it is written."""
    with transaction(ledger) as entry:
        if (kept := _kept(ledger, entry.account, request)) is not None:
            return kept
        _refuse_strangers(ledger, entry.account)
        data = draw()
        stored = hashlib.sha256(data).hexdigest()
        entry.charge(guarantee, purpose, topic=topic, request=request, stored=stored, model=model)
        write_atomically(folder(ledger) / stored, data)
        return data


def cached_release(ledger: PrivacyLedger, request: str) -> bytes | None:
    return _kept(ledger, account_of(ledger), request)


def folder(ledger: PrivacyLedger) -> Path:
    return ledger.path.with_name(f"{ledger.path.name}.releases")


def _kept(ledger: PrivacyLedger, account: Account, request: str) -> bytes | None:
    for draw in account.draws:
        if draw.request == request and (path := folder(ledger) / str(draw.stored)).exists():
            data = path.read_bytes()
            if hashlib.sha256(data).hexdigest() != draw.stored:
                raise EvidenceError(
                    f"The stored release {path} was altered. Restore it, or delete it to draw and "
                    "pay again."
                )
            return data
    return None


def _refuse_strangers(ledger: PrivacyLedger, account: Account) -> None:
    known = {draw.stored for draw in account.draws}
    if any(path.name not in known for path in folder(ledger).glob("?" * 64)):
        raise EvidenceError(
            f"{folder(ledger)} holds releases that {ledger.path.name} does not list, so the "
            "ledger was deleted or rolled back, and its total is too low. Restore it."
        )
