"""The risks that are measured once, on the stored model and the table that it was made from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from kedro_privacy.assessment.feature_analysis import SEED, FeatureAnalyzer
from kedro_privacy.core.errors import listed
from kedro_privacy.core.intervals import HalfSamples
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.core.results import Interval
from kedro_privacy.minimization.scoring import score_model
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.risk.attacks import attack_for, attack_stored
from kedro_privacy.risk.remedies import best_remedy
from kedro_privacy.risk.results import Remedy, Risk
from kedro_privacy.risk.targets import StoredTarget
from kedro_privacy.tables.labeled_data import LabeledData
from kedro_privacy.tables.splits import clusters


@dataclass(frozen=True)
class StoredRisks:
    """Runs those attacks under one model's policy."""

    analyzer: FeatureAnalyzer
    runner: JobRunner

    @cached_property
    def risks(self) -> dict[str, Risk]:
        return attack_stored(self._target)

    def remedy(self) -> Remedy | None:
        """None unless a limit on what the model has memorised is not met."""
        limits = {
            name: limit
            for name, limit in self.analyzer.inputs.policy.limits.items()
            if name in self.risks and (attack := attack_for(name)) and attack.from_memorising
        }
        if all(self.risks[name].reached.high <= limit for name, limit in limits.items()):
            return None
        return best_remedy(self._target, limits, self.risks, self._score)

    def notes(self) -> tuple[str, ...]:
        if not self._missing:
            return ()
        return (
            f"`quasi_identifiers` names {listed(self._missing)}, which X does not have, so nothing "
            "was measured on them. Correct the list.",
        )

    @cached_property
    def _target(self) -> StoredTarget:
        inputs, train, test = self.analyzer.inputs, self.analyzer.train, self.analyzer.test
        if people := inputs.people():
            train, test = replace(train, people=people[0]), replace(test, people=people[1])
        # A group that lacks one of its fields would look safer than it is.
        known = {} if self._missing else self._quasi_identifiers
        return StoredTarget(
            self.analyzer.model,
            train,
            test,
            SEED,
            self.runner,
            sensitive=self._sensitive,
            quasi_identifiers=known,
            min_group_size=inputs.policy.min_group_size,
        )

    @cached_property
    def _sensitive(self) -> dict[str, pd.Series]:
        values = self.analyzer.inputs.sensitive_values
        return {name: _stacked(each.train, each.test) for name, each in values.items()}

    @cached_property
    def _quasi_identifiers(self) -> dict[str, pd.Series]:
        """Each as the model reads it, or else as it stands in X."""
        inputs, policy = self.analyzer.inputs, self.analyzer.inputs.policy
        train, test, found = self.analyzer.train, self.analyzer.test, {}
        tables = [inputs.unscaled[rows.X] for rows in (policy.train, policy.test)]
        for name in policy.quasi_identifiers:
            if name in train.names:
                at = train.names.index(name)
                found[name] = _stacked(train.X.iloc[:, at], test.X.iloc[:, at])
            elif all(name in table.columns for table in tables):
                found[name] = _stacked(*(table[name] for table in tables))
            elif name in self._sensitive:
                found[name] = self._sensitive[name]
        return found

    @property
    def _missing(self) -> list[str]:
        named = self.analyzer.inputs.policy.quasi_identifiers
        return [name for name in named if name not in self._quasi_identifiers]

    def _score(self, model: ModelAdapter, rows: LabeledData) -> Interval:
        halves = HalfSamples.draw(clusters(rows), SEED)
        metric = self.analyzer.metric
        values = score_model(model, rows, metric, halves).metric
        return halves.interval(values, long_tail=not metric.is_bounded)


def _stacked(*parts: pd.Series | np.ndarray) -> pd.Series:
    return pd.concat(map(pd.Series, parts), ignore_index=True).infer_objects()
