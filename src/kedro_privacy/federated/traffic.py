"""How many bytes a training job will send, worked out before it starts."""

import math
from collections.abc import Sequence

from kedro_privacy.federated.data.alignment import POINT_BYTES
from kedro_privacy.federated.incentives import coalitions
from kedro_privacy.federated.job import Settings
from kedro_privacy.federated.models.fedavg import HIDDEN
from kedro_privacy.federated.models.kmeans import STARTS
from kedro_privacy.federated.mpc.histograms import BINS

_USUAL_ROUNDS = 40
"""A guess at the rounds that k-means and logistic FedAvg need. Only the estimate uses it."""


def estimated_bytes(settings: Settings, sizes: Sequence[tuple[int, int]], classes: int) -> int:
    """All roles' together, from each party's rows and columns.

    It takes every customer of the smallest party to match, and every column to be kept as one
    feature. For linear models, categories send more.
    """
    rows, columns = zip(*sizes, strict=True)
    parties = list(map(str, range(len(sizes))))
    evaluated = [
        c for c in coalitions(parties) if c and c != tuple(parties) and settings.contributions
    ]
    if not settings.vertical:
        fitting = _horizontal_numbers(settings, columns[0], classes) * (1 + len(evaluated))
        return round(2 * len(sizes) * 8 * (fitting + columns[0] * 5 * 32 * BINS))
    teams = [team for team in (parties, *evaluated) if "0" in team and len(team) > 1]
    training = sum(
        _vertical_bytes(settings, min(rows), [columns[int(k)] for k in team], classes)
        for team in teams
    )
    screening = (len(sizes) - 1) * sum(columns) * BINS * min(rows) * 2
    return round(POINT_BYTES * len(sizes) * sum(rows) + screening + training)


def _horizontal_numbers(settings: Settings, columns: int, classes: int) -> int:
    rounds = min(settings.max_rounds, _USUAL_ROUNDS)
    cells = settings.n_estimators * 2**settings.max_depth * math.isqrt(columns) * classes * BINS
    return {
        "forest": cells,
        "kmeans": STARTS * rounds * settings.n_segments * (columns + settings.n_segments),
        "logistic": rounds * (columns + 1) * classes,
        "mlp": settings.max_rounds * (columns + classes + 1) * HIDDEN,
    }[settings.model]


def _vertical_bytes(settings: Settings, rows: int, columns: Sequence[int], classes: int) -> float:
    members, train = len(columns), rows * (1 - settings.test_size)
    if settings.model == "kmeans":
        rounds = STARTS * min(settings.max_rounds, _USUAL_ROUNDS)
        return rounds * train * members * (8 * settings.n_segments + 1)
    if settings.model == "logistic":
        return 2 * members * 8 * (train * (sum(columns) + classes + 1) + rows * classes)
    word, leaves = 2 if train < 2**16 else 4, settings.n_estimators * 2**settings.max_depth
    growing = train * word * (leaves / 2 * (classes + 1) * 2 * members)
    bins = train * word * (members - 1) * sum(columns) * BINS
    return growing + bins + (rows - train) * 2 * 2 * leaves * 2 * members
