"""k-means. Across columns the distances are secret, and across rows the clusters' sums."""

import numpy as np
from pydantic import Field

from kedro_privacy.core.results import Frozen
from kedro_privacy.federated.data.view import Teams, View
from kedro_privacy.federated.job import CENTRE, MOST_ROWS, Settings
from kedro_privacy.federated.wire.keys import Stream
from kedro_privacy.federated.wire.team import Team, fixed, routine, total
from kedro_privacy.tables.levels import LEAST_PEOPLE

STARTS = 3
_SETTLED = 1e-3
"""It stops once no more than this share of the rows change cluster."""
_BITS, _SCALE_BITS, _TIE_BITS = 16, 16, 5


class _Distances(Frozen):
    rows: int = Field(ge=0, le=MOST_ROWS)
    clusters: int = Field(ge=2, le=2**_TIE_BITS)


def fit(teams: Teams, view: View, settings: Settings) -> dict[str, np.ndarray]:
    """The best of a few starts. They are points near the mean, since a row would be someone's."""
    X, count, widths = view.encoded, settings.n_segments, view.widths(teams.columns)
    first = sum(widths[: teams.columns.members.index(teams.columns.me)])
    mean = total(teams.rows, X.sum(axis=0)) / total(teams.rows, len(X))
    rng, tries = np.random.default_rng(settings.seed), []
    for start in range(STARTS):
        offsets = rng.normal(0, 0.1, (count, sum(widths)))[:, first : first + X.shape[1]]
        centres, curve = lloyd(teams, X, mean + offsets, settings.max_rounds)
        labels = nearest(teams.columns, X, centres)
        inertia = total(teams.whole, ((X - centres[labels]) ** 2).sum())
        tries.append((round(float(inertia), 3), start, centres, curve, labels))
        teams.whole.advance((start + 1) / STARTS)
    *_, centres, curve, labels = min(tries)
    model = {"centres": centres, "curve": np.array(curve)}
    if view.y is not None:
        cells = np.bincount(labels * view.classes + view.y, minlength=count * view.classes)
        counts = total(teams.rows, cells).reshape(count, -1)
        counts = counts + counts.sum(axis=0) / counts.sum()
        model["rates"] = counts / counts.sum(axis=1, keepdims=True)
    return model


def lloyd(
    teams: Teams, X: np.ndarray, start: np.ndarray, rounds: int, least: int = LEAST_PEOPLE
) -> tuple[np.ndarray, list[float]]:
    """The centres, and for each round the share of the rows that moved.

    Two sums that differ by one row would give that row away. So across rows a cluster's sum opens
    only once `least` rows have joined or left it.
    """
    centres, clusters = start.copy(), np.arange(len(start))[:, None]
    least = 1 if teams.rows.alone else least
    labels, summed, curve = np.full(len(X), -1), np.zeros((len(start), len(X)), bool), []
    for _ in range(rounds):
        before, labels = labels, nearest(teams.columns, X, centres)
        inside = labels == clusters
        own = [*inside.sum(axis=1), *(inside != summed).sum(axis=1), (labels != before).sum()]
        sizes, changes, (moved,) = np.split(total(teams.rows, own), [len(start), 2 * len(start)])
        curve.append(float(moved / sizes.sum()))
        if curve[-1] <= _SETTLED and len(curve) > 1:
            break
        due = (changes >= least) & (sizes >= least)
        centres[due] = total(teams.rows, inside[due] @ X) / sizes[due, None]
        summed[due] = inside[due]
        for empty in np.flatnonzero(sizes < least)[:1]:
            # It takes a share of the largest cluster.
            centres[empty] = centres[sizes.argmax()] + (start[empty] - start.mean(axis=0)) / 10
    return centres, curve


def nearest(team: Team, X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each row's cluster, at every member."""
    distances = (centres**2).sum(axis=1) - 2 * X @ centres.T
    if team.alone:
        return distances.argmin(axis=1)
    return _argmin(team, _Distances(rows=len(X), clusters=len(centres)), distances)


@routine
def _argmin(team: Team, plan: _Distances, own: np.ndarray | None = None) -> np.ndarray:
    """The centre sees rows and clusters shuffled, and each row's sums offset and scaled anew."""
    shape = plan.rows, plan.clusters
    if own is None:
        sums = team.add(np.zeros(shape, np.uint64), "centre")
        found = (sums - sums[:, :1]).view(np.int64).argmin(axis=1).astype(np.uint8)
        for member in team.members:
            team.link.send(member, "nearest", found)
        return found
    rows, clusters = team.common.order(plan.rows), team.common.order(*shape)
    exponents = team.common.draw((plan.rows, 1), np.uint32) / 2.0**32
    scales = (2 ** (4 + (_SCALE_BITS - 4) * exponents)).astype(np.uint64)
    part = fixed(own[rows[:, None], clusters], _BITS, _SCALE_BITS + _TIE_BITS + 1)
    part <<= np.uint64(_TIE_BITS)
    if team.leads:
        # A tie goes to the first cluster, and the jitter keeps a common factor from showing.
        private = Stream()
        part = (part + clusters.astype(np.uint64)) * scales + private.draw(scales.shape, np.uint64)
        part += private.draw(shape, np.uint64) % scales
    else:
        part *= scales
    team.add(part, "centre")
    places = team.link.array(CENTRE, "nearest", np.uint8, (plan.rows,)) % plan.clusters
    labels = np.empty(plan.rows, int)
    labels[rows] = clusters[np.arange(plan.rows), places]
    return labels
