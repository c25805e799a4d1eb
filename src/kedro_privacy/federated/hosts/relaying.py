"""The centre's side of one job: it carries messages between the sites, and watches over them."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from kedro_privacy.core.errors import FederationError, listed
from kedro_privacy.federated.centre import serve
from kedro_privacy.federated.hosts.chunking import Assembler, Outbox
from kedro_privacy.federated.job import CENTRE, Job
from kedro_privacy.federated.mpc.link import Link
from kedro_privacy.federated.mpc.mailbox import JobAbortedError, Mailbox

_WATCH_SECONDS = 0.05
"""Between checks for the job's end. They read only local state, so frequent ones cost little."""
_MAX_ERROR_CHARACTERS = 1000
"""A site's error goes to every party and to the centre's log, so its length is bounded."""


class Relay:
    """Each of `sites` has `begin`, `deliver`, `collect` and `end`, which raise if it is silent."""

    def __init__(self, job: Job, sites: Mapping[str, Any], patience: float) -> None:
        self._job, self._sites, self._patience = job, sites, patience
        self._outboxes = {name: Outbox() for name in job.parties}
        self._mailbox = Mailbox(lambda to, message: self._outboxes[to].put(CENTRE, message))
        self._idle = dict.fromkeys(job.parties, 0.0)
        self._working = set(job.parties)
        self._done: set[str] = set()
        self._errors: list[tuple[str, str]] = []
        self._over = threading.Event()

    def run(self, text: str, version: str) -> str | None:
        """What went wrong, if anything. Every site that still answers is told."""
        self._spawn(CENTRE, lambda: serve(Link(self._mailbox, self._job, CENTRE)))
        for name in self._job.parties:
            self._spawn(name, self._collect, name, text, version)
        while len(self._done) < len(self._job.parties) and not self._errors:
            time.sleep(_WATCH_SECONDS)
            self._watch()
        error = self._errors[0][1] if self._errors else None
        self._over.set()
        self._mailbox.close()
        # The leader goes first, since its launcher waits and a dead site takes long to call.
        for name in self._job.parties:
            with suppress(Exception):
                if (name, _no_answer_message(name)) not in self._errors:
                    self._sites[name].begin(text, version)
                    self._sites[name].end(error)
        return error

    def _spawn(self, role: str, runner: Callable[..., None], *arguments: str) -> None:
        def record_errors() -> None:
            try:
                runner(*arguments)
            except JobAbortedError:
                pass
            except FederationError as error:
                self._errors.append((role, str(error)))
            except Exception:
                self._errors.append(
                    (role, "The centre failed." if role == CENTRE else _no_answer_message(role))
                )

        threading.Thread(target=record_errors, daemon=True).start()

    def _collect(self, name: str, text: str, version: str) -> None:
        site, assembler, steps = self._sites[name], Assembler(), None
        site.begin(text, version)
        self._spawn(name, self._deliver, name)
        moved = time.monotonic()
        while not (self._over.is_set() or name in self._done):
            reply = site.collect()
            for to, message in assembler.messages(reply["pieces"]):
                if to == CENTRE:
                    self._mailbox.deliver(name, message)
                else:
                    self._outboxes[to].put(name, message)
            if reply["error"]:
                raise FederationError(str(reply["error"])[:_MAX_ERROR_CHARACTERS])
            if reply["pieces"] or reply["steps"] != steps:
                moved, steps = time.monotonic(), reply["steps"]
            # Only up to its last answer: a dead site is not a slow one, and its call will raise.
            self._idle[name] = time.monotonic() - moved
            (self._working.discard if reply["waiting"] else self._working.add)(name)
            if reply["done"]:
                self._done.add(name)

    def _deliver(self, name: str) -> None:
        while not self._over.is_set():
            if chunks := self._outboxes[name].take(1):
                self._sites[name].deliver(chunks)

    def _watch(self) -> None:
        idle = {name: seconds for name, seconds in self._idle.items() if name not in self._done}
        hung = [name for name in idle if name in self._working and idle[name] > self._patience]
        if hung or min(idle.values(), default=0) > 2 * self._patience:
            who = listed(sorted(hung)) or "The centre"
            fix = "If it is only slow, raise `patience` in the centre's federation.yml."
            self._errors.append((CENTRE, f"{who} made no progress for {self._patience:g} s. {fix}"))


def _no_answer_message(name: str) -> str:
    return f"{name!r} stopped answering, so the job was ended. Start that site, and run again."
