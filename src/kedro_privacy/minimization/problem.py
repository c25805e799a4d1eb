"""What is to be minimised, and the rows that each step of it may use."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from kedro_privacy.minimization.plan import Plan
from kedro_privacy.minimization.published import PublishedStrategy
from kedro_privacy.minimization.scoring import Holdout, Metric
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.risk.identification import Identification
from kedro_privacy.risk.inference import Secret
from kedro_privacy.tables.splits import Partition, Split, has_repeats, partition
from kedro_privacy.tables.task import Task

LEAST_ROWS = 50


@dataclass(frozen=True)
class Problem:
    model: ModelAdapter
    task: Task
    metric: Metric
    seed: int
    coarsen: bool = False
    keep: frozenset[int] = frozenset()
    groups: tuple[tuple[int, ...], ...] = ()
    secrets: Mapping[str, Secret] = field(default_factory=dict)
    hide: str | None = None
    """The secret whose inference is minimised, in place of identification or singling out."""
    adversary: ModelAdapter | None = None
    cv: Any = None
    strategy: PublishedStrategy | None = None
    start: Plan | None = None
    """The view to improve on, if not the whole table."""

    @property
    def measurable(self) -> bool:
        return len(self.task) >= LEAST_ROWS

    @property
    def full(self) -> Plan:
        return self.start or Plan.everything(self.task.X)

    @cached_property
    def partition(self) -> Partition:
        return partition(self.task, self.cv, self.seed)

    @cached_property
    def reporting(self) -> Holdout:
        return self.holdout(self.partition.report, intervals=True)

    @cached_property
    def identification(self) -> Identification | None:
        if not (self.measurable and has_repeats(self.task.people)):
            return None
        report = self.partition.report
        return Identification.prepare(
            self.task, report, self.model.estimator, self.adversary, self.seed
        )

    @property
    def objective(self) -> str:
        if self.hide is not None:
            return f"inference.{self.hide}"
        return "identification" if self.identification else "singling_out"

    def holdout(self, split: Split, intervals: bool = False) -> Holdout:
        return Holdout.of(self.model, self.task, split, self.metric, self.seed, intervals)

    @property
    def balance(self) -> bool:
        """Whether stand-ins should weigh the classes evenly."""
        return self.metric.name != "accuracy"

    def take(self, rows: np.ndarray) -> "Problem":
        secrets = {name: Secret(secret.classes[rows]) for name, secret in self.secrets.items()}
        return replace(self, task=self.task.take(rows), secrets=secrets, cv=None)
