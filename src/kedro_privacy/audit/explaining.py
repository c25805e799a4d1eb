"""Explanations, with the figures that say how far to trust them."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from kedro_privacy.audit.audited_model import AuditedModel
from kedro_privacy.audit.background import Background
from kedro_privacy.audit.local_models import Neighbourhood
from kedro_privacy.audit.results import TOP, Effect, Explanations, Importance, Probe, Reason
from kedro_privacy.models.redaction import redact_errors

# LIME is random, so it is repeated to show how far its answers agree. Each repeat costs as much.
DRAWS = 5
# Synthetic cases behind the global weights. More steady the ranking, at a local fit in each draw.
_CASES = 60
# A low, a middle and a high output, with as many reasons as a reader takes in at a glance.
_SHOWN_CASES = 3
_SHOWN_REASONS = 8
# Rows scored in each bin to find a feature's direction. More can show a weaker effect.
_EFFECT_ROWS = 300
# Kernel SHAP is only a second opinion, and its cost is cases times background rows times feature
# subsets. So it gets few rows, and is skipped on wide tables.
_SHAP_ROWS = 15
_MAX_SHAP_FEATURES = 60


def explain(
    model: AuditedModel,
    background: Background,
    no_data: Background,
    probes: pd.DataFrame | None,
    private: bool,
) -> Explanations:
    """Synthetic cases give the global figures. They, or the probes, are also shown one by one."""
    parts = [background.sample(_CASES, DRAWS), *([] if probes is None else [probes])]
    scores = np.vstack([model.scores(part) for part in parts])
    targets = (
        scores.argmax(axis=1) if model.positive is None else np.full(len(scores), model.positive)
    )
    bins, flat_bins = (
        np.vstack([each.bins(part) for part in parts]) for each in (background, no_data)
    )
    draws = [
        Neighbourhood.draw(model, background, seed).explain(bins, scores, targets)
        for seed in range(DRAWS)
    ]
    weights, fits = np.array([d.weights for d in draws]), np.mean([d.fits for d in draws], axis=0)
    flat = Neighbourhood.draw(model, no_data, 0).explain(flat_bins, scores, targets).weights
    mean = weights.mean(axis=0)
    stability = np.mean([agreement(*pair) for pair in combinations(weights, 2)], axis=0)
    like_no_data = np.mean([agreement(each, flat) for each in weights], axis=0)
    names = [feature.name for feature in background.features]

    def probe(name: str, k: int) -> Probe:
        order, leads = np.argsort(-np.abs(mean[k])), _leading(weights[:, k]).mean(axis=0)
        reasons = (
            Reason(
                feature=names[j],
                condition=background.features[j].conditions[bins[k, j]],
                weight=mean[k, j],
                spread=weights[:, k, j].std(ddof=1),
            )
            for j in order[:_SHOWN_REASONS]
        )
        return Probe(
            name=name,
            target=_target(model, targets[k]),
            output=float(f"{scores[k, targets[k]]:.3g}"),
            reasons=tuple(reasons),
            consensus=tuple(names[j] for j in order if leads[j] >= 0.8),
            stability=stability[k],
            fit=fits[k],
            no_data_agreement=like_no_data[k],
        )

    if probes is None:
        rising = np.argsort(scores[np.arange(_CASES), targets])
        typical = rising[np.linspace(0.1 * _CASES, 0.9 * _CASES, _SHOWN_CASES).astype(int)]
        shown = [probe(f"Synthetic case {n + 1}", k) for n, k in enumerate(typical)]
    else:
        shown = [probe(str(name), _CASES + k) for k, name in enumerate(probes.index)]
    # Each draw is judged on its own share of the cases, so that the ranks vary with both.
    sizes = np.abs(weights[:, :_CASES])
    halves = [
        sizes[d, np.random.default_rng(d).permutation(_CASES)[: _CASES // 2]] for d in range(DRAWS)
    ]
    ranks = rankdata(-np.mean(halves, axis=1), "min", axis=1)
    overall = sizes.mean(axis=(0, 1))
    second = None if private or len(names) > _MAX_SHAP_FEATURES else _shap(model, background)
    features = (
        Importance(
            feature=names[j],
            weight=overall[j],
            ranks=(ranks[:, j].min(), ranks[:, j].max()),
            effect=_effect(model, background, j),
            no_data=np.abs(flat[:_CASES, j]).mean(),
            blurred=background.features[j].blurred,
            shap=None if second is None else second[j],
        )
        for j in np.argsort(-overall, kind="stable")
    )
    return Explanations(
        target=_target(model, model.positive),
        private=private,
        draws=DRAWS,
        features=tuple(features),
        probes=tuple(shown),
        stability=stability[:_CASES].mean(),
        fit=np.median(fits[:_CASES]),
        no_data_agreement=like_no_data[:_CASES].mean(),
        shap_agreement=None if second is None else agreement(overall[None], second[None])[0],
    )


def agreement(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each case, the share of its leading features that two sets of weights have in common."""
    return (_leading(one) & _leading(other)).sum(axis=1) / min(TOP, one.shape[1])


def _leading(weights: np.ndarray) -> np.ndarray:
    return rankdata(-np.abs(weights), "ordinal", axis=1) <= TOP


def _target(model: AuditedModel, kind: int | None) -> str:
    if not model.classes:
        return "the prediction"
    return f"the score of {'the predicted class' if kind is None else repr(model.classes[kind])}"


def _effect(model: AuditedModel, background: Background, j: int) -> Effect | None:
    """The same invented rows, with this feature moved up from bin to bin."""
    feature = background.features[j]
    if feature.cuts is None or (model.classes and model.positive is None):
        return None
    own, rng = feature.bins(feature.pool), np.random.default_rng(j)
    bins = [at for k in range(len(feature.cuts) + 1) if len(at := np.flatnonzero(own == k))]
    places = np.tile(background.draw(_EFFECT_ROWS, j), (len(bins), 1))
    places[:, j] = np.concatenate([rng.choice(at, _EFFECT_ROWS) for at in bins])
    scores = model.scores(background.rows(places))[:, model.positive or 0].reshape(len(bins), -1)
    steps = np.vstack([np.diff(scores, axis=0), scores[-1] - scores[0]])
    shown = np.abs(steps.mean(axis=1)) > 3 * steps.std(axis=1) / _EFFECT_ROWS**0.5 + 1e-12
    signs = np.sign(steps.mean(axis=1)) * shown
    if signs.min() < 0 < signs.max():
        return "mixed"
    return "raises" if signs[-1] > 0 else "lowers" if signs[-1] < 0 else "none"


def _shap(model: AuditedModel, background: Background) -> np.ndarray:
    """Kernel SHAP's mean size on synthetic cases. It moves places in the pools, not values."""
    import shap

    def respond(places: np.ndarray) -> np.ndarray:
        scores = model.scores(background.rows(places.astype(int)))
        return scores if model.positive is None else scores[:, [model.positive]]

    count, state = len(background.features), np.random.get_state()
    reference, cases = (background.draw(rows, rows) for rows in (_SHAP_ROWS, 2 * _SHAP_ROWS))
    # shap draws from NumPy's global generator, which is the user's.
    np.random.seed(0)
    try:
        with redact_errors("SHAP"):
            explainer = shap.KernelExplainer(respond, reference.astype(float))
            values = explainer.shap_values(
                cases.astype(float), nsamples=4 * count + 40, l1_reg=False, silent=True
            )
    finally:
        np.random.set_state(state)
    return np.abs(values).reshape(len(cases), count, -1).max(axis=2).mean(axis=0)
