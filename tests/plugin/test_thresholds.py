"""A decision threshold that each run tunes anew."""

import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

from kedro_privacy.plugin.project import opened
from kedro_privacy.plugin.source import assessment_of
from shop import people, shop

# By its name alone, Kedro would run this node after ours.
TUNE = 'Node(lambda _, cut: dict(best=cut), ["model", "params:cut"], "tuned", name="zz")'
OURS = 'Pipeline([*nodes, {}]) + gate_pipeline("model") + audit_pipeline("model")'


def score_at(project, cut):
    test = train_test_split(people(), test_size=0.3, random_state=1)[1]
    chances = pd.read_pickle(project.root / "data/model.pkl").predict_proba(test[["a", "b"]])
    return balanced_accuracy_score(test["y"], chances[:, 1] >= cut)


@pytest.mark.slow
def test_the_pipelines_wait_for_the_threshold_and_a_new_one_makes_evidence_stale(tmp_path):
    policy = {"decision_threshold": {"dataset": "tuned", "key": "best"}, "threshold": 0}
    project = shop(tmp_path, policy=policy | {"audit": {"explain": False}}, cut=0.3)
    project.set_catalog(tuned={"type": "json.JSONDataset", "filepath": "data/tuned.json"})
    project.write("data/tuned.json", '{"best": 0.9}')
    project.edit_code("Pipeline(nodes)", OURS.format(TUNE))
    project.edit_code("MODELS =", "from kedro_privacy.plugin.pipelines import *\nMODELS =")
    project.run()
    measured = project.evidence().predicate.measured
    assert measured.test_score.estimate == score_at(project, 0.3) != score_at(project, 0.9)
    assert project.privacy("gate").exit_code == 0
    project.write("data/tuned.json", '{"best": 0.4}')
    assert project.privacy("gate").exit_code == 3


@pytest.mark.parametrize("where", ["params:cut", "tuned"])
def test_a_threshold_is_read_from_a_parameter_or_from_a_node(tmp_path, where):
    terms = {"dataset": "tuned", "key": "best"} if where == "tuned" else where
    project = shop(tmp_path, policy={"decision_threshold": terms}, cut=0.3)
    project.edit_code("Pipeline(nodes)", f"Pipeline([*nodes, {TUNE}])")
    project.run()
    with project._entered(), opened(project.root, None) as opened_project:
        score = assessment_of(opened_project, "model").as_stored.stored_score.estimate
    assert score == score_at(project, 0.3) != score_at(project, 0.5)
