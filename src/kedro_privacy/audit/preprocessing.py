"""Whether a model was trained with the declared steps (after Li et al., arXiv 2501.08236).

Reference models are trained with and without each step, and their LIME explanations are compared
with the audited model's, by a classifier (V_ML) and by a threshold on distance (V_Th).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifier

from kedro_privacy.audit.audited_model import AuditedModel
from kedro_privacy.audit.background import Background
from kedro_privacy.audit.column_types import types_for
from kedro_privacy.audit.local_models import Neighbourhood
from kedro_privacy.audit.results import PreprocessingReport, StepFinding
from kedro_privacy.audit.retyping import retyped
from kedro_privacy.core.errors import ConfigError, DataError, did_you_mean, listed
from kedro_privacy.ldp import recipe
from kedro_privacy.ldp.intake import intake
from kedro_privacy.ldp.ledger import PrivacyLedger
from kedro_privacy.ldp.sampler import LDPSampler
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.cloning import unfitted
from kedro_privacy.models.inspection import final_step
from kedro_privacy.tables.alignment import aligned, check_same_order, index_of
from kedro_privacy.tables.domains import Categorical
from kedro_privacy.tables.labeled_data import Form, LabeledData, as_frame, column_names

# Reference models for each variant. More show its spread better, and each costs a full fit.
REPLICATES = 12
# Each reference gets its own sample of the rows, so that even a deterministic model varies. A
# smaller share makes the references less like a model that was trained on all of them.
_SHARE_OF_ROWS = 0.8
# Cases explained for each model, and LIME's samples for them. Every model meets the same ones, so
# fewer than usual will do. More can tell closer variants apart, and take longer.
_CASES = 20
_SAMPLES = 1_500
# A verifier counts only if it is this accurate on references that it has not seen. A lower bar
# gives fewer findings of "cannot tell", and more wrong ones.
_MIN_VERIFIER_ACCURACY = 0.9
_MAX_DISTANCE_RATIO = 1.25
"""The audited model may lie this much further from a variant than any of its own references.

A few references understate the spread, hence the slack. More would accept models of neither kind.
"""


def check_preprocessing(
    model: Any,
    X: Any,
    y: Any,
    *,
    declared: Any,
    steps: Sequence[str],
    epsilon: float | None = None,
    schema: Any = None,
    label_schema: Any = None,
    subjects: Any = None,
    ledger: PrivacyLedger | None = None,
) -> PreprocessingReport:
    """Tell from a model's behaviour whether each declared step went into its training.

    Parameters
    ----------
    model : fitted estimator or Pipeline
        The model to check.
    X, y
        The training rows, before any of the steps.
    declared : Pipeline
        How the model is said to be trained. An imbalanced-learn Pipeline can hold SMOTE, and
        de-duplication or outlier removal as a `FunctionSampler`.
    steps : sequence of str
        The names of its steps to check.
    epsilon : float, default=None
        Given, the references see only a table that `LDPSampler` noised: a release of its own.
    schema, label_schema, subjects, ledger
        For that table, as in `LDPSampler`. A classifier needs no `label_schema`.

    Returns
    -------
    PreprocessingReport
        Its `verdict` is "inconclusive" wherever the variants cannot be told apart, or none of
        them behaves as the model does.
    """
    audited, guarantee = AuditedModel.of(model, X), None
    steps, table = checked_steps(declared, steps), as_frame(X)
    labels = aligned(y, "y", len(table), index_of(X))
    ids = None if subjects is None else aligned(subjects, "subjects", len(table), index_of(X))
    check_same_order(len(table), y=y, subjects=subjects)
    if epsilon is not None:
        sampler = reference_sampler(audited, schema, epsilon, label_schema, ledger)
        retype = reference_types(audited, declared, schema, table)
        noised, labels = sampler.fit_resample(table, labels, ids)
        table, guarantee = retype(noised), sampler.guarantee_
    references = References(declared, steps, table, labels, audited.adapter.form)
    return PreprocessingReport(steps=references.judge(audited), guarantee=guarantee)


def reference_sampler(
    model: AuditedModel, schema: Any, epsilon: float, label: Any, ledger: PrivacyLedger | None
) -> LDPSampler:
    label = Categorical(model.classes) if label is None and model.classes else label
    return LDPSampler(schema, epsilon, label_schema=label, clip=True, ledger=ledger)


def reference_types(
    model: AuditedModel, declared: Any, schema: Any, table: pd.DataFrame
) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """What gives the noised table the types that both the model and the declared Pipeline take.

    Of `table` only the columns' names are read. Call it first, so that a refusal spends nothing.
    """
    domains = recipe.declared(schema, table, (), named=intake(table)[1])

    def fit_declared(rows: pd.DataFrame) -> None:
        labels = np.resize(model.classes, len(rows)) if model.classes else model.decisions(rows)
        References(declared, (), rows, labels, model.adapter.form)._fitted(None, 0)

    types = types_for(model, domains, also=fit_declared)
    return lambda noised: retyped(noised, domains, types)


def checked_steps(declared: Any, steps: Sequence[str]) -> tuple[str, ...]:
    known = [name for name, _ in getattr(declared, "steps", [])[:-1]]
    steps = (steps,) if isinstance(steps, str) else tuple(steps)
    if not (known and steps):
        raise ConfigError("Declare a Pipeline, and name at least one step ahead of its last.")
    for step in steps:
        if step not in known:
            raise ConfigError(
                f"The declared Pipeline has no step {step!r}.{did_you_mean(step, known)} It has "
                f"{listed(known)}."
            )
    return steps


@dataclass(frozen=True)
class References:
    """Models trained as declared and without each step, to compare the audited model with."""

    declared: Any
    steps: tuple[str, ...]
    table: pd.DataFrame
    labels: np.ndarray
    form: Form

    def judge(self, model: AuditedModel) -> tuple[StepFinding, ...]:
        own, vectors = self._vector(model), self._vectors
        found = [_finding(step, vectors[None], vectors[step], own) for step in self.steps]
        if differing := _differences(
            final_step(self.declared), final_step(model.adapter.estimator)
        ):
            # Class weights, for one, have the effect of SMOTE.
            reason = f"The model differs from the declared one in {listed(differing)}."
            doubt = {"finding": "cannot tell", "reason": reason}
            found = [f.model_copy(update=doubt) if f.finding == "applied" else f for f in found]
        return tuple(found)

    @cached_property
    def _background(self) -> Background:
        return Background.observed(self.table)

    @cached_property
    def _vectors(self) -> dict[str | None, np.ndarray]:
        return {
            step: np.array([self._vector(self._fitted(step, seed)) for seed in range(REPLICATES)])
            for step in (None, *self.steps)
        }

    def _fitted(self, without: str | None, seed: int) -> AuditedModel:
        variant = unfitted(self.declared)
        if without:
            variant.set_params(**{without: "passthrough"})
        model = ModelAdapter(variant, self.form)
        data = LabeledData(
            self.table, self.labels, None, model.classifies, column_names(self.table)
        )
        rows = np.flatnonzero(np.random.default_rng(seed).random(len(data)) < _SHARE_OF_ROWS)
        try:
            return AuditedModel(model.refit(data.take(rows), seed, reseed=True))
        except DataError as error:
            which = f"without {without!r}" if without else "with all its steps"
            raise DataError(f"The declared Pipeline cannot be trained {which}. {error}") from None

    def _vector(self, model: AuditedModel) -> np.ndarray:
        """Every model meets the same cases and neighbours, so LIME's own chance cancels out."""
        around = Neighbourhood.draw(model, self._background, 0, _SAMPLES)
        cases = slice(1, 1 + _CASES)
        targets = (
            np.arange(_CASES) % around.scores.shape[1]
            if model.positive is None
            else np.ones(_CASES, int)
        )
        local = around.explain(around.bins[cases], around.scores[cases], targets)
        return np.column_stack([local.weights, local.intercepts]).ravel()


