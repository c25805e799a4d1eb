"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
import shutil
import uuid
from contextlib import AbstractContextManager
from pathlib import Path

from kedro_privacy.core.errors import ConfigError


def scratch_name(name: str) -> str:
    return f".{name}.{uuid.uuid4().hex}.tmp"


def write_atomically(path: Path, content: str | bytes) -> None:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(scratch_name(path.name))
    try:
        with scratch.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def require_writable(folder: Path) -> None:
    """Find out now, and not after a long audit, that its results could not be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            probe = folder / scratch_name("probe")
            probe.write_bytes(b"probe")
            probe.unlink()
    except OSError as error:
        raise ConfigError(
            f"The reports cannot be written to {folder}: {error.strerror}. Make it a folder that "
            "you can write to."
        ) from None


def locked(path: Path) -> AbstractContextManager[object]:
    """Keeps other processes from writing the set of files at `path`. A killed one lets go."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"))
