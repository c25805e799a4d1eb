"""Logistic regression across columns, with no rounds.

To second order the logistic loss is a squared error, so one secret product for the joint Gram
matrix and a ridge solve give the weights. The label holder then calibrates the scores.
"""

import numpy as np
from pydantic import Field
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from kedro_privacy.core.errors import FederationError
from kedro_privacy.core.results import Frozen
from kedro_privacy.federated.data.party_data import PartyData, Teams
from kedro_privacy.federated.job import MAX_ROWS, Settings
from kedro_privacy.federated.mpc.shares import beaver_product, share
from kedro_privacy.federated.mpc.team import (
    Size,
    Team,
    from_fixed_point,
    reveal,
    routine,
    to_fixed_point,
)

MAX_FEATURES = 1_000
"""A rule of thumb that bounds the work, which grows with rows times features squared."""
_BITS = 16
"""Fraction bits of a feature. A product has twice as many, which leaves room for sums to 2**29."""
_BLOCK = 1 << 20
"""The numbers that are shared at once, which is 8 MiB.

A rule of thumb: larger blocks need fewer rounds of messages, and more memory.
"""
_MIN_ROWS_PER_FEATURE = 10
"""Each of the others' features gives the leader one equation in a partner's column.

With as many equations as rows, the column could be solved for. Ten is a rule of thumb for a margin:
more is safer, and refuses more small tables.
"""
_RIDGE = 1.0
"""scikit-learn's default for `Ridge`. It keeps the solve defined when columns are collinear."""
_CALIBRATION_C = 100
"""A weak penalty, since the calibration has few weights and should not shrink the scores."""


class _Gram(Frozen):
    rows: int = Field(ge=1, le=MAX_ROWS)
    widths: tuple[Size, ...]


def fit(teams: Teams, data: PartyData, _: Settings) -> dict[str, np.ndarray]:
    team, own, widths = teams.columns, data.encoded, data.widths(teams.columns)
    if sum(widths) > MAX_FEATURES:
        raise FederationError(f"A logistic model takes {MAX_FEATURES:,} one-hot features at most.")
    ahead = data.classes + 1
    if not team.leads and len(data) < _MIN_ROWS_PER_FEATURE * (sum(widths) - own.shape[1] + ahead):
        raise FederationError(
            f"With under {_MIN_ROWS_PER_FEATURE} training rows for each of the others' features, "
            f"the covariances could be solved for the values of {team.me!r}. Use fewer columns."
        )
    if data.y is not None:
        own = np.column_stack([np.eye(data.classes)[data.y], np.ones(len(data)), own])
    gram = _gram(team, _Gram(rows=len(data), widths=(widths[0] + ahead, *widths[1:])), own)
    if team.leads:
        features = gram[data.classes :, data.classes :] + _RIDGE * np.eye(sum(widths) + 1)
        solved = np.linalg.solve(features, gram[data.classes :, : data.classes])[1:]
        weights, *theirs = np.split(solved, np.cumsum(widths)[:-1])
        for member, each in zip(team.members[1:], theirs, strict=True):
            team.link.send(member, "weights", each)
    else:
        weights = team.link.receive_array(
            team.members[0], "weights", float, (own.shape[1], data.classes)
        )
    return {"weights": weights}


def calibrated(team: Team, model: dict[str, np.ndarray], data: PartyData) -> dict[str, np.ndarray]:
    """It reveals the training rows' scores, so a coalition's model goes without."""
    found = from_fixed_point(reveal(team, scores(team, model, data), "leader"))
    if not team.leads:
        return model
    spread = found.std() or 1.0
    curve = LogisticRegression(C=_CALIBRATION_C, max_iter=1000).fit(found / spread, data.y)
    link = np.vstack([curve.coef_.T / spread, curve.intercept_])
    model = model | {"link": np.hstack([0 * link, link]) if data.classes == 2 else link}
    return model | {"curve": np.array([log_loss(data.y, probabilities(model, found))])}


def scores(_: Team, model: dict[str, np.ndarray], data: PartyData) -> np.ndarray:
    own = data.encoded @ model["weights"].reshape(-1, data.classes)
    return to_fixed_point(own if data.blur is None else own + data.blur)


def probabilities(model: dict[str, np.ndarray], found: np.ndarray) -> np.ndarray:
    return softmax(found @ model["link"][:-1] + model["link"][-1], axis=1)


@routine
def _gram(team: Team, plan: _Gram, own: np.ndarray | None = None) -> np.ndarray:
    width, step = sum(plan.widths), max(_BLOCK // sum(plan.widths), 1)
    if own is not None:
        # No entry is larger than the largest on the diagonal, so that alone must fit the ring.
        to_fixed_point((own**2).sum(axis=0), 2 * _BITS)
    part = np.zeros((width, width), np.uint64)
    for start in range(0, plan.rows, step):
        block = np.zeros((width, min(step, plan.rows - start)), np.uint64)
        if own is not None:
            first = sum(plan.widths[: team.members.index(team.me)])
            block[first : first + own.shape[1]] = to_fixed_point(own[start : start + step].T, _BITS)
        shared = share(team, block)
        part += beaver_product(team, shared, shared, lambda x, y: np.einsum("ir,jr->ij", x, y))
        team.report_progress(min((start + step) / plan.rows, 1))
    return from_fixed_point(team.masked_sum(part, "leader"), 2 * _BITS)
