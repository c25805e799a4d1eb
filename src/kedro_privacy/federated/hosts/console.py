"""Talking to the centre as an operator: asking who is there, and submitting jobs."""

import io
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from kedro_privacy import __version__
from kedro_privacy.core.errors import FederationError
from kedro_privacy.core.extras import imported
from kedro_privacy.core.files import write_atomically
from kedro_privacy.federated.hosts import provisioning
from kedro_privacy.federated.hosts.kit import Kit
from kedro_privacy.federated.job import CENTRE, Job

_LOGIN_SECONDS = 10


class Console:
    def __init__(self, session: Any) -> None:
        self.session = session

    def answering(self) -> set[str]:
        """The sites that answer now. The centre goes on listing a dead one for minutes."""
        if not self.session.get_system_info().client_info:
            return set()
        found = self.session.get_client_job_status() or ()
        return {each["client_name"] for each in found if each.get("status") != "no_reply"}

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
def connected(kit: Kit, name: str) -> Iterator[Console]:
    api = imported("nvflare.fuel.flare_api.flare_api", "nvflare")
    spec, address = imported("nvflare.fuel.flare_api.api_spec", "nvflare"), kit.federation.centre
    session = None
    try:
        with redirect_stdout(io.StringIO()):
            session = api.new_secure_session(
                provisioning.user(name), str(kit.console), timeout=_LOGIN_SECONDS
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


def job_files(job: Job) -> dict[str, Any]:
    """What a `CollabRecipe` exports, less the code that it would ship."""
    terms = {"job": job.model_dump_json().encode().hex(), "version": __version__}
    controller = {"id": "controller", "path": provisioning.CONTROLLER}
    executor = {"path": provisioning.EXECUTOR, "args": {"client_obj_id": "site"}}
    return {
        "meta.json": {
            "name": "portrait",
            "deploy_map": {"app": ["server", *job.parties]},
            "min_clients": len(job.parties),
            "mandatory_clients": job.parties,
            "resource_spec": {},
        },
        "app/config/config_fed_server.json": {
            "format_version": 2,
            "workflows": [controller | {"args": {"server_obj_id": "centre"}}],
            "components": [{"id": "centre", "path": provisioning.CENTRE_CLASS, "args": terms}],
        },
        "app/config/config_fed_client.json": {
            "format_version": 2,
            "executors": [{"tasks": ["*"], "executor": executor}],
            "components": [{"id": "site", "path": provisioning.SITE_CLASS, "args": {}}],
        },
    }
