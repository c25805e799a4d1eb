"""Where a role's messages wait, in either runtime."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable

from kedro_privacy.core.errors import FederationError


class JobAbortedError(FederationError):
    """The job ended at another role, which has the cause."""


class Mailbox:
    """A `Transport` whose sending is left to the runtime."""

    def __init__(self, send: Callable[[str, bytes], None]) -> None:
        self._send = send
        self._queues: dict[str, deque[bytes]] = defaultdict(deque)
        self._changed = threading.Condition()
        self._awaited: str | None = None
        self._closed = False

    def send(self, to: str, message: bytes) -> None:
        self._check()
        self._send(to, message)

    def receive(self, sender: str) -> bytes:
        with self._changed:
            self._awaited = sender
            self._changed.wait_for(lambda: self._closed or self._queues[sender])
            self._awaited = None
            self._check()
            return self._queues[sender].popleft()

    def deliver(self, sender: str, message: bytes) -> None:
        with self._changed:
            self._queues[sender].append(message)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    @property
    def awaited(self) -> str | None:
        """The role whose message this one is stuck without."""
        with self._changed:
            return self._awaited if self._awaited and not self._queues[self._awaited] else None

    def _check(self) -> None:
        if self._closed:
            raise JobAbortedError("The job was given up.")
