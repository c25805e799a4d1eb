"""The runtime in one process: a thread for each role, with only bytes between them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from threadpoolctl import threadpool_limits

from kedro_privacy.core.errors import FederationError, PrivacyError
from kedro_privacy.federated.centre import serve
from kedro_privacy.federated.job import CENTRE, Job
from kedro_privacy.federated.mpc.keys import fingerprint
from kedro_privacy.federated.mpc.link import Link, Progress
from kedro_privacy.federated.mpc.mailbox import JobAbortedError, Mailbox

T = TypeVar("T")


def run(job: Job, program: Callable[[Link], T], progress: Progress | None = None) -> dict[str, T]:
    """Each party's result. If one role fails they all stop, and its error is raised."""
    identities = {name: X25519PrivateKey.generate() for name in job.parties}
    pins = {n: fingerprint(key.public_key().public_bytes_raw()) for n, key in identities.items()}

    def send(sender: str, to: str, message: bytes) -> None:
        boxes[to].deliver(sender, message)

    boxes = {name: Mailbox(partial(send, name)) for name in (*job.parties, CENTRE)}

    def abort() -> None:
        for box in boxes.values():
            box.close()

    def run_role(name: str) -> Any:
        link = Link(boxes[name], job, name, progress if name == job.leader else None)
        try:
            if name == CENTRE:
                return serve(link)
            link.handshake_as_party(identities[name], pins)
            return program(link)
        except BaseException:
            abort()
            raise

    # The roles already fill the cores.
    with threadpool_limits(1), ThreadPoolExecutor(len(boxes)) as pool:
        roles = {name: pool.submit(run_role, name) for name in boxes}
        try:
            errors = {name: role.exception() for name, role in roles.items()}
        finally:
            abort()
    for name, error in errors.items():
        if isinstance(error, PrivacyError) and not isinstance(error, FederationError):
            raise type(error)(f"At {name!r}: {error}") from None
        if error is not None and not isinstance(error, JobAbortedError):
            raise error
    return {name: roles[name].result() for name in job.parties}
