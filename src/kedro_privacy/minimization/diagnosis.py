"""Finding which of our changes made the user's estimator fail, by undoing them one at a time."""

from kedro_privacy.core.errors import ModelError, listed
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.models.adapter import ModelAdapter
from kedro_privacy.tables.labeled_data import RowSubset

_OWN_FUNCTION = "In a policy, `fit` can name a function of yours that trains the model."


def cause_of_failure(
    model: ModelAdapter, train: RowSubset, test: RowSubset, plan: CollectionPlan, seed: int
) -> str:
    """A sentence or two. It is empty where the model runs, and the fault is the scorer's."""
    whole = train.whole
    everything = CollectionPlan.everything(whole.X)

    def runs(fitting: RowSubset, predicting: RowSubset, tried: CollectionPlan) -> bool:
        try:
            rows = tried.view(predicting)
            model.refit(tried.view(fitting), seed, whole.X).scores(rows.X, rows.groups)
        except ModelError:
            return False
        return True

    if runs(train, test, plan):
        return ""
    if plan.coarse and runs(train, test, CollectionPlan(plan.columns)):
        names = [whole.names[j] for j, _ in plan.coarse]
        return (
            f"The model fails once {listed(names)} hold only a few ranges or groups. Let its steps "
            "take columns with few distinct values, or keep these exact."
        )
    if len(plan.columns) < whole.X.shape[1] and runs(train, test, everything):
        names = [name for j, name in enumerate(whole.names) if j not in plan.columns]
        return (
            f"The model fails without {listed(names)}, whether they are left out or held "
            f"constant. Let its steps take a constant column. {_OWN_FUNCTION}"
        )
    all_rows = RowSubset.all_of(whole)
    if runs(all_rows, all_rows, everything):
        return (
            f"The model fails when it is fitted on {len(train.rows):,} of the rows and predicts "
            "for others. A rare class or category may be missing from them, or a step may expect "
            f"a fixed number of rows. {_OWN_FUNCTION}"
        )
    return (
        "A plain clone of the model fails on the table as it is, so its `fit` may need more than "
        f"X and y. {_OWN_FUNCTION}"
    )
