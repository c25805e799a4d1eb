"""One role's end of a job. A message is a topic, then raw numbers or JSON; never a pickle."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Protocol

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from kedro_privacy import __version__
from kedro_privacy.core.errors import FederationError
from kedro_privacy.core.results import Frozen
from kedro_privacy.federated.job import CENTRE, Job
from kedro_privacy.federated.mpc.keys import (
    KEY_BYTES,
    EncryptedChannel,
    Handshake,
    RandomStream,
    derive_key,
    fingerprint,
)
from kedro_privacy.federated.results import Cost

_HEADER = 16
"""The bytes that a message's topic is padded to. No topic may be longer."""
_MAX_JSON_BYTES = 10_000_000
"""Bounds what another role can make this one parse. Anything by row travels as an array."""
_Key = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Progress = Callable[[str, float | None], None]
"""Takes a stage's name and how much of it is done; or a sentence to show, and None."""


class Transport(Protocol):
    """All that a runtime provides. Between any two roles, messages arrive in order."""

    def send(self, to: str, message: bytes) -> None: ...

    def receive(self, sender: str) -> bytes:
        """Wait for the next message. Raise `FederationError` once the job is aborted."""


class _Hello(Frozen):
    version: str = Field(pattern=r"^[\w.+]{1,40}$")
    keys: tuple[_Key, _Key]


class Link:
    """One role's connection to all the others, for one job.

    It agrees the keys, encrypts what goes from party to party, checks each message's topic and
    type, and counts time and bytes by stage.
    """

    def __init__(
        self, transport: Transport, job: Job, me: str, progress: Progress | None = None
    ) -> None:
        self.job, self.me, self._transport, self._progress = job, me, transport, progress
        self.others = tuple(name for name in job.parties if name != me)
        self.stage = "start"
        self._channels: dict[tuple[str, str], EncryptedChannel] = {}
        self._secrets: dict[str, bytes] = {}
        self._streams: dict[tuple[str, ...], RandomStream] = {}
        self._costs: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._clocks = time.thread_time(), time.perf_counter()

    def handshake_as_party(self, identity: X25519PrivateKey, pins: Mapping[str, str]) -> None:
        """A party's first step. The keys depend on the job, so all must hold the same one."""
        handshake = Handshake(identity)
        own = _Hello(
            version=__version__, keys=(handshake.public[0].hex(), handshake.public[1].hex())
        )
        for name in (*self.others, CENTRE):
            self.send(name, "hello", own)
        for name in self.others:
            keys = list(map(bytes.fromhex, self._hello(name).keys))
            if fingerprint(keys[0]) != pins.get(name):
                raise FederationError(f"The sealing key given for {name!r} is not the pinned one.")
            try:
                secret = derive_key(handshake.secret(keys), self.job.digest())
            except ValueError:
                raise FederationError(f"The keys given for {name!r} are not valid.") from None
            self._secrets[name] = secret
            for pair in ((self.me, name), (name, self.me)):
                self._channels[pair] = EncryptedChannel(derive_key(secret, "seal", pair), pair[0])
        self._secrets[CENTRE] = bytes.fromhex(self.receive_json(CENTRE, "masks", _Key))
        # No one party can fix the parties' common key.
        contributions = self.all_gather("common key", os.urandom(KEY_BYTES).hex(), _Key)
        self._secrets[self.me] = bytes.fromhex("".join(contributions.values()))

    def handshake_as_centre(self) -> None:
        """The centre's first step."""
        for name in self.others:
            self._hello(name)
            self._secrets[name] = os.urandom(KEY_BYTES)
            self.send(name, "masks", self._secrets[name].hex())

    def stream(self, shared_with: str, *purpose: str) -> RandomStream:
        """Masks that one other role can draw too; with one's own name, all the parties can."""
        name = (shared_with, *purpose)
        if name not in self._streams:
            self._streams[name] = RandomStream(
                derive_key(self._secrets[shared_with], "stream", purpose)
            )
        return self._streams[name]

    def send(self, to: str, topic: str, value: Any) -> None:
        raw = isinstance(value, np.ndarray)
        body = np.ascontiguousarray(value).ravel().data if raw else to_json(value)
        message = b"".join((topic.encode().ljust(_HEADER), body))
        if channel := self._channels.get((self.me, to)):
            message = channel.encrypt(message)
        self._costs[self.stage]["sent"] += len(message)
        self._transport.send(to, message)

    def receive_array(self, sender: str, topic: str, kind: Any, shape: Sequence[int]) -> np.ndarray:
        """Read-only. The receiver says what it expects, so a message cannot choose its own type."""
        body = self._receive(sender, topic)
        if len(body) != math.prod(shape) * np.dtype(kind).itemsize:
            raise self._unexpected(sender, topic)
        return np.frombuffer(body, kind).reshape(shape)

    def receive_json(self, sender: str, topic: str, kind: Any) -> Any:
        body = self._receive(sender, topic)
        try:
            if len(body) <= _MAX_JSON_BYTES:
                return _adapter(kind).validate_json(bytes(body))
        except ValidationError:
            pass
        raise self._unexpected(sender, topic)

    def all_gather(self, topic: str, value: Any, kind: Any) -> dict[str, Any]:
        """Every party's value, at every party."""
        for name in self.others:
            self.send(name, topic, value)
        return {
            n: value if n == self.me else self.receive_json(n, topic, kind)
            for n in self.job.parties
        }

    def broadcast(self, topic: str, value: Any, kind: Any) -> Any:
        """The leader's value, at every party."""
        if self.me != self.job.leader:
            return self.receive_json(self.job.leader, topic, kind)
        for name in self.others:
            self.send(name, topic, value)
        return value

    def begin_stage(self, stage: str) -> None:
        before, self._clocks = self._clocks, (time.thread_time(), time.perf_counter())
        self.add_cpu_time(self._clocks[0] - before[0])
        self._costs[self.stage]["elapsed"] += self._clocks[1] - before[1]
        self.stage = stage
        self.report_progress(0)

    def report_progress(self, share: float) -> None:
        if self._progress:
            self._progress(self.stage, share)

    def show_message(self, sentence: str) -> None:
        if self._progress:
            self._progress(sentence, None)

    def add_cpu_time(self, seconds: float) -> None:
        self._costs[self.stage]["computing"] += seconds

    def costs(self) -> dict[str, Cost]:
        self.begin_stage(self.stage)
        return {stage: Cost.model_validate(each) for stage, each in self._costs.items()}

    def _receive(self, sender: str, topic: str) -> memoryview:
        start = time.perf_counter()
        message = self._transport.receive(sender)
        self._costs[self.stage]["waiting"] += time.perf_counter() - start
        self._costs[self.stage]["received"] += len(message)
        if channel := self._channels.get((sender, self.me)):
            message = channel.decrypt(message)
        if message[:_HEADER] != topic.encode().ljust(_HEADER):
            raise self._unexpected(sender, topic)
        return memoryview(message)[_HEADER:]

    def _hello(self, name: str) -> _Hello:
        hello = self.receive_json(name, "hello", _Hello)
        if hello.version != __version__:
            raise FederationError(
                f"{name!r} runs kedro-privacy {hello.version}, and {self.me!r} runs {__version__}. "
                "Install the same version everywhere."
            )
        return hello

    def _unexpected(self, sender: str, topic: str) -> FederationError:
        return FederationError(
            f"{self.me!r} awaited {topic!r} from {sender!r}, which broke the protocol."
        )


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
