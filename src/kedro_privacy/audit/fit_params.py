"""The auditor's further keywords. Each reaches the estimator's `fit`, or is refused."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from kedro_privacy.core.errors import ConfigError, listed
from kedro_privacy.models.inspection import parts
from kedro_privacy.tables.alignment import check_aligned, is_per_row, take_rows

UNWEIGHTED = "The audit's figures count each row once."
_MIN_LIKENESS = 0.8
"""It takes in typing mistakes, and not CatBoost's `cat_features`, which difflib rates 0.67."""
_STEMS = {"sensitive": "sensitive_features", "subject": "subjects"}


def refuse_misspelt(params: Mapping[str, Any], estimator: Any, **own: Any) -> None:
    """An estimator that takes any keyword would swallow one, and leave the audit without it.

    `own` are the auditor's keywords, with what was passed for them.
    """
    for key in params:
        if "__" in key:
            continue
        close = get_close_matches(key.casefold(), own, n=1, cutoff=_MIN_LIKENESS)
        meant = close or [name for stem, name in _STEMS.items() if key.casefold().startswith(stem)]
        if not meant:
            continue
        named = any(hasattr(p, "fit") and has_fit_parameter(p, key) for p in parts(estimator))
        if not named or (close and own[meant[0]] is None):
            raise ConfigError(f"The audit takes no {key!r}. Did you mean {meant[0]!r}?")


def refuse_unused(params: Mapping[str, Any]) -> None:
    """For an estimator that is fitted already."""
    if unused := [key for key, value in params.items() if value is not None]:
        raise ConfigError(
            f"{listed(unused)} would be ignored: the model is fitted already, and the audit takes "
            f"only sensitive_features and subjects. {UNWEIGHTED} Leave out {listed(unused)}."
        )


def has_weights(params: Mapping[str, Any]) -> bool:
    return any(_is_weight(key, value) for key, value in params.items())


def for_rows(params: Mapping[str, Any], mask: np.ndarray, index: pd.Index | None) -> dict[str, Any]:
    """The parameters for fitting on some rows. Those with an entry a row are checked and cut."""
    found = dict(params)
    for key, value in params.items():
        if (_is_weight(key, value) and not np.isscalar(value)) or is_per_row(value, len(mask)):
            check_aligned(value, key, len(mask), index)
            found[key] = take_rows(value, mask)
    return found


def _is_weight(key: str, value: Any) -> bool:
    return key.rpartition("__")[2] == "sample_weight" and value is not None
