"""What `kedro run` writes down as it trains, and what the audit makes of it."""

import json

import pytest

from kedro_privacy import PrivacyLedger
from kedro_privacy.core.jobs import JobRunner
from kedro_privacy.plugin.project import opened
from kedro_privacy.plugin.source import assessment_of
from projects import one_line
from records import SPLITS
from shop import people, shop

FROM_PARTS = """
def from_parts(parts):
    table = pd.concat([load() for load in parts.values()])[:300]
    return LogisticRegression().fit(table[["a", "b"]], table["y"])
"""
SWAPPED = {"train": SPLITS["test"], "test": SPLITS["train"]}


def training_of(project):
    assert project.privacy("audit").exit_code == 0
    return project.evidence().predicate.measured.training


def test_a_new_seed_without_retraining_blocks_and_writes_no_baseline(tmp_path):
    project = shop(tmp_path)
    project.run()
    project.set_parameters(seed=2)
    assert training_of(project).changed == ("X_train", "y_train")
    assert project.statuses()["training"] == "fail" and "baseline" not in project.policy
    project.run()
    assert training_of(project).record == "training rows only"
    assert project.privacy("gate").exit_code == 0 and "baseline" in project.policy


def test_a_column_that_the_model_does_not_read_may_change(tmp_path):
    project = shop(tmp_path, features=["a", "b", "person"])
    project.edit_code("fit(X, y)", 'fit(X[["a", "b"]], y)')
    project.run()
    project.write("data/people.csv", people().assign(person=0).to_csv(index=False))
    assert training_of(project).record == "training rows only"


def test_the_record_shows_a_swap(tmp_path):
    project = shop(tmp_path)
    project.set_policy(**SWAPPED)
    project.run()
    assert training_of(project).record == "swapped"


def test_a_record_of_other_bytes_is_not_used_and_an_exact_clone_replaces_it(tmp_path):
    project = shop(tmp_path)
    project.run()
    path = project.reports / "training.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": "0" * 64, "tables": {}}))
    found = training_of(project)
    assert (found.record, found.clones) == ("absent", "identical")
    project.set_parameters(seed=2)
    assert training_of(project).record == "changed"


def test_a_fit_on_all_rows_is_measured_by_a_clone_once_the_policy_says_so(tmp_path):
    project = shop(tmp_path, trainer_gets_test_rows=True, kind="tree")
    project.run()
    honest = training_of(project).stored_score
    project.set_parameters(fit_on_both=True)
    project.run()
    assert training_of(project).stored_score == 1 and project.statuses()["training"] == "fail"
    project.set_policy(refit_on_all_rows=True, limits={"accuracy": 0.9}, audit={"explain": False})
    training_of(project)
    assert project.evidence().predicate.measured.test_score.estimate == honest < 0.8
    assert (project.statuses()["training"], project.statuses()["limit.accuracy"]) == (
        "pass",
        "fail",
    )
    assert "those of a clone" in one_line(project.privacy("gate").output)


def test_nothing_is_spent_on_rows_that_the_model_has_seen(tmp_path):
    private = {"audit": {"epsilon": 2}, "budget": {"epsilon": 8}}
    project = shop(tmp_path, policy=private)
    project.run()
    ledger = PrivacyLedger(project.root / "data/privacy_ledger.sqlite", epsilon=8)
    project.set_parameters(seed=2)
    training_of(project)
    assert ledger.spent.epsilon == 0 and project.privacy("gate").exit_code == 1


def test_a_failure_to_record_does_not_stop_the_run(tmp_path):
    project = shop(tmp_path)
    project.write("data/08_reporting", "a file")
    project.run()
    assert (project.root / "data/model.pkl").exists()


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--runner", "ParallelRunner"], ["--async"]], ids=str)
def test_a_versioned_model_is_recorded_under_other_runners(tmp_path, flags):
    project = shop(tmp_path)
    project.set_catalog(model={"versioned": True})
    for seed in (1, 2):
        project.set_parameters(seed=seed)
        assert project.shell("kedro", "run", *flags).returncode == 0
    assert training_of(project).record == "training rows only"


def test_partitions_are_recorded(tmp_path):
    rows = {"X": "parts", "y": "parts"}
    split = {"train": rows, "test": dict(rows), "split": {"test_size": 0.25, "shuffle": False}}
    project = shop(tmp_path, policy=split | {"label": "y"})
    project.edit_code('Node(train, given, "model")', 'Node(from_parts, "parts", "model")')
    project.edit_code("def split(", f"{FROM_PARTS}\ndef split(")
    kind = {"type": "partitions.PartitionedDataset", "dataset": "pandas.CSVDataset"}
    project.set_catalog(parts=kind | {"path": "data/parts"})
    for seed in (0, 1):
        project.write(f"data/parts/{seed}.csv", people(200, seed).to_csv(index=False))
    project.run()
    for expected in ((), ("parts",)):
        with project._entered(), opened(project.root, None) as opened_project:
            assert assessment_of(opened_project, "model").training(JobRunner()).changed == expected
        project.write("data/parts/1.csv", people(200, 2).to_csv(index=False))
