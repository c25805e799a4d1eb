"""Dropping what the user's code prints while we run it: it may quote cells, or fill a log."""

import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

_LOCK = threading.Lock()
_QUIET_THREADS: Counter[int] = Counter()


class _Filter:
    """Stands in for `sys.stdout`, which all threads share. The others go on printing."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        return len(text) if _QUIET_THREADS[threading.get_ident()] else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def quiet_stdout() -> Iterator[None]:
    thread = threading.get_ident()
    with _LOCK:
        if not isinstance(sys.stdout, _Filter) and sys.stdout is not None:
            sys.stdout = _Filter(sys.stdout)
        _QUIET_THREADS[thread] += 1
    try:
        yield
    finally:
        with _LOCK:
            _QUIET_THREADS[thread] -= 1
            if not any(_QUIET_THREADS.values()) and isinstance(sys.stdout, _Filter):
                sys.stdout = sys.stdout.stream
