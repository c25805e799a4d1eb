"""Carrying messages in calls of bounded size."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterator

MAX_BYTES = 4_000_000
"""The most that one call carries. Each call must end within the federation's timeout.

A rule of thumb: larger calls need fewer round trips, but more memory and a faster link.
"""
Chunk = tuple[str, bytes, bool]
"""The role at the other end, some bytes, and whether they end a message."""


class Outbox:
    """A thread-safe queue of messages, which leave in order as chunks of bounded size."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[str, memoryview]] = deque()
        self._changed = threading.Condition()

    def put(self, peer: str, message: bytes) -> None:
        with self._changed:
            self._waiting.append((peer, memoryview(message)))
            self._changed.notify_all()

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def take(self, seconds: float) -> list[Chunk]:
        """One call's worth, as soon as there is any; or nothing, after so long."""
        chunks, room = [], MAX_BYTES
        with self._changed:
            if not self._waiting:
                self._changed.wait(seconds)
            while self._waiting and room > 0:
                peer, message = self._waiting.popleft()
                chunks.append((peer, bytes(message[:room]), len(message) <= room))
                if len(message) > room:
                    self._waiting.appendleft((peer, message[room:]))
                room -= len(message)
        return chunks

    def __bool__(self) -> bool:
        return bool(self._waiting)


class Assembler:
    """Joins chunks into whole messages again, for each peer apart."""

    def __init__(self) -> None:
        self._incomplete: dict[str, list[bytes]] = defaultdict(list)

    def messages(self, chunks: list[Chunk]) -> Iterator[tuple[str, bytes]]:
        for peer, chunk, last in chunks:
            self._incomplete[peer].append(chunk)
            if last:
                yield peer, b"".join(self._incomplete.pop(peer))
