"""Running the user's code without letting its messages, which may quote cells, reach ours."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from kedro_privacy.core.autologging import paused_autologging
from kedro_privacy.core.errors import ModelError, PrivacyError, details, listed
from kedro_privacy.core.quiet import quiet_stdout
from kedro_privacy.tables.encoding import is_ordered
from kedro_privacy.tables.misreads import number_problem


@contextmanager
def redact_errors(doing: str, X: pd.DataFrame | None = None) -> Iterator[None]:
    """Run the user's code quietly. An error keeps its type's name, and loses its message."""
    with warnings.catch_warnings(), paused_autologging(), quiet_stdout():
        warnings.simplefilter("ignore")
        try:
            yield
        except PrivacyError:
            raise
        except Exception as error:
            raise ModelError(
                f"{doing} failed with {type(error).__name__}.{_likely_cause(X)} {details(error)}"
            ) from None


def _likely_cause(X: pd.DataFrame | None) -> str:
    if X is None:
        return ""
    for label, column in X.items():
        if problem := number_problem(column):
            return f" Look at {label!r}: {problem}."
    hints = []
    if text := [label for label, column in X.items() if not is_ordered(column)]:
        hints.append(f"text in {listed(text)}")
    if gaps := list(X.columns[X.isna().any()]):
        hints.append(f"missing values (NaN) in {listed(gaps)}")
    if infinite := [label for label, c in X.items() if c.dtype.kind == "f" and np.isinf(c).any()]:
        hints.append(f"infinite values in {listed(infinite)}")
    if not hints:
        return ""
    return (
        f" The table has {' and '.join(hints)}: if the estimator cannot take that, wrap it in a "
        "Pipeline with an encoder or an imputer."
    )
