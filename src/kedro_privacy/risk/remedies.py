"""The estimator's own ways to memorise less, tried on clones where a limit on the model fails."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kedro_privacy.core.errors import DataError
from kedro_privacy.core.results import Interval
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.cloning import unfitted
from kedro_privacy.models.inspection import parts
from kedro_privacy.risk.attacks import attack_stored
from kedro_privacy.risk.results import Remedy, Risk
from kedro_privacy.risk.targets import StoredTarget
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import Split, dealt

# Each ladder goes from a mild change to a harsh one, in steps large enough to show in the risk.
_LEAF_SIZES = (5, 20, 80, 320)
_DEPTHS = (8, 5, 3, 2)
_FACTORS = (10, 100, 1000)
# The choice is made on one of this many parts of the training rows.
_PARTS = 3

Score = Callable[[ModelAdapter, LabeledData], Interval]


@dataclass(frozen=True)
class _Setting:
    part: int
    """The position of the estimator that has the parameter, among all those in the model."""
    name: str
    value: float

    def fitted(self, target: StoredTarget) -> StoredTarget:
        estimator = unfitted(target.model.estimator)
        parts(estimator)[self.part].set_params(**{self.name: self.value})
        model = replace(target.model, estimator=estimator).refit(target.train, target.seed)
        return replace(target, model=model)


def best_remedy(
    target: StoredTarget, limits: Mapping[str, float], now: Mapping[str, Risk], score: Score
) -> Remedy | None:
    """The best-scoring change of one parameter that meets `limits`, or else the nearest to that.

    It is chosen within the training rows, so that the test rows can measure it.
    """
    if target.model.fit_function is not None:
        return None
    rows = target.split.train
    strata = target.train.labels() if target.train.classify else np.zeros(len(rows), int)
    part = dealt(target.units[rows], strata, _PARTS, target.seed)
    inner, scores = target.within(Split(rows[part > 0], rows[part == 0])), {}
    for setting in _settings(unfitted(target.model.estimator)):
        with suppress(DataError):
            scores[setting] = score(setting.fitted(inner).model, inner.test).estimate
    # A limit is met by the cautious end, which will lie about as far out as it does now.
    aims = {
        n: limit - (now[n].reached.high - now[n].reached.estimate) for n, limit in limits.items()
    }
    over: dict[_Setting, float] = {}
    for setting in sorted(scores, key=lambda each: -scores[each]):
        risks = attack_stored(setting.fitted(inner), only=limits)
        if known := [risks[n].reached.estimate - aim for n, aim in aims.items() if n in risks]:
            over[setting] = max(known)
            if over[setting] <= 0:
                break
    if not over:
        return None
    best = min(over, key=lambda each: over[each])
    changed = best.fitted(target)
    return Remedy(
        setting=f"{best.name}={best.value:g}",
        tried=len(scores),
        score=score(changed.model, target.test),
        risks=attack_stored(changed, only=limits),
    )


def _settings(estimator: Any) -> Iterator[_Setting]:
    for at, part in enumerate(parts(estimator)):
        if hasattr(part, "predict"):
            for name, values in _ladders(part.get_params(deep=False)).items():
                yield from (_Setting(at, name, value) for value in values)


def _ladders(own: dict[str, Any]) -> dict[str, list[float]]:
    """For each parameter that restrains this estimator, the values that restrain it more."""

    def now(name: str, default: float) -> float:
        # Boosters write None or -1 for their default.
        return own[name] if isinstance(own[name], int | float) and own[name] > 0 else default

    found: dict[str, list[float]] = {}
    for name in own:
        if name in ("min_samples_leaf", "min_child_samples", "min_data_in_leaf", "n_neighbors") or (
            name == "min_child_weight" and "min_child_samples" not in own
        ):
            found[name] = [size for size in _LEAF_SIZES if size > now(name, 1)]
        elif name in ("max_depth", "depth"):
            found[name] = [depth for depth in _DEPTHS if depth < now(name, np.inf)]
        elif name == "C":
            found[name] = [min(now(name, 1), 100) / factor for factor in _FACTORS]
        # In boosted trees, `alpha` is a quantile.
        elif name == "alpha" and "max_depth" not in own:
            found[name] = [now(name, 0.01) * factor for factor in _FACTORS]
    return found
