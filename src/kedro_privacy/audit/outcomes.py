"""Each audited row as one cell: its group, its label and its prediction."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.audit.audited_model import AuditedModel
from kedro_privacy.audit.groups import Groups
from kedro_privacy.audit.release import MAX_CELLS, MAX_CLASSES, Layout
from kedro_privacy.core.errors import ConfigError, DataError
from kedro_privacy.ldp.secure_random import SecureRandom
from kedro_privacy.tables.domains import Numeric


@dataclass(frozen=True)
class Outcomes:
    """Each row's group, label and prediction, as a place in the layout of the counts."""

    layout: Layout
    groups: Groups
    first: np.ndarray
    """The label's code; for a regressor the error's place on the grid, which may be fractional."""
    second: np.ndarray
    """The same for the prediction."""

    @classmethod
    def of(
        cls,
        model: AuditedModel,
        predicted: np.ndarray,
        y: np.ndarray,
        groups: Groups,
        bounds: Any,
        epsilon: float | None,
        local: bool,
    ) -> "Outcomes":
        if pd.isna(y).any():
            raise DataError("y is missing in some rows. Drop those rows, or give them a label.")
        terms: dict[str, Any]
        if model.classes:
            first, second, levels = model.codes(y), predicted, len(model.classes)
            if first.min() < 0:
                raise DataError(
                    "y holds labels that are not among the model's classes. Encode it as for "
                    "training."
                )
            terms = {"classes": tuple(map(str, model.classes)), "positive": model.positive}
        else:
            predicted = predicted.astype(float)
            truth = pd.to_numeric(pd.Series(y), errors="coerce").to_numpy(float)
            if not np.isfinite(truth).all():
                raise DataError("y must hold finite numbers, since the model has no `classes_`.")
            low, high = _bounds(np.concatenate([truth, predicted]), bounds, epsilon is not None)
            # A finer grid rounds less, and has more cells for the noise to spread over.
            room = math.isqrt(MAX_CELLS // math.prod(len(a.groups) for a in groups.attributes))
            levels = (
                min(room, MAX_CLASSES) if epsilon is None else 2 + (epsilon > 5) if local else 5
            )
            errors = np.abs(truth - predicted)
            most = (
                high - low if epsilon is not None else _bounds(np.append(errors, 0), None, False)[1]
            )
            first, second = (
                np.clip(each, 0, 1) * (levels - 1)
                for each in (errors / most, (predicted - low) / (high - low))
            )
            terms = {"bounds": (low, high), "most_error": most}
        if math.prod(len(each.groups) for each in groups.attributes) * levels**2 > MAX_CELLS:
            raise ConfigError(
                f"Groups by classes by classes make over {MAX_CELLS:,} cells. Use fewer groups."
            )
        layout = Layout(attributes=groups.attributes, levels=levels, **terms)
        return cls(layout, groups, first, second)

    def exact_counts(self) -> np.ndarray:
        """A place between two levels counts towards both, so that means are exact."""
        counts = np.zeros(self.layout.cells)
        for first, weight in _neighbours(self.first):
            for second, other in _neighbours(self.second):
                cells = self._cells(self.groups.crossed, first, second)
                counts += np.bincount(cells, weight * other, len(counts))
        return counts

    def cells(self, rows: np.ndarray, generator: SecureRandom) -> np.ndarray:
        """One cell a row. A place between two levels goes to either, without bias."""
        first, second = (
            ((each[rows] * 2.0**32).astype(np.int64) + generator.words(len(rows), 32)) >> 32
            for each in (self.first, self.second)
        )
        return self._cells(self.groups.crossed[rows], first, second)

    def clustering(self, people: np.ndarray | None) -> float:
        """The most rows that move as one in any figure, if all of a person's rows are alike."""
        if people is None:
            return 1.0
        everyone = np.zeros(len(people), int)
        within = (everyone, self.first, self.second) if self.layout.classes else (everyone,)
        worst = 1.0
        for groups in (everyone, self.groups.crossed, *self.groups.columns):
            for part in within:
                sizes = pd.DataFrame({"g": groups, "p": part, "who": people}).value_counts()
                squares, rows = (each.groupby(["g", "p"]).sum() for each in (sizes**2, sizes))
                worst = max(worst, float((squares / rows).max()))
        return worst

    def _cells(self, groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.ravel_multi_index((groups, first, second), self.layout.shape)


def _neighbours(places: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    share = places - np.floor(places)
    return (np.floor(places).astype(int), 1 - share), (np.ceil(places).astype(int), share)


def _bounds(values: np.ndarray, declared: Any, private: bool) -> tuple[float, float]:
    if not private:
        step = 10.0 ** math.floor(math.log10(np.ptp(values) or 1))
        return math.floor(values.min() / step) * step, (math.floor(values.max() / step) + 1) * step
    if not isinstance(declared, Numeric):
        raise ConfigError(
            "Under privacy a regressor needs public bounds for its label, such as "
            "label_schema=Numeric(0, 100). For a classifier with no `classes_`, give a Categorical."
        )
    low, high = declared.span
    if values.min() < low or values.max() > high:
        # Clipping them could hide any gap.
        raise DataError(
            "Some labels or predictions lie outside the declared bounds. Widen the bounds, or make "
            "the model clip its predictions. Nothing was spent."
        )
    return low, high
