"""Keeping MLflow's autologging from turning each of our inner fits into a run."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_LOCK = threading.Lock()
_PAUSE = ExitStack()
_holders = 0


@contextmanager
def paused_autologging() -> Iterator[None]:
    """MLflow's own switch is global and does not nest, so its holders are counted here."""
    global _holders
    with _LOCK:
        if not _holders and "mlflow" in sys.modules:
            from mlflow.utils.autologging_utils import disable_autologging

            _PAUSE.enter_context(disable_autologging())
        _holders += 1
    try:
        yield
    finally:
        with _LOCK:
            _holders -= 1
            if not _holders:
                _PAUSE.close()
