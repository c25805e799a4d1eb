"""Our errors. A message names the cause and the fix, and never a cell value or an id."""

import os
import traceback
from collections.abc import Iterable
from difflib import get_close_matches

TRACEBACK_VARIABLE = "KEDRO_PRIVACY_TRACEBACK"


class PrivacyError(Exception):
    """Base of every error that kedro-privacy raises on purpose."""

    exit_code = 3


class ConfigError(PrivacyError, ValueError):
    """An argument, the policy or the catalog is wrong."""

    exit_code = 2


class DataError(PrivacyError, ValueError):
    """The data cannot be measured as it stands."""


class ModelError(DataError):
    """The user's own code raised an error while we ran it."""


class CellTypeError(DataError, TypeError):
    """A cell holds a list, a dict or another object that is no single value."""


class ContractError(DataError):
    """A table breaks its contract."""


class EvidenceError(PrivacyError):
    """Evidence is missing, damaged or stale."""


class ReleaseBlockedError(PrivacyError):
    """The policy does not let this model through."""

    exit_code = 1


class BudgetError(PrivacyError):
    """A release would spend more than the ledger has left."""

    exit_code = 1


class FederationError(PrivacyError):
    """A job between parties was refused or broke off. Others may be shown the message."""


class PrivacyWarning(UserWarning):
    """A result stands, but means less than it may seem to."""


def details(error: BaseException) -> str:
    """The error's own traceback if the user has asked for it, and otherwise how to ask."""
    if os.environ.get(TRACEBACK_VARIABLE, "0") in ("", "0"):
        return (
            "Its own message may quote data, so it is left out. To read it on your own machine, "
            f"pass --traceback or set {TRACEBACK_VARIABLE}=1."
        )
    text = "".join(traceback.format_exception(error))
    return f"\nWARNING: what follows may quote people's data. Keep it out of shared logs.\n{text}"


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """A sentence that suggests the nearest known name, or nothing."""
    folded = {str(option).casefold(): option for option in known}
    close = get_close_matches(str(name).casefold().strip(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short where there are many."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
