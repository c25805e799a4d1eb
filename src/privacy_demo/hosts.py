"""A centre and its sites as processes on one machine, set up through the commands alone.

NVFlare probes ports on every interface, so this runs only in a network namespace of its own.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

COMMAND = [str(Path(sys.executable).with_name("kedro-privacy")), "federation"]
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]
"""A prefix. The command gets only loopback, and whatever it starts ends with it."""


def is_isolated() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


class Hosts:
    def __init__(self, folder: Path, sites: Mapping[str, Mapping[str, Any]], **more: Any) -> None:
        """`sites` has each one's terms, and `more` goes into the federation's file."""
        if not is_isolated():
            raise RuntimeError("Run this in a network namespace that has only loopback.")
        self.kits, self._running = folder / "kits", dict[str, subprocess.Popen[bytes]]()
        settings = {"name": "demo", "centre": {"host": "localhost"}, "sites": list(sites), **more}
        (folder / "federation.yml").write_text(yaml.safe_dump(settings))
        self.command("init", folder / "federation.yml", "--output", self.kits).check_returncode()
        pins = {name: self.command("key", self.kits / name).stdout.strip() for name in sites}
        for name, terms in sites.items():
            self.set_terms(name, **terms, partners={n: p for n, p in pins.items() if n != name})

    def command(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        words = [*COMMAND, *map(str, arguments)]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    def set_terms(self, site: str, **terms: Any) -> None:
        path = self.kits / site / "site.yml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | terms))

    def start(self, name: str, prefix: Sequence[str] = ()) -> None:
        words = [*prefix, *COMMAND, "centre" if name == "centre" else "site", self.kits / name]
        with (self.kits / name / "output.log").open("ab") as log:
            self._running[name] = subprocess.Popen(
                words, stdout=log, stderr=log, start_new_session=True
            )

    def wait(self, seconds: float = 120) -> None:
        deadline = time.monotonic() + seconds
        while (status := self.command("status", self.kits / "centre")).returncode:
            if time.monotonic() > deadline:
                raise TimeoutError(status.stdout + status.stderr)
            time.sleep(1)

    def signal(self, name: str, number: int = signal.SIGKILL) -> None:
        """To a role's process and its jobs', which NVFlare puts in groups of their own."""
        import psutil

        if name not in self._running:
            return
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._running[name].pid)
            for each in (process, *process.children(recursive=True)):
                with suppress(ProcessLookupError):
                    os.kill(each.pid, number)
        if number == signal.SIGKILL:
            self._running.pop(name).wait()

    def __enter__(self) -> "Hosts":
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self._running):
            self.signal(name)
