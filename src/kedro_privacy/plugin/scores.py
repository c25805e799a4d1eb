"""The score that `init` drafts for a model."""

from typing import Any

from kedro_privacy.models.inspection import classifies

REASONS = {
    "roc_auc": "The model ranks people. AUC sees a worse ranking, which decisions at 0.5 can hide.",
    "balanced_accuracy": "The model picks a class. This score counts a rare one like any other.",
    "r2": "The model predicts a number. This is the share of its variance that is explained.",
}


def suited_score(fitted: Any) -> str:
    if not classifies(fitted):
        return "r2"
    gives_scores = hasattr(fitted, "predict_proba") or hasattr(fitted, "decision_function")
    if gives_scores and len(getattr(fitted, "classes_", ())) == 2:
        return "roc_auc"
    return "balanced_accuracy"
