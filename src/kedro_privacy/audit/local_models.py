"""LIME's local models.

With quartile bins lime's neighbourhood does not depend on the case, so it is drawn and scored
once, and every case is fitted on it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from lime.lime_base import LimeBase

from kedro_privacy.audit.audited_model import AuditedModel
from kedro_privacy.audit.background import Background

# lime's own default, so that the explanations are comparable with that library's.
SAMPLES = 5_000


class Local(NamedTuple):
    """By case, and for the weights by feature."""

    weights: np.ndarray
    intercepts: np.ndarray
    fits: np.ndarray


@dataclass(frozen=True)
class Neighbourhood:
    """Rows sampled from the background and scored by the model, to fit local models on."""

    bins: np.ndarray
    scores: np.ndarray
    """The first row of each is a place for the case itself."""

    @classmethod
    def draw(
        cls, model: AuditedModel, background: Background, seed: int, samples: int = SAMPLES
    ) -> "Neighbourhood":
        rows = background.sample(samples, seed)
        return cls(np.asfortranarray(background.bins(rows), np.int16), model.scores(rows))

    def explain(self, bins: np.ndarray, scores: np.ndarray, targets: np.ndarray) -> Local:
        """Cases come as their bins, their scores, and the column of those to explain."""
        width = 0.75 * np.sqrt(self.bins.shape[1])
        lime = LimeBase(lambda distance: np.exp(-(distance**2) / width**2 / 2))
        responses, found = self.scores.copy(), []
        for case, own, target in zip(bins.astype(np.int16), scores, targets, strict=True):
            alike = self.bins == case
            alike[0], responses[0] = True, own
            distances = np.sqrt(len(case) - alike.sum(axis=1, dtype=np.int16), dtype=float)
            ridge = _Ridge()
            intercept, _, fit, _ = lime.explain_instance_with_data(
                alike, responses, distances, target, len(case), "none", ridge
            )
            found.append((ridge.coef_, intercept, fit))
        return Local(*map(np.array, zip(*found, strict=True)))


class _Ridge:
    """lime's `Ridge(alpha=1)`, less the checks on its input that take most of its time."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> None:
        root, total = np.sqrt(sample_weight), sample_weight.sum()
        scaled, mean = X * root[:, None], sample_weight @ y / total
        centre, residual = root @ scaled / total, root * (y - mean)
        gram, moment = scaled.T @ scaled - total * np.outer(centre, centre), residual @ scaled
        self.coef_ = np.linalg.solve(gram + np.eye(len(gram)), moment)
        self.intercept_ = mean - centre @ self.coef_
        explained, spread = self.coef_ @ (2 * moment - gram @ self.coef_), residual @ residual
        self._fit = explained / spread if spread > 1e-20 else 0.0

    def score(self, *_: np.ndarray, **__: np.ndarray) -> float:
        """lime asks only about the rows that were just fitted."""
        return float(self._fit)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ + self.intercept_
