"""Every metric as rates within groups, and the gaps between groups."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from kedro_privacy.audit.contingency import NoisyContingencyTable
from kedro_privacy.audit.release import distinct
from kedro_privacy.audit.results import GroupFigures
from kedro_privacy.core.intervals import ALPHA
from kedro_privacy.core.results import Interval
from kedro_privacy.tables.levels import MIN_PEOPLE

Rate = tuple[np.ndarray, np.ndarray]
"""Weights by label and prediction: the top of a fraction, and its bottom."""
_AVERAGED = ("precision_score", "recall_score", "f1_score")
_OF_ONE_CLASS = (*_AVERAGED, "selection_rate", "false_positive_rate", "false_negative_rate")
_GAPS = {
    "demographic_parity_difference": ("selection_rate",),
    "demographic_parity_ratio": ("selection_rate",),
    "equal_opportunity_difference": ("recall_score",),
    "equalized_odds_difference": ("recall_score", "false_positive_rate"),
    "accuracy_score_difference": ("accuracy_score",),
}
_REGRESSION = ("mean_absolute_error", "mean_prediction")


@dataclass(frozen=True)
class Metrics:
    """Each metric of a contingency table, by name, with its interval at the level `alpha`."""

    contingency: NoisyContingencyTable
    alpha: float = ALPHA

    @property
    def names(self) -> list[str]:
        """Those of everyone, then the gaps: over all columns crossed, and by each column."""
        layout = self.contingency.layout
        gaps = list(_GAPS) if layout.classes else [f"{name}_difference" for name in _REGRESSION]
        columns = [each.name for each in layout.attributes]
        suffixes = [""] if columns else []
        if len(columns) > 1:
            suffixes += [f".{name}" for name in columns]
        return [*self._overall_names, *(gap + suffix for suffix in suffixes for gap in gaps)]

    def __getitem__(self, name: str) -> Interval:
        metric, _, column = name.partition(".")
        if metric in self._overall_names:
            return self._within(metric, np.arange(self.contingency.layout.shape[0]))
        return self._gap(metric, list(self._breakdowns[column or self._crossed].values()))

    def by_group(self) -> tuple[GroupFigures, ...]:
        found, estimated = [], self.contingency.estimated
        for attribute, groups in self._breakdowns.items():
            for group, members in groups.items():
                counts = estimated[members].sum(axis=0)
                metrics = {
                    name: None
                    if any(self._hidden((counts * bottom).sum()) for _, bottom in self._rates(name))
                    else self._within(name, members)
                    for name in self._overall_names
                }
                rows = None if self._hidden(counts.sum()) else max(round(counts.sum()), 0)
                found.append(
                    GroupFigures(attribute=attribute, group=group, rows=rows, metrics=metrics)
                )
        return tuple(found)

    def _hidden(self, rows: float) -> bool:
        return (
            self.contingency.epsilon is None
            and 0 < rows / self.contingency.clustering < MIN_PEOPLE - 1e-9
        )

    @cached_property
    def _overall_names(self) -> tuple[str, ...]:
        layout = self.contingency.layout
        if not layout.classes:
            return _REGRESSION
        rest = _AVERAGED if layout.positive is None else _OF_ONE_CLASS
        return ("accuracy_score", "balanced_accuracy_score", *rest)

    @property
    def _crossed(self) -> str:
        return " & ".join(each.name for each in self.contingency.layout.attributes)

    @cached_property
    def _breakdowns(self) -> dict[str, dict[str, np.ndarray]]:
        """For each attribute and for all of them crossed, each group's rows of the counts."""
        attributes = self.contingency.layout.attributes
        places = np.arange(self.contingency.layout.shape[0]).reshape(self.contingency.layout.sizes)
        found = {
            each.name: {name: places.take(k, axis).ravel() for k, name in enumerate(each.groups)}
            for axis, each in enumerate(attributes)
        }
        if len(attributes) > 1:
            # Only exact counts can show that nobody is in a crossing. A declared group that
            # nobody is in stays, as undefined: the rows have told nothing about it.
            there = (self.contingency.counts.sum(axis=(1, 2)) > 0) | (
                self.contingency.epsilon is not None
            )
            for members in (each for groups in found.values() for each in groups.values()):
                there[members[0]] |= not self.contingency.counts[members].any()
            names = distinct(map(" & ".join, product(*(each.groups for each in attributes))))
            found[self._crossed] = {n: np.array([k]) for k, n in enumerate(names) if there[k]}
        return found

    def _rates(self, name: str) -> list[Rate]:
        """One rate, or without a positive class one for each class."""
        layout = self.contingency.layout
        label, predicted = np.indices((layout.levels, layout.levels))
        everyone = np.ones(label.shape)
        if name in _REGRESSION:
            return [((label, predicted)[_REGRESSION.index(name)] / (layout.levels - 1), everyone)]
        if name == "accuracy_score":
            return [(1.0 * (label == predicted), everyone)]
        each = layout.positive is None or name == "balanced_accuracy_score"
        rates = []
        for kind in range(layout.levels) if each else [layout.positive]:
            true, chosen = 1.0 * (label == kind), 1.0 * (predicted == kind)
            rates.append(
                {
                    "selection_rate": (chosen, everyone),
                    "precision_score": (true * chosen, chosen),
                    "f1_score": (true * chosen, (true + chosen) / 2),
                    "false_positive_rate": ((1 - true) * chosen, 1 - true),
                    "false_negative_rate": (true * (1 - chosen), true),
                }.get(name, (true * chosen, true))
            )
        return rates

    def _within(self, name: str, members: np.ndarray) -> Interval:
        rates = self._rates(name)
        # The classes' errors may all point one way: F1 scores share rows, and under noise every
        # rate near 0 or 1 is clipped inwards.
        together = name == "f1_score" or self.contingency.epsilon is not None
        alpha = self.alpha / len(rates) if together else self.alpha
        estimate, low, high = self._ends(rates, [members], alpha)[:, :, 0]
        mean = estimate.mean()
        if math.isnan(mean) or together:
            ends = mean, low.mean(), high.mean()
        else:
            below, above = (np.linalg.norm(end - estimate) / len(estimate) for end in (low, high))
            ends = mean, mean - below, mean + above
        return self._in_units(name, ends)

    def _gap(self, name: str, groups: list[np.ndarray]) -> Interval:
        """The worst gap that rates inside their simultaneous intervals allow, and the mildest."""
        if len(groups) < 2:
            return self._in_units(name, (math.nan, 0.0, 1.0))
        kinds = _GAPS.get(name, (name.removesuffix("_difference"),))
        rates = [rate for kind in kinds for rate in self._rates(kind)]
        estimate, low, high = self._ends(rates, groups, self.alpha / len(rates) / len(groups))
        if self.contingency.epsilon is not None:
            # Noise can hide a small group's rate. It still widens the interval.
            estimate = np.where(np.isnan(estimate), _middle(estimate), estimate)
        others = ~np.eye(len(groups), dtype=bool)
        with np.errstate(divide="ignore", invalid="ignore"):
            if name.endswith("_ratio"):
                worst = np.nan_to_num(low[:, :, None] / high[:, None, :])[:, others].min()
                best = np.nan_to_num(high.min(axis=1) / low.max(axis=1), nan=1).min()
                ratio = (estimate.min(axis=1) / estimate.max(axis=1)).min()
                return self._in_units(name, (ratio, min(worst, 1), min(best, 1)))
        most = max(
            (top[:, None] - bottom)[others].max() for top, bottom in zip(high, low, strict=True)
        )
        least = max((low.max(axis=1) - high.min(axis=1)).max(), 0)
        return self._in_units(name, (np.ptp(estimate, axis=1).max(), least, most))

    def _ends(self, rates: list[Rate], groups: list[np.ndarray], alpha: float) -> np.ndarray:
        """Estimates, lows and highs, each by rate and group."""
        found = [[self.contingency.rate(group, *rate, alpha) for group in groups] for rate in rates]
        ends = [[(each.estimate, each.low, each.high) for each in row] for row in found]
        return np.moveaxis(np.array(ends), 2, 0)

    def _in_units(self, name: str, ends: tuple[float, ...]) -> Interval:
        layout = self.contingency.layout
        start, end = layout.bounds or (0.0, 1.0)
        width = layout.most_error if "error" in name and layout.most_error else end - start
        offset = start if name == "mean_prediction" else 0.0
        estimate, low, high = (float(x) * width + offset for x in ends)
        return Interval(estimate=estimate, low=low, high=high)


def _middle(estimates: np.ndarray) -> np.ndarray:
    known = ~np.isnan(estimates)
    with np.errstate(invalid="ignore"):
        return np.nansum(estimates, axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)
