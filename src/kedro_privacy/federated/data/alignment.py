"""Which customers all the parties have, by private set intersection.

Each list of ids goes round the ring, and every party blinds it with its own key. Blinding commutes,
so the centre can match the finished lists, though it can neither read nor test an id.
"""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from kedro_privacy.core.errors import FederationError
from kedro_privacy.core.extras import imported
from kedro_privacy.core.results import Frozen
from kedro_privacy.federated.job import CENTRE, MAX_ROWS
from kedro_privacy.federated.mpc.keys import RandomStream
from kedro_privacy.federated.mpc.team import Team, routine

POINT_BYTES = 33
"""The size of a blinded id: a compressed point of the P-256 curve, which openmined-psi uses."""
_CHUNK = 1_000
"""Ids that a thread blinds in one call.

A rule of thumb: fewer spread better over the cores and show finer progress, but take more calls.
"""


class _ListSizes(Frozen):
    sizes: tuple[Annotated[int, Field(ge=0, le=MAX_ROWS)], ...]


def aligned_rows(team: Team, keys: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """This party's rows that everyone has, in an order that everyone shares."""
    # The order of a table could tell the centre something about which rows overlap.
    order = RandomStream().permutation(len(keys))
    rows = order[_intersect(team, _ListSizes(sizes=tuple(sizes)), keys[order].tolist())]
    return rows[keys[rows].argsort()]


def psi() -> Any:
    return imported("private_set_intersection.python", "federated")


@routine
def _intersect(team: Team, plan: _ListSizes, keys: list[str] | None = None) -> Any:
    link, members = team.link, team.members
    if keys is None:
        lists = [
            _points(link.receive_array(members[k - 1], "blinded", np.uint8, (size, POINT_BYTES)))
            for k, size in enumerate(plan.sizes)
        ]
        everywhere = set(lists[0]).intersection(*lists[1:])
        for member, points in zip(members, lists, strict=True):
            link.send(member, "matched", np.array([each in everywhere for each in points], bool))
        return None
    library, at = psi(), members.index(team.me)
    secret = library.client.CreateWithNewKey(True).GetPrivateKeyBytes()

    def first(ids: list[Any]) -> Any:
        return library.client.CreateFromKey(secret, True).CreateRequest(ids)

    def again(points: list[Any]) -> Any:
        request = library.Request(reveal_intersection=True, encrypted_elements=points)
        try:
            return library.server.CreateFromKey(secret, True).ProcessRequest(request)
        except RuntimeError:
            raise FederationError(f"{members[at - 1]!r} sent ids that are not blinded.") from None

    blinded = _blind(team, first, keys, 0)
    for hop in range(1, len(members)):
        link.send(members[(at + 1) % len(members)], "blinded", blinded)
        shape = plan.sizes[at - hop], POINT_BYTES
        points = _points(link.receive_array(members[at - 1], "blinded", np.uint8, shape))
        blinded = _blind(team, again, points, hop)
    link.send(CENTRE, "blinded", blinded)
    return link.receive_array(CENTRE, "matched", np.uint8, (len(keys),)) > 0


def _blind(team: Team, step: Callable[[list[Any]], Any], items: list[Any], hop: int) -> np.ndarray:
    def chunk(start: int) -> tuple[bytes, float]:
        before = time.thread_time()
        points = step(items[start : start + _CHUNK]).encrypted_elements
        return b"".join(points), time.thread_time() - before

    done = []
    # Both steps release the GIL.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for points, seconds in pool.map(chunk, range(0, len(items), _CHUNK)):
            done.append(points)
            team.link.add_cpu_time(seconds)
            team.report_progress(
                (hop + min(len(done) * _CHUNK / len(items), 1)) / len(team.members)
            )
    return np.frombuffer(b"".join(done), np.uint8)


def _points(array: np.ndarray) -> list[bytes]:
    return array.view(f"V{POINT_BYTES}").ravel().tolist()
