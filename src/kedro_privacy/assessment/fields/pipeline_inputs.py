"""Finding the columns that the model's own Pipeline is given, and does not pass on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from kedro_privacy.assessment.fields.probes import Probe, Table, move_blanks, scramble
from kedro_privacy.core.errors import PrivacyError
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.models.redaction import redact_errors
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import at_most

_SAMPLE_ROWS = 200
"""Enough to show nearly every column that is passed on. The rest are tried on all rows."""
_MAX_COLUMNS = 300
"""Each costs a run of the steps. In a wider table every column counts as read."""


def ignored_columns(model: ModelAdapter, train: LabeledData) -> list[str]:
    """Those that change nothing which the last step is given. In doubt, a column is read."""
    pipeline, X = model.estimator, train.X
    if not isinstance(pipeline, Pipeline) or len(pipeline) < 2 or X.shape[1] > _MAX_COLUMNS:
        return []
    X = X.reset_index(drop=True)
    try:
        sample = _Steps(model, X.iloc[at_most(np.arange(len(X)), _SAMPLE_ROWS, 0)])
        idle = [j for j in range(X.shape[1]) if not sample.notice([j], scramble)]
        # Nothing can be learnt of a column that is blank throughout.
        idle = [j for j in idle if X.iloc[:, j].notna().any()]
        return [train.names[j] for j in _Steps(model, X).unnoticed(idle)] if idle else []
    except PrivacyError:
        return []


class _Steps:
    """All but the last step of a fitted Pipeline, on some rows."""

    def __init__(self, model: ModelAdapter, X: pd.DataFrame) -> None:
        self._model, self._X = model, X
        self._codes = Table(X, lambda frame: frame).row_codes
        self._intact = self._output(X)

    def unnoticed(self, columns: Sequence[int]) -> list[int]:
        if not any(self.notice(columns, probe) for probe in (scramble, move_blanks)):
            return list(columns)
        if len(columns) == 1:
            return []
        middle = len(columns) // 2
        return [*self.unnoticed(columns[:middle]), *self.unnoticed(columns[middle:])]

    def notice(self, columns: Sequence[int], probe: Probe) -> bool:
        X, rng = self._X.copy(), np.random.default_rng(0)
        try:
            for j in columns:
                X.isetitem(j, probe(X.iloc[:, j], self._codes, rng).set_axis(X.index))
            return not _equal(self._intact, self._output(X))
        except (PrivacyError, TypeError, ValueError):
            return True

    def _output(self, X: pd.DataFrame) -> Any:
        with redact_errors(f"Running the steps of {self._model.name}"):
            data = self._model.to_input(X)
            for _, step in self._model.estimator.steps[:-1]:
                # A sampler has no `transform`, and takes no part in predicting.
                data = step.transform(data) if hasattr(step, "transform") else data
            return data


def _equal(one: Any, other: Any) -> bool:
    if sparse.issparse(one):
        return bool(one.shape == other.shape and (one != other).nnz == 0)
    return bool(pd.DataFrame(np.asarray(one)).equals(pd.DataFrame(np.asarray(other))))
