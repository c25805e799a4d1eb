"""Logistic regression and a small MLP across rows, by federated averaging.

Each party's steps are corrected for its drift from the others (SCAFFOLD, Karimireddy et al. 2020),
which skewed labels need. The correction follows from the averages, so it sends nothing more.
"""

from itertools import pairwise

import numpy as np
from scipy.special import log_softmax, softmax

from kedro_privacy.federated.data.party_data import PartyData, Teams
from kedro_privacy.federated.job import Settings
from kedro_privacy.federated.mpc.team import Team, secure_sum, to_fixed_point

HIDDEN = 32
_MAX_LOCAL_STEPS, _BATCH_ROWS = 30, 256
_DECAY = 1e-4
_PATIENCE, _TOLERANCE = 5, 1e-3


def fit(teams: Teams, data: PartyData, settings: Settings) -> dict[str, np.ndarray]:
    assert data.y is not None
    X, rng = data.encoded, np.random.default_rng(settings.seed)
    if settings.model == "mlp":
        sizes = np.array([X.shape[1], HIDDEN, data.classes])
    else:
        sizes = np.array([X.shape[1], data.classes])
    start = np.zeros(sum((a + 1) * b for a, b in pairwise(sizes)))
    for layer in _layers(start, sizes) if len(sizes) > 2 else ():
        layer[:-1] = rng.normal(0, len(layer) ** -0.5, layer[:-1].shape)
    # About one pass over all the rows a round: more would learn a small table by heart.
    steps = int(np.clip(secure_sum(teams.rows, len(X)) / _BATCH_ROWS, 3, _MAX_LOCAL_STEPS))
    weights, curve = federated_average(
        teams.rows,
        X,
        data.y,
        sizes,
        start,
        min(0.3, 8 / X.shape[1]),
        settings.max_rounds,
        steps,
        rng,
    )
    return {"sizes": sizes, "weights": weights, "curve": np.array(curve)}


def federated_average(
    team: Team,
    X: np.ndarray,
    y: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,
    rate: float,
    rounds: int,
    steps: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[float]]:
    """The weights, and the training loss at the start of each round."""
    portion = len(X) / float(secure_sum(team, len(X)))
    drift, curve = np.zeros_like(weights), []
    for done in range(rounds):
        own, loss = weights.copy(), 0.0
        if len(X):
            loss = -log_softmax(_outputs(own, sizes, X)[-1], axis=1)[np.arange(len(y)), y].mean()
            for _ in range(steps):
                rows = (
                    rng.integers(len(X), size=_BATCH_ROWS) if len(X) > _BATCH_ROWS else slice(None)
                )
                own -= rate * (gradient(own, sizes, X[rows], y[rows]) - drift)
        summed = secure_sum(team, portion * np.append(own - weights, loss))
        drift += (weights + summed[:-1] - own) / (rate * steps)
        weights = weights + summed[:-1]
        curve.append(float(summed[-1]))
        team.report_progress((done + 1) / rounds)
        if done and curve[-1] > curve[-2]:
            rate *= 0.7
        if done >= _PATIENCE and abs(curve[-1 - _PATIENCE] - curve[-1]) < _TOLERANCE * curve[-1]:
            break
    return weights, curve


def gradient(weights: np.ndarray, sizes: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    *inputs, last = _outputs(weights, sizes, X)
    error, found = (softmax(last, axis=1) - np.eye(sizes[-1])[y]) / len(y), _DECAY * weights
    pairs = zip(_layers(weights, sizes), _layers(found, sizes), inputs, strict=True)
    for layer, slope, seen in reversed(list(pairs)):
        slope[:-1] += seen.T @ error
        slope[-1] += error.sum(axis=0)
        if seen is not X:
            error = error @ layer[:-1].T * (seen > 0)
    return found


def scores(_: Team, model: dict[str, np.ndarray], data: PartyData) -> np.ndarray:
    return to_fixed_point(_outputs(model["weights"], model["sizes"], data.encoded)[-1])


def probabilities(_: dict[str, np.ndarray], found: np.ndarray) -> np.ndarray:
    return softmax(found, axis=1)


def _layers(weights: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """Views of the weights. The last row of each is its intercepts."""
    shapes = [(a + 1, b) for a, b in pairwise(sizes)]
    pieces = np.split(weights, np.cumsum([a * b for a, b in shapes])[:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


def _outputs(weights: np.ndarray, sizes: np.ndarray, X: np.ndarray) -> list[np.ndarray]:
    found, layers = [X], _layers(weights, sizes)
    for layer in layers:
        sums = found[-1] @ layer[:-1] + layer[-1]
        found.append(sums if layer is layers[-1] else sums.clip(0))
    return found
