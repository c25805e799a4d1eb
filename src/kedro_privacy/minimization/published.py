"""The search of Shaowang et al. (arXiv 2503.05675), as an alternative to ours."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from kedro_privacy.core.errors import ConfigError, did_you_mean, listed
from kedro_privacy.minimization.search import Search
from kedro_privacy.minimization.space import Candidate, Numbers
from kedro_privacy.risk.identification import sample_candidates
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import at_most

# Without `max_time`, a longer search is refused: each further feature doubles it, so it is more
# likely a mistake than a wish.
MAX_SEARCH_SECONDS = 3_600
_CHOICES = {
    "search": ("greedy", "exhaustive", "hybrid"),
    "importance": ("shap", "mutual_information", "gini"),
    "ranking": ("ratio", "utility", "identifiability"),
}
# Only the order of the importances is used, so samples will do. SHAP costs the most for each row.
_ROWS = 5_000
_SHAP_ROWS = 500
# The forest that ranks identifiability has a class for each person, and its size grows with them.
_PEOPLE = 50


@dataclass(frozen=True)
class PublishedStrategy:
    """Rank the features, then add them in that order or try every subset of the best.

    Pass it to :class:`FeatureMinimizer` as `strategy`. Its choice is confirmed on unused rows
    like any other.

    Parameters
    ----------
    search : {"hybrid", "greedy", "exhaustive"}, default="hybrid"
        "greedy" adds features by rank. "exhaustive" tries every subset of all features, and
        "hybrid" every subset of the best `k`.
    importance : {"shap", "mutual_information", "gini"}, default="shap"
        How a feature's utility and identifiability are scored.
    ranking : {"ratio", "utility", "identifiability"}, default="ratio"
        The most utility for its identifiability first, the most useful, or the least identifying.
    k : int, default=10
        How many features the hybrid search combines. Each one more doubles its time.
    first_pass : bool, default=True
        Whether cheap surrogates screen the subsets. If not, your estimator is fitted on each.
    """

    search: str = "hybrid"
    importance: str = "shap"
    ranking: str = "ratio"
    k: int = 10
    first_pass: bool = True

    def __post_init__(self) -> None:
        for name, options in _CHOICES.items():
            if (value := getattr(self, name)) not in options:
                raise ConfigError(
                    f"{name}={value!r} is not one of {listed(options)}."
                    f"{did_you_mean(value, options)}"
                )
        if not isinstance(self.k, int) or self.k < 1:
            raise ConfigError(f"k={self.k!r} must be a number of features, 1 or more.")


@dataclass(frozen=True)
class PublishedSearch:
    """Ranks the units and lists the subsets to try, as a `PublishedStrategy` asks."""

    options: PublishedStrategy

    def subsets(self, order: Sequence[int], required: Candidate) -> list[Candidate]:
        pool = order[: self.pool_size(len(order))]
        sizes = range(0 if required else 1, len(pool) + 1) if pool else ()
        return [required | set(subset) for size in sizes for subset in combinations(pool, size)]

    def pool_size(self, free: int) -> int:
        return {"greedy": 0, "hybrid": min(self.options.k, free), "exhaustive": free}[
            self.options.search
        ]

    def refuse_if_endless(
        self, search: Search, seconds_per_fit: float, workers: int, max_time: float | None
    ) -> None:
        size = self.pool_size(search.space.size - len(search.space.required))
        start = time.monotonic()
        search.score([frozenset(range(max(size // 2, 1)))])
        each = time.monotonic() - start + (0 if self.options.first_pass else seconds_per_fit)
        seconds, limit = 2.0 ** min(size, 1000) * each / workers, max_time or MAX_SEARCH_SECONDS
        if size and seconds > limit:
            raise ConfigError(
                f"Trying all 2^{size} subsets would take about {seconds / 3600:.2g} hours, over "
                f"the limit of {limit:g} seconds. Use the hybrid search with a smaller k, raise "
                "max_time, or leave strategy='auto'."
            )

    def rank(self, search: Search, sample: LabeledData, identifying: bool, seed: int) -> list[int]:
        """The units that may go, the best first."""
        part = sample.take(at_most(np.arange(len(sample)), _ROWS, seed))
        numbers = search.space.numbers(part.X, linear=False)
        useful = self._importance(numbers, part.labels(), seed)
        if identifying:
            assert part.people is not None
            rows = np.isin(
                part.people, sample_candidates(part, np.arange(len(part)), _PEOPLE, seed)
            )
            risky = self._importance(
                Numbers(numbers.matrix[rows], numbers.spans), part.people[rows], seed
            )
        else:
            risky = np.array([search.risk(frozenset({unit})) for unit in range(len(useful))])
        merit = {"utility": useful, "identifiability": -risky, "ratio": useful / (risky + 1e-9)}
        order = np.argsort(-merit[self.options.ranking], kind="stable")
        return [int(unit) for unit in order if unit not in search.space.required]

    def _importance(self, numbers: Numbers, target: np.ndarray, seed: int) -> np.ndarray:
        X, classify = numbers.matrix, target.dtype.kind != "f"
        if self.options.importance == "mutual_information":
            measure = mutual_info_classif if classify else mutual_info_regression
            scores = measure(X, target, random_state=seed)
        else:
            kind = RandomForestClassifier if classify else RandomForestRegressor
            forest = kind(50, max_features="sqrt", random_state=seed).fit(X, target)
            scores = forest.feature_importances_
            if self.options.importance == "shap":
                scores = _shap(forest, X[at_most(np.arange(len(X)), _SHAP_ROWS, seed)])
        return np.array([scores[span].sum() for span in numbers.spans])


def _shap(forest: Any, X: np.ndarray) -> np.ndarray:
    """The mean over rows of the largest absolute value over classes."""
    import shap

    # Exact values take a thousand times as long, for nearly the same ranking.
    values = shap.TreeExplainer(forest).shap_values(X, approximate=True, check_additivity=False)
    return np.abs(values).reshape(*X.shape, -1).max(axis=2).mean(axis=0)
