"""What a minimisation found."""

from typing import Literal

from kedro_privacy.core.results import Frozen, Interval
from kedro_privacy.risk.results import Risk, RiskName


def floor_of(baseline: float, threshold: float) -> float:
    """The least score that is within the threshold. Scores may be negative."""
    return baseline - threshold * abs(baseline)


class View(Frozen):
    """One view of the table, measured on rows that took no part in the choice."""

    score: Interval
    risks: dict[RiskName, Risk]


class Minimization(Frozen):
    kept: tuple[str, ...]
    dropped: tuple[str, ...]
    threshold: float
    scoring: str
    objective: RiskName
    split: str
    before: View | None = None
    after: View | None = None
    loss: Interval | None = None
    """The share of the full score that the kept columns lose. None if nothing was measured."""
    trivial_score: Interval | None = None
    report_rows: int = 0
    cut_short: bool = False
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"Kept {len(self.kept)} of {len(self.kept) + len(self.dropped)} features."]
        if self.before and self.after and self.loss:
            before, after = self.before.risks[self.objective], self.after.risks[self.objective]
            lines += [
                f"{self.scoring}: {self.before.score} -> {self.after.score}",
                f"loss: {self.loss:.1%}, against a threshold of {self.threshold:.1%}",
                f"{self.objective.replace('_', ' ')}: {before.reached} -> {after.reached}, "
                f"against a chance baseline of {after.baseline:.3f}",
                f"Measured on {self.report_rows:,} rows that the search never used ({self.split}).",
            ]
        return "\n".join([*lines, *self.notes])


Finding = Literal["needed", "removable", "undetermined"]


class Feature(Frozen):
    name: str
    kept: bool
    finding: Finding
    loss: Interval | None = None
    """The share of the score lost without it, given the other kept features."""
    risk: Risk | None = None
    """What the attack reaches with this feature alone."""
    rows_to_tell: int | None = None
    """Roughly how many training rows would settle an undetermined feature."""
    like: tuple[str, ...] = ()
    """Features that carry nearly the same information."""
