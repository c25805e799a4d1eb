"""Talking to the centre as an operator: asking who is there, and submitting jobs."""

import io
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from kedro_privacy.core.errors import FederationError
from kedro_privacy.core.extras import imported
from kedro_privacy.core.files import write_atomically
from kedro_privacy.federated.hosts import provisioning
from kedro_privacy.federated.hosts.job_files import job_files
from kedro_privacy.federated.hosts.kit import Kit
from kedro_privacy.federated.job import CENTRE, Job

_PING_SECONDS = 4
"""How long a site may take to answer a ping.

A rule of thumb: each frozen site costs this long, and a shorter wait could miss a busy one.
"""
_WAIT_SECONDS = 10
"""How long the centre may take over a login or any other command.

A rule of thumb: longer suits a busy centre, and delays the error when it is down.
"""


class Console:
    """An operator's NVFlare session with the centre. `connected` opens one."""

    def __init__(self, session: Any) -> None:
        self.session = session

    def responsive_sites(self) -> set[str]:
        """The sites that answer now. The centre goes on listing a dead one for minutes."""
        silent, found = imported("nvflare.fuel.flare_api.api_spec", "nvflare").NoConnection, set()
        listed = self.session.get_system_info().client_info
        self.session.set_timeout(_PING_SECONDS)
        # One at a time, since a frozen site makes the whole request time out.
        for site in listed:
            with suppress(silent):
                replies = self.session.get_client_job_status([site.name]) or ()
                found |= {site.name for each in replies if each.get("status") != "no_reply"}
        self.session.set_timeout(_WAIT_SECONDS)
        return found

    def submit(self, job: Job) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "portrait"
            for name, content in job_files(job).items():
                write_atomically(folder / name, json.dumps(content))
            return str(self.session.submit_job(str(folder)))

    def finished(self, job_id: str) -> bool:
        return str(self.session.get_job_meta(job_id)["status"]).startswith("FINISHED")

    def abort(self, job_id: str) -> None:
        with suppress(Exception):
            self.session.abort_job(job_id)


@contextmanager
def connected(kit: Kit) -> Iterator[Console]:
    api = imported("nvflare.fuel.flare_api.flare_api", "nvflare")
    spec, address = imported("nvflare.fuel.flare_api.api_spec", "nvflare"), kit.federation.centre
    # Otherwise NVFlare would obey any `comm_config` file under the working folder.
    settings = imported("nvflare.fuel.utils.config_service", "nvflare").ConfigService
    settings.initialize(section_files={}, config_path=[str(kit.console / "startup")])
    session = None
    try:
        with redirect_stdout(io.StringIO()):
            session = api.new_secure_session(
                provisioning.user(kit.name), str(kit.console), timeout=_WAIT_SECONDS
            )
        yield Console(session)
    except (spec.NoConnection, spec.AuthenticationError, spec.InternalError, spec.SessionClosed):
        raise FederationError(
            f"The {CENTRE} at {address.host}:{address.port} does not answer, or does not accept "
            "this kit's certificate. Check that it runs, from the same `init` as this kit."
        ) from None
    finally:
        with suppress(Exception):
            if session:
                session.close()
