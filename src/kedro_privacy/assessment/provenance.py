"""When, from which commit and with which libraries a measurement was made."""

import platform
import subprocess
from contextlib import suppress
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path

from kedro_privacy.evidence.record import Provenance

_LIBRARIES = ("kedro-privacy", "kedro", "scikit-learn", "pandas", "numpy", "great-expectations")


def provenance(root: Path, environment: str | None) -> Provenance:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return Provenance(
        created=datetime.now(timezone.utc).replace(microsecond=0),
        commit=_git(root, "rev-parse", "HEAD"),
        uncommitted_changes=bool(_git(root, "status", "--porcelain", "--untracked-files=no")),
        environment=environment,
        versions=versions,
    )


def _git(root: Path, *arguments: str) -> str | None:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=root, capture_output=True, check=True, timeout=30
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()
