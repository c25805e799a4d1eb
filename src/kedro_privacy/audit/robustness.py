"""How a model bears noise on its input. This is not an audit: noise shrinks the gaps it shows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.audit.audited_model import AuditedModel
from kedro_privacy.audit.contingency import NoisyContingencyTable
from kedro_privacy.audit.metrics import Metrics
from kedro_privacy.audit.release_builder import ReleaseBuilder
from kedro_privacy.core.errors import ConfigError, PrivacyWarning, did_you_mean
from kedro_privacy.ldp.perturber import LDPPerturber
from kedro_privacy.tables.alignment import aligned, aligned_table, check_same_order, index_of
from kedro_privacy.tables.labeled_data import as_frame

# Steps of about three times. All features share a row's epsilon, so wide tables need large ones.
EPSILONS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
LABEL = "Robustness curve: internal, and not evidence of fairness"


@dataclass(frozen=True)
class RobustnessCurve:
    """A model's metrics at each level of noise on its features. Print it, or plot it.

    Attributes
    ----------
    metrics : DataFrame
        By epsilon and metric: `estimate`, `low` and `high`. No noise is an infinite epsilon.
    """

    metrics: pd.DataFrame

    def smallest_epsilon(self, loss: float = 0.01, metric: str | None = None) -> float | None:
        """Find how much noise the model bears.

        Parameters
        ----------
        loss : float, default=0.01
            The share of the score without noise that may be lost.
        metric : str, default=None
            By default balanced accuracy, or a regressor's mean absolute error.

        Returns
        -------
        float or None
            The least epsilon tried from which on the estimated loss is within `loss`. None if even
            the largest loses more.
        """
        scores = self._series(metric or self._score)["estimate"]
        lost = (scores[np.inf] - scores) / abs(scores[np.inf])
        lost *= -1 if "error" in (metric or self._score) or "false" in (metric or "") else 1
        holding = (lost <= loss)[::-1].cummin()[::-1].drop(np.inf)
        return float(holding.idxmax()) if holding.any() else None

    def plot(self, metrics: Sequence[str] | None = None, ax: Any = None) -> Any:
        """Draw metrics against epsilon, with dotted lines for no noise.

        Parameters
        ----------
        metrics : sequence of str, default=None
            By default the score, and one gap between groups.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
            The axes drawn on.
        """
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        gaps = [name for name in self.metrics.index.unique("metric") if "_difference" in name]
        for name in metrics or [self._score, *gaps[:1]]:
            series = self._series(name)
            noised = series.drop(np.inf)
            (line,) = ax.semilogx(noised.index, noised["estimate"], marker="o", label=name)
            ax.fill_between(noised.index, noised["low"], noised["high"], alpha=0.2)
            ax.axhline(series["estimate"][np.inf], color=line.get_color(), linestyle=":")
        ax.set(xlabel="Epsilon for a row of features", title=LABEL)
        ax.legend()
        return ax

    def __str__(self) -> str:
        return f"{LABEL}\n{self.metrics['estimate'].unstack('epsilon').round(3).to_string()}"

    @property
    def _score(self) -> str:
        names = self.metrics.index.unique("metric")
        return "balanced_accuracy_score" if "accuracy_score" in names else "mean_absolute_error"

    def _series(self, metric: str) -> pd.DataFrame:
        names = self.metrics.index.unique("metric")
        if metric not in names:
            raise ConfigError(f"The curve has no {metric!r}.{did_you_mean(metric, names)}")
        return self.metrics.xs(metric, level="metric")


def robustness_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    schema: Any,
    sensitive_features: Any = None,
    sensitive_schema: Any = None,
    epsilons: Sequence[float] = EPSILONS,
    pos_label: Any = None,
    decision_threshold: float | None = None,
) -> RobustnessCurve:
    """Score and fairness of a fitted model that is fed noised features, against epsilon.

    For use in-house: labels and groups stay exact, so it has no privacy and spends none. Noise
    makes any model look fairer, so it is never evidence for the gate.

    Parameters
    ----------
    model : fitted estimator or Pipeline
        The model to test.
    X, y
        People whom the model was not trained on.
    schema : mapping
        The features' domains, as for `LDPPerturber`.
    sensitive_features, sensitive_schema, pos_label, decision_threshold
        As for `release_for_audit`.
    epsilons : sequence of float, default=(0.1, 0.3, 1, ..., 1000)
        The totals for a row of features to try.

    Returns
    -------
    RobustnessCurve
        With `metrics`, `smallest_epsilon(loss)` and `plot()`.
    """
    audited, table = AuditedModel.of(model, X, pos_label, decision_threshold), as_frame(X)
    labels, groups = aligned(y, "y", len(table), index_of(X)), None
    if sensitive_features is not None:
        groups = aligned_table(sensitive_features, "sensitive_features", len(table), index_of(X))
        groups = groups.set_axis(table.index)
    check_same_order(len(table), y=y, sensitive_features=sensitive_features)
    rows: dict[tuple[float, str], Any] = {}
    for epsilon in (*sorted(epsilons), np.inf):
        view = table if epsilon == np.inf else _noised(table, schema, epsilon, quiet=bool(rows))
        exact = ReleaseBuilder(audited, view, labels, groups, sensitive_schema)
        metrics = Metrics(NoisyContingencyTable.of(exact.build(None)))
        rows |= {(epsilon, name): metrics[name].model_dump() for name in metrics.names}
    return RobustnessCurve(pd.DataFrame(rows).T.rename_axis(["epsilon", "metric"]))


def _noised(table: pd.DataFrame, schema: Any, epsilon: float, quiet: bool) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "" if quiet else "An epsilon above|The bounds of", PrivacyWarning
        )
        noised = LDPPerturber(schema, epsilon, clip=True, insecure_seed=0).fit_transform(table)
    return as_trained(noised, table)


def as_trained(noised: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    """Noised columns in the types of `like`. For use in-house only: they depend on its rows."""
    columns = {}
    for label, column in noised.items():
        kind = like[label].dtype
        whole = kind.kind in "iu" and column.dtype.kind == "f"
        fits = kind.kind not in "iub" or not column.isna().any()
        column = column.round() if whole else column
        columns[label] = column.astype(kind) if fits else column.astype(float)
    return pd.DataFrame(columns)