def _differences(declared: Any, model: Any) -> list[str]:
    """In the settings that can be read, other than those which change no behaviour."""
    if not hasattr(model, "get_params"):
        return []
    if type(model) is not type(declared):
        return ["its kind"]
    ours, theirs = (each.get_params(deep=False) for each in (declared, model))
    names = sorted(ours.keys() - {"random_state", "n_jobs", "verbose"})
    return [name for name in names if repr(ours[name]) != repr(theirs.get(name))]


def _finding(step: str, applied: np.ndarray, skipped: np.ndarray, own: np.ndarray) -> StepFinding:
    """Each verifier is first tried on references that it has not seen, a pair at a time."""
    trials = []
    for k in range(REPLICATES):
        rest = np.arange(REPLICATES) != k
        trials.append(_verifiers(applied[rest], skipped[rest], np.array([applied[k], skipped[k]])))
    margins, near = (np.array(each) for each in zip(*trials, strict=True))
    accuracy = ((margins > 0) == np.array([True, False])[:, None]).mean(axis=(0, 1))
    (margin,), (distances,) = _verifiers(applied, skipped, own[None])
    side = 0 if margin[0] > 0 else 1
    # V_ML's margins of that variant's references, and of the other's, with the sign of this side.
    mine, theirs = (margins[:, each, 0] * (1, -1)[side] for each in (side, 1 - side))
    typical = abs(abs(margin[0]) - mine.mean()) <= 3 * mine.std() + 0.05 * abs(mine.mean())
    apart = abs(margin[0]) > theirs.mean() + 4 * theirs.std()
    finding: Any = "cannot tell"
    if accuracy[0] < _MIN_VERIFIER_ACCURACY:
        reason = "Models trained with and without it behave alike."
    elif distances[side] > _MAX_DISTANCE_RATIO * near[:, side, side].max() or not (
        typical and apart
    ):
        reason = "The model is like neither kind of reference; noise on the table has that effect."
    elif accuracy[1] >= _MIN_VERIFIER_ACCURACY and (margin[1] > 0) != (margin[0] > 0):
        reason = "The two verifiers disagree."
    else:
        finding = ("applied", "left out")[side]
        reason = f"The model behaves as references trained {('with', 'without')[side]} it do."
    return StepFinding(
        step=step,
        finding=finding,
        reason=reason,
        v_ml=bool(margin[0] > 0),
        v_th=bool(margin[1] > 0),
        v_ml_accuracy=accuracy[0],
        v_th_accuracy=accuracy[1],
    )


def _verifiers(
    applied: np.ndarray, skipped: np.ndarray, asked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each model asked: V_ML's and V_Th's margins for "applied"; and its two distances."""
    known = np.vstack([applied, skipped])
    scale = np.sqrt(known.var(axis=0).sum()) or 1.0
    classifier = RidgeClassifier().fit(known / scale, np.repeat([1, 0], len(applied)))

    def distance(vectors: np.ndarray, variant: np.ndarray) -> np.ndarray:
        return np.linalg.norm(vectors - variant.mean(axis=0), axis=1)

    # A reference is nearer to a mean that includes it, by a known factor.
    inside = distance(applied, applied).mean() * len(applied) / (len(applied) - 1)
    threshold = (inside + distance(skipped, applied).mean()) / 2
    distances = np.column_stack([distance(asked, applied), distance(asked, skipped)])
    margins = classifier.decision_function(asked / scale), threshold - distances[:, 0]
    return np.column_stack(margins), distances
