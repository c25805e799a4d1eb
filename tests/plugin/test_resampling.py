"""SMOTE ahead of the split puts blends of training rows among the test rows."""

import pytest

from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.evidence.checks.training import training
from kedro_privacy.plugin.project import opened
from kedro_privacy.plugin.source import assessment_of
from shop import people, shop

SPLIT = 'return train_test_split(X, people["y"], test_size=0.3, random_state=seed)'
SAMPLER = "from imblearn.over_sampling import SMOTE; smote = SMOTE(random_state=0); "
BEFORE = 'return train_test_split(*smote.fit_resample(X, people["y"]), random_state=seed)'
AFTER = (
    'X, X_new, y, y_new = train_test_split({}, people["y"], random_state=seed); '
    "X, y = smote.fit_resample(X, y); return X, X_new, y, y_new"
)


@pytest.mark.parametrize(
    ("code", "blocks"),
    [(BEFORE, True), (AFTER.format("X"), False), (AFTER.format("X * 2"), False)],
    ids=["before", "after", "after scaling"],
)
def test_only_resampling_before_the_split_blocks(tmp_path, code, blocks):
    pytest.importorskip("imblearn")
    table = people()
    project = shop(tmp_path, table.assign(y=(table["a"] + table["y"] > 1.8).astype(int)))
    project.edit_code(SPLIT, SAMPLER + code)
    project.run()
    with project._entered(), opened(project.root, None) as opened_project:
        job = assessment_of(opened_project, "model")
        found, test = job.training(JobRunner()), job.as_stored.test.X
    made_up = (~test["a"].isin(table["a"])).mean() if blocks else 0
    assert found.synthetic_rows == pytest.approx(made_up)
    assert training(found, job.policy).status.blocks == blocks
