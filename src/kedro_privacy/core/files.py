"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
import shutil
import uuid
from pathlib import Path


def scratch_name(name: str) -> str:
    return f".{name}.{uuid.uuid4().hex}.tmp"


def write_atomically(path: Path, text: str) -> None:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(scratch_name(path.name))
    try:
        with scratch.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
