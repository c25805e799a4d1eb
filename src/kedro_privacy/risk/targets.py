"""What an attack is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.risk.identification import Identification
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import Split

if TYPE_CHECKING:
    from kedro_privacy.risk.inference import SensitiveAttribute


@dataclass(frozen=True)
class TableTarget:
    """What an attack on a view of a table is given."""

    data: LabeledData
    """Every row, with its label and its person."""
    view: pd.DataFrame
    """The same rows as the attacker sees them: some columns, perhaps coarsened."""
    split: Split
    """The attacker may learn from its training rows, and is scored on its test rows."""
    attributes: Mapping[str, "SensitiveAttribute"]
    identification: Identification | None
    """None unless most people have several rows."""
    estimator: Any
    """The user's, so that an attacker may be of the same family."""
    seed: int
    runner: JobRunner


@dataclass(frozen=True)
class ModelTarget:
    """What an attack on a fitted model is given."""

    model: ModelAdapter
    train: LabeledData
    """The rows that it was fitted on."""
    test: LabeledData
    seed: int
