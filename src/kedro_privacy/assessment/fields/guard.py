"""Running a team's node on disturbed rows, so that nothing of that run outlasts it."""

import logging
import os
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from kedro_privacy.models.redaction import redact_errors

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_EVENTS = {
    **dict.fromkeys(("os.mkdir", "os.remove", "os.rename", "os.rmdir"), "changes files"),
    **dict.fromkeys(("os.truncate", "shutil.rmtree", "sqlite3.connect"), "changes files"),
    **dict.fromkeys(("os.system", "os.posix_spawn", "subprocess.Popen"), "starts a program"),
    **dict.fromkeys(("socket.connect", "socket.getaddrinfo", "socket.sendto"), "uses the network"),
}
_refused: dict[int, list[str]] = {}
"""For each thread that is running a node, what it was stopped from doing."""


class UntraceableError(Exception):
    """Why a node cannot be traced, in words that follow its name."""


@contextmanager
def guarded(side_effects: bool = False) -> Iterator[None]:
    """Quiet, seeded, and unable to write or connect through Python. It is no sandbox."""
    _install()
    thread, logs_off = threading.get_ident(), logging.root.manager.disable
    states = random.getstate(), np.random.get_state()
    refused: list[str] = []
    try:
        with redact_errors("The node"):
            logging.disable()
            # A split with no seed of its own then draws the same rows in every run.
            random.seed(0)
            np.random.seed(0)
            if not side_effects:
                _refused[thread] = refused
            try:
                yield
            except Exception as error:
                why = refused[-1] if refused else f"failed with {type(error).__name__}"
                failure = UntraceableError(why)
            else:
                return
            finally:
                _refused.pop(thread, None)
    finally:
        logging.disable(logs_off)
        random.setstate(states[0])
        np.random.set_state(states[1])
    raise failure


@cache
def _install() -> None:
    """Python cannot remove an audit hook, so there is one, which is idle outside `guarded`."""
    sys.addaudithook(_refuse_side_effects)


def _refuse_side_effects(event: str, arguments: tuple[Any, ...]) -> None:
    if not _refused or (refused := _refused.get(threading.get_ident())) is None:
        return
    doing = _EVENTS.get(event)
    if event == "open" and arguments[2] & _WRITING and arguments[0] != os.devnull:
        doing = "changes files"
    if doing:
        # An import goes on without its cache, so that refusal explains no failure.
        if "__pycache__" not in str(arguments[0]):
            refused.append(doing)
        raise PermissionError(f"kedro-privacy is tracing fields, and this node {doing}.")
