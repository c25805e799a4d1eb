"""Whether minimising costs one group more than it seems to cost on average."""

from collections.abc import Iterator

import numpy as np

from kedro_privacy.audit.audited_model import AuditedModel
from kedro_privacy.audit.groups import Groups
from kedro_privacy.audit.results import GroupEffect
from kedro_privacy.core.intervals import ALPHA, mean_of
from kedro_privacy.core.results import Interval
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.minimization.scoring import Holdout
from kedro_privacy.tables.levels import MIN_PEOPLE


def group_effects(
    rows: Holdout, full: CollectionPlan, plan: CollectionPlan, groups: Groups
) -> Iterator[GroupEffect]:
    """`groups` are those of the holdout's test rows. Both models meet the same rows."""
    test = rows.test.load(())
    people = np.arange(len(test)) if test.people is None else test.people

    def errors(view: CollectionPlan) -> np.ndarray:
        model = AuditedModel(rows.fit(view))
        decided = model.decisions(view.view(rows.test).X, test.groups)
        return 1.0 * (decided != model.codes(test.y)) if model.classes else abs(decided - test.y)

    before, after = errors(full), errors(plan)
    rise, alpha = after - before, ALPHA / sum(len(each.groups) for each in groups.attributes)
    reach = 1.0 if test.classify else float(np.abs(rise).max())
    for attribute, codes in zip(groups.attributes, groups.columns, strict=True):
        for code, name in enumerate(attribute.groups):
            own = codes == code
            sizes = np.unique(people[own], return_counts=True)[1]
            if len(sizes) < MIN_PEOPLE:
                yield GroupEffect(attribute=attribute.name, group=name, before=None, rise=None)
                continue
            # A person's rows count as one.
            share = sizes.sum() / (sizes @ sizes)
            count, total, squares = (share * np.sum(rise[own] ** power) for power in (0, 1, 2))
            estimate, low, high = mean_of(count, total, squares, -reach, reach, alpha)
            yield GroupEffect(
                attribute=attribute.name,
                group=name,
                before=before[own].mean(),
                rise=Interval(estimate=estimate, low=low, high=high),
            )
