"""The surrogate of a linear model, whose importances have a closed form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kedro_privacy.minimization.space import Numbers

_RIDGES = np.geomspace(1e-3, 1, 10)
"""The penalties tried. The least keeps copies of a column from making the system singular."""


@dataclass(frozen=True)
class LeastSquares:
    """A ridge regression of the label, or of each class's indicator, on all the units.

    The penalty is chosen by generalised cross-validation. Without it, among hundreds of cuts, those
    that fit the noise best would stay longest.
    """

    gram: np.ndarray
    moments: np.ndarray
    spans: list[list[int]]
    variance: float
    """The squared error of a constant answer."""
    error: float
    """The squared error to expect on fresh rows."""

    @classmethod
    def of(cls, numbers: Numbers, target: np.ndarray, weights: np.ndarray) -> "LeastSquares":
        wanted = target[:, None] if target.dtype.kind == "f" else np.eye(target.max() + 1)[target]
        shares = weights / weights.sum()
        X, wanted = numbers.matrix - shares @ numbers.matrix, wanted - shares @ wanted
        weighted = X.T * shares
        gram, moments = weighted @ X, weighted @ wanted
        variance = float(shares @ (wanted**2).sum(axis=1))
        errors = _expected_errors(gram, moments, variance, rows=1 / (shares @ shares))
        ridge = _RIDGES[errors.argmin()] * np.eye(len(gram))
        return cls(gram + ridge, moments, numbers.spans, variance, float(errors.min()))

    def elimination(self, units: Sequence[int]) -> "Elimination":
        columns = [j for unit in units for j in self.spans[unit]]
        inverse = np.linalg.inv(self.gram[np.ix_(columns, columns)])
        owner = np.repeat(np.arange(len(units)), [len(self.spans[unit]) for unit in units])
        return Elimination(inverse, inverse @ self.moments[columns], owner)


@dataclass
class Elimination:
    """Takes units out one at a time, and refits the rest exactly, with no pass over the rows.

    Of two copies each seems useless. Once one is out, the other shows its worth.
    """

    inverse: np.ndarray
    slopes: np.ndarray
    owner: np.ndarray

    def importance(self) -> np.ndarray:
        """How much the squared error rises without each unit; 0 for one that is out."""
        variances = np.diag(self.inverse)
        alone = (self.slopes**2).sum(axis=1) / np.maximum(variances, 1e-12)
        rises = np.bincount(self.owner, alone)
        for unit in np.flatnonzero(np.bincount(self.owner) > 1):
            span = np.flatnonzero(self.owner == unit)
            if variances[span[0]] > 0:
                block, slopes = self.inverse[np.ix_(span, span)], self.slopes[span]
                rises[unit] = np.sum(slopes * np.linalg.solve(block, slopes))
        return rises

    def remove(self, unit: int) -> None:
        for j in np.flatnonzero(self.owner == unit):
            pull = self.inverse[:, j] / self.inverse[j, j]
            self.slopes -= np.outer(pull, self.slopes[j])
            self.inverse -= np.outer(pull, self.inverse[j])
            self.slopes[j], self.inverse[j], self.inverse[:, j] = 0, 0, 0


def _expected_errors(
    gram: np.ndarray, moments: np.ndarray, variance: float, rows: float
) -> np.ndarray:
    """The generalised cross-validation error (Golub, Heath and Wahba, 1979) of each penalty."""
    spreads, directions = np.linalg.eigh(gram)
    signal, ridges = ((directions.T @ moments) ** 2).sum(axis=1), _RIDGES[:, None]
    explained = (signal * (spreads + 2 * ridges) / (spreads + ridges) ** 2).sum(axis=1)
    freedom = (spreads / (spreads + ridges)).sum(axis=1)
    return (variance - explained) / np.maximum(1 - freedom / rows, 1e-6) ** 2
