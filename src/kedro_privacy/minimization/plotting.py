"""A fitted minimiser, for the eye: a plot, and a table for notebooks."""

from html import escape
from typing import Any

import numpy as np

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.minimization.results import Minimization


def plot_curve(result: Minimization, ax: Any) -> Any:
    if not (result.curve and result.before):
        raise ConfigError(
            "There is no curve to plot: too few rows, or max_time left no time for it."
        )
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ends = np.array(
        [[(each.estimate, each.low, each.high) for each in (p.score, p.risk)] for p in result.curve]
    )
    scores, risks = ends[:, 0].T, ends[:, 1].T
    errors = {"xerr": np.abs(scores[1:] - scores[0]), "yerr": np.abs(risks[1:] - risks[0])}
    ax.errorbar(
        scores[0], risks[0], **errors, marker="o", elinewidth=0.6, label="At each threshold"
    )
    labels: dict[tuple[float, float], list[str]] = {}
    for point in result.curve:
        labels.setdefault((point.score.estimate, point.risk.estimate), []).append(
            f"{point.threshold:g}"
        )
    for place, texts in labels.items():
        ax.annotate(", ".join(texts), place, xytext=(4, 4), textcoords="offset points", fontsize=8)
    full = result.before.risks[result.objective]
    ax.plot(result.before.score.estimate, full.reached.estimate, "ks", label="All features")
    ax.axhline(full.baseline, color="black", linestyle=":", label="Chance")
    ax.set_xlabel(result.scoring, parse_math=False)
    ax.set_ylabel(result.objective.replace("_", " "), parse_math=False)
    ax.legend()
    return ax


def notebook_html(result: Minimization) -> str:
    header = ("Threshold", "Features", "Loss", result.objective, "Relative effectiveness")
    rows = [
        (
            f"{point.threshold:g}",
            str(point.features),
            f"{point.loss:.1%}",
            str(point.risk),
            "" if point.effectiveness is None else f"{point.effectiveness:.2f}",
        )
        for point in result.curve
    ]
    cells = [("th", header), *(("td", row) for row in rows)] if rows else []
    table = "".join(
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in cells
    )
    kept = escape(", ".join(result.kept))
    return f"<pre>{escape(str(result))}</pre><p>Kept: {kept}</p><table>{table}</table>"
