"""Membership inference: telling from a model's output whether a row was trained on."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from kedro_privacy.core.errors import DataError
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.core.results import Interval
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.risk.results import Risk
from kedro_privacy.risk.shadows import PAIRS, Shadows, fit_of, fit_of_clone
from kedro_privacy.risk.statistics import auc, highest, true_positive_rate
from kedro_privacy.risk.targets import StoredTarget
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import at_most, clusters, dealt

FALSE_POSITIVES = 0.01
# Rows on each side. More narrow the interval a little, and every clone must predict them all.
_MAX_ROWS = 10_000
# With fewer rows on a side, the AUC's interval covers nearly everything.
_MIN_ROWS = 10
# With fewer people outside, not even one false positive in a hundred can be counted.
_MIN_OUTSIDERS = 100
# The control clone leaves out one of this many parts of the training rows.
_PARTS = 5
# Half-widths of a 95% interval, or about three standard errors: several attacks each get a try.
_SHIFT_SHOWN = 1.5
_LOSS = "a threshold on the model's error"
_NO_SHADOWS = (
    "The model could not be fitted on halves of the rows, so only the simplest attack was tried. "
    "A calibrated one may reach far more, so no limit can be shown to hold."
)

Figure = Callable[[np.ndarray, np.ndarray, np.ndarray], Interval]
"""From each row's score, whether it is on the positive side, and its person, to a figure."""


def loss_attack(
    model: ModelAdapter, train: LabeledData, test: LabeledData, seed: int
) -> Risk | None:
    """How often a training row fits the model better than a test row. It costs no fit."""
    if min(len(train), len(test)) < _MIN_ROWS:
        return None
    splits = [data.take(at_most(np.arange(len(data)), _MAX_ROWS, seed)) for data in (train, test)]
    fit = np.concatenate([fit_of(model, data) for data in splits])
    people = np.concatenate([clusters(data) for data in splits])
    return Risk(
        reached=auc(fit, np.arange(len(fit)) < len(splits[0]), people),
        baseline=0.5,
        attack=f"{_LOSS}, as an AUC",
        rows=len(fit),
    )


def membership(
    model: ModelAdapter, train: LabeledData, test: LabeledData, seed: int
) -> Risk | None:
    """The strongest attack's AUC alone."""
    target = StoredTarget(model, train, test, seed, JobRunner())
    return membership_risks(target).get("membership")


def membership_risks(target: StoredTarget) -> dict[str, Risk]:
    """The strongest attack's AUC, and the share that it finds at 1% of false positives."""
    if min(map(len, target.in_and_out)) < _MIN_ROWS:
        return {}
    scored = np.concatenate([at_most(rows, _MAX_ROWS, target.seed) for rows in target.in_and_out])
    member, rows = scored < len(target.train), target.data.take(scored)
    people = clusters(rows) if rows.people is not None else target.people[scored]
    attacks: dict[str, Callable[[np.ndarray], np.ndarray]] = {_LOSS: np.asarray}
    # Half of the rows may be too few for the estimator, or lack a category that it needs.
    with suppress(DataError):
        shadows = Shadows.fit(
            target.model, target.data, target.units, scored, target.seed, target.runner
        )
        attacks[f"LiRA with {2 * PAIRS} shadow models"] = shadows.likelihood_ratio
        attacks[f"LiRA with {2 * PAIRS} shadow models and a learned ratio"] = shadows.learned_ratio

    def trial(fit: np.ndarray) -> _Trial:
        return _Trial({name: attack(fit) for name, attack in attacks.items()}, people)

    stored, control = trial(fit_of(target.model, rows)), None
    with suppress(DataError):
        control = _Control.shifted(target, scored, trial)
    figures: dict[str, tuple[Figure, float]] = {"membership": (auc, 0.5)}
    if len(np.unique(target.units[scored][~member])) >= _MIN_OUTSIDERS:
        rate = partial(true_positive_rate, false_positives=FALSE_POSITIVES)
        figures["membership_tpr"] = (rate, FALSE_POSITIVES)
    found = {}
    for name, (figure, chance) in figures.items():
        attack, reached = stored.strongest(figure, member, ~member)
        risk = Risk(reached=reached, baseline=chance, attack=attack, rows=len(scored))
        if len(attacks) == 1:
            unbounded = Interval(estimate=reached.estimate, low=reached.low, high=1.0)
            risk = risk.model_copy(update={"reached": unbounded, "details": (_NO_SHADOWS,)})
        found[name] = control.accounted_for(risk, figure) if control else risk
    return found


@dataclass(frozen=True)
class _Trial:
    """What each attack makes of the scored rows, on one model."""

    scores: Mapping[str, np.ndarray]
    people: np.ndarray

    def figures(
        self, figure: Figure, positive: np.ndarray, negative: np.ndarray
    ) -> dict[str, Interval]:
        rows = positive | negative
        return {
            name: figure(scores[rows], positive[rows], self.people[rows])
            for name, scores in self.scores.items()
        }

    def strongest(
        self, figure: Figure, positive: np.ndarray, negative: np.ndarray
    ) -> tuple[str, Interval]:
        found = self.figures(figure, positive, negative)
        return max(found, key=lambda name: found[name].estimate), highest(found.values())


@dataclass(frozen=True)
class _Control:
    """A clone that left out some training rows. Only a shift tells those from the test rows."""

    trial: _Trial
    trained: np.ndarray
    left_out: np.ndarray
    test: np.ndarray

    @classmethod
    def shifted(
        cls, target: StoredTarget, scored: np.ndarray, trial: Callable[[np.ndarray], _Trial]
    ) -> "_Control | None":
        """None where the two splits are not shown to differ."""
        train, test = target.split.train, scored >= len(target.train)
        part = dealt(target.units[train], np.zeros(len(train), int), _PARTS, target.seed)
        trained = np.isin(scored, train[part > 0])
        left_out = ~trained & ~test
        if min(left_out.sum(), trained.sum()) < _MIN_ROWS:
            return None
        on_clone = trial(
            fit_of_clone(target.model, target.data, train[part > 0], scored, target.seed)
        )
        for each in on_clone.figures(auc, left_out, test).values():
            if abs(each.estimate - 0.5) > _SHIFT_SHOWN * (each.high - each.low) / 2:
                return cls(on_clone, trained, left_out, test)
        return None

    def accounted_for(self, risk: Risk, figure: Figure) -> Risk:
        """A shift raises the baseline, and never lowers the figure.

        Unnamed people with several rows look just like a shift, and their leak is real.
        """
        attack, unshifted = self.trial.strongest(figure, self.trained, self.left_out)
        _, shift = self.trial.strongest(figure, self.left_out, self.test)
        hidden = unshifted.estimate > risk.reached.estimate
        detail = (
            f"The test rows differ from the training rows, which alone gives {shift.estimate:.2f}. "
            f"Within the training rows, the attack on a clone reached {unshifted:.2f}."
        )
        return Risk(
            reached=highest([risk.reached, unshifted]) if hidden else risk.reached,
            baseline=risk.baseline if hidden else max(risk.baseline, shift.estimate),
            attack=f"{attack}, on a clone" if hidden else risk.attack,
            rows=risk.rows,
            details=(*risk.details, detail),
        )
