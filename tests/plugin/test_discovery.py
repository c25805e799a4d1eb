"""What `init` finds in graphs that are not shaped like the starter, and what it never runs."""

import pandas as pd
import pytest
import yaml

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.plugin.loader import Loader
from kedro_privacy.plugin.model_search import omitted_models
from kedro_privacy.plugin.project import opened
from projects import KedroProject, csv, one_line
from shop import people

CODE = """
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

def cut(table, seed=3):
    return train_test_split(table[["a", "age"]], table["y"], test_size=0.3, random_state=seed)

def fit(X, y, **options):
    with Path("fits.log").open("a") as log:
        log.write("fit")
    return LogisticRegression().fit(X, y, **options)

def scale(first, second):
    scaler = StandardScaler().fit(first)
    return scaler.transform(first), scaler.transform(second)

def read(parts):
    if isinstance(parts, dict):
        parts = [each() if callable(each) else each for each in parts.values()]
    return pd.concat(parts, ignore_index=True)

class Rule:
    def predict(self, X):
        return X["a"] > 0

def tune(X, y):
    with Path("fits.log").open("a") as log:
        log.write("fit")
    return cross_val_score(LogisticRegression(), X, y, cv=2).mean()

def fit_and_predict(table):
    X, X_new, y, y_new = cut(table)
    model = fit(X, y)
    return model, X, y, X_new, model.predict(X_new), y_new

def score(*inputs):
    pass

SPLITS = ["X_train", "X_test", "y_train", "y_test"]

def register_pipelines():
    return {"__default__": Pipeline([Node(*each, name=f"n{i}") for i, each in enumerate(NODES)])}
"""
MANY = """[
    (cut, "people", SPLITS),
    (lambda X, y: [fit(X, y)], ["X_train", "y_train"], "train_results"),
    (lambda models, X, y: models[0], ["train_results", "X_test", "y_test"], "picked_model"),
    (lambda table, seed: (0.9, fit(*cut(table, seed)[::2])),
     ["people", "params:seed"], "pair_model"),
    (lambda table: dict(train=cut(table, 1)[::2]), "people", "packed"),
    (lambda parts: fit(*parts["train"]), "packed", "packed_model"),
    (scale, ["X_train", "X_test"], ["Z_train", "Z_test"]),
    (fit, ["Z_train", "y_train"], "scaled_model"),
    (lambda X, y: fit(X, y, sample_weight=compute_sample_weight("balanced", y)),
     ["X_train", "y_train"], "weighted_model"),
    (lambda *parts: fit(parts[2], parts[3]),
     ["X_test", "y_test", "X_train", "y_train"], "both_model"),
    (lambda X, y: dict(one=fit(X, y), two=fit(X, y)), ["X_train", "y_train"], "two_model"),
    (lambda X: StandardScaler().fit_transform(X), "X_train", "own_train"),
    (fit, ["own_train", "y_train"], "lopsided_model"),
    (score, ["lopsided_model", "X_test", "y_test"], None),
    (lambda X: Rule(), "X_train", "rule_model"),
    (fit, ["X_train", "y_train"], "unsaved_classifier"),
    (tune, ["X_train", "y_train"], "best_params"),
    (lambda X, y, _: SimpleNamespace(model=fit(X, y), cutoff=0.3),
     ["X_train", "y_train", "best_params"], "tuned_model"),
    (tune, ["X_test", "y_test"], "folds"),
    (score, ["tuned_model", "folds", "people", "params:deciding"], None),
    (fit, ["X_train", "y_train"], "forest"),
    (lambda model, X: model.predict(X), ["forest", "X_test"], "answers"),
    (lambda X, y: print(fit(X, y)), ["X_train", "y_train"], None),
    (lambda b, X: dict(lr=dict(cutoff=0.2, hits=int((b.model.predict_proba(X) > 0.35).sum()))),
     ["tuned_model", "X_test"], "metrics"),
    (fit_and_predict, "people",
     ["own_model", "own_X", "own_y", "own_X_new", "own_guess", "own_truth"]),
    (lambda t: (t[:170][["a", "age"]], t[170:][["a", "age"]], t["y"][:170], t["y"][170:]),
     "by_age", ["X_young", "X_old", "y_young", "y_old"]),
    (lambda t: t.assign(age=range(200)), "people", "by_age"),
    (fit, ["X_young", "y_young"], "drifting_model"),
    (lambda X, y: fit(X[["age", "a"]].to_numpy(), y), ["X_train", "y_train"], "array_model"),
]"""
STORED = ["own_X", "own_y", "own_X_new", "own_guess", "own_truth"]
PARAMETERS = {"seed": 1984, "deciding": {"threshold": 0.4, "beta": 0.2}}
PICKLED = {"type": "pickle.PickleDataset", "filepath": "data/{name}.pkl"}


def table():
    rows = people(200).rename(columns={"b": "age"})
    return rows.assign(age=(50 + 10 * rows["age"]).round())


def created(folder, nodes, **catalog):
    catalog = {"people": csv("people"), "{name}_model": PICKLED} | catalog
    project = KedroProject.create(
        folder, "the_model", f"{CODE}\nNODES = {nodes}\n", catalog, PARAMETERS
    )
    project.write("data/people.csv", table().to_csv(index=False))
    return project


def fits(project):
    return (project.root / "fits.log").read_text().count("fit")


@pytest.fixture(scope="module")
def drafted(tmp_path_factory):
    stored = {name: PICKLED | {"filepath": f"data/{name}.pkl"} for name in STORED}
    stored["metrics"] = {"type": "json.JSONDataset", "filepath": "data/metrics.json"}
    project = created(tmp_path_factory.mktemp("many"), MANY, **stored)
    project.run()
    project.fits_in_run = fits(project)
    result = project.privacy("init")
    assert result.exit_code == 0, result.output
    project.said = one_line(result.output)
    project.entries = yaml.safe_load(project.policy_path.read_text())["models"]
    return project


def splits(train, test):
    return {"train": {"X": train, "y": "y_train"}, "test": {"X": test, "y": "y_test"}}


INSIDE = {part: {"X": "people", "y": "people"} for part in ("train", "test")} | {"label": "y"}
EXPECTED = {
    "picked_model": splits("X_train", "X_test"),
    "both_model": splits("X_train", "X_test"),
    "tuned_model": splits("X_train", "X_test") | {"key": "model"},
    "weighted_model": splits("X_train", "X_test") | {"sample_weight": "balanced"},
    "array_model": splits("X_train", "X_test") | {"columns": ["age", "a"]},
    "pair_model": INSIDE | {"key": "1", "split": {"test_size": 0.3, "random_state": 1984}},
    "packed_model": INSIDE | {"split": {"test_size": 0.3, "random_state": 1}},
    "scaled_model": splits("Z_train", "Z_test")
    | {"columns": ["a", "age"], "unscaled": {"train": "X_train", "test": "X_test"}},
}


@pytest.mark.parametrize("model", EXPECTED)
def test_init_drafts_what_the_data_confirms(drafted, model):
    entry = drafted.entries[model]
    assert {key: entry.get(key) for key in EXPECTED[model]} == EXPECTED[model]
    assert (entry["sensitive"], entry["subject"]["column"]) == (["age"], "person")
    assert entry["quasi_identifiers"] == ["age"]
    assert f"{model}:\n    # The splits are confirmed." in drafted.policy_path.read_text()


def test_init_runs_no_node_that_trains(drafted):
    assert fits(drafted) == drafted.fits_in_run


def test_init_asks_where_it_cannot_know(drafted):
    assert "key:  # choose one of: one, two" in drafted.policy_path.read_text()
    assert drafted.entries["lopsided_model"]["test"]["X"] is None
    assert "X_test is on another scale than own_train" in drafted.said


def test_init_names_each_model_that_it_leaves_out(drafted):
    assert "rule_model is left out. It holds 'Rule'" in drafted.said
    assert "unsaved_classifier is left out. unsaved_classifier is not stored" in drafted.said
    assert "forest is left out. forest is not stored" in drafted.said
    assert "What the node 'n22' trains is left out" in drafted.said
    others = {"two_model", "lopsided_model", "own_model", "drifting_model"}
    assert drafted.entries.keys() == {*EXPECTED, *others}


def test_a_models_own_predictions_are_not_taken_for_its_test_labels(drafted):
    assert drafted.entries["own_model"]["test"] == {"X": "own_X_new", "y": "own_truth"}


def test_a_split_by_time_is_not_taken_for_a_missing_scaler(drafted):
    assert drafted.entries["drifting_model"]["test"] == {"X": "X_old", "y": "y_old"}


def test_init_asks_about_a_threshold_that_it_sees(drafted):
    assert drafted.said.count("another probability than 0.5") == 1
    lines = drafted.policy_path.read_text().splitlines()
    offered = [yaml.safe_load(each.partition("# decision_threshold:")[2]) for each in lines]
    for option in (
        {"key": "cutoff"},
        {"dataset": "params:deciding", "key": "threshold"},
        {"dataset": "metrics", "key": "lr.cutoff"},
        0.35,
    ):
        assert option in offered


def test_a_trainer_that_fits_on_some_of_its_rows_is_questioned(drafted, tmp_path):
    nodes = """[(cut, "people", SPLITS), (lambda X, y: fit(*train_test_split(
        X, y, random_state=0)[::2]), ["X_train", "y_train"], "the_model")]"""
    project = created(tmp_path, nodes)
    project.run()
    assert "membership is understated" in one_line(project.privacy("init").output)
    assert "membership is understated" not in drafted.said


def test_a_model_that_cannot_be_read_is_still_named_as_omitted(tmp_path):
    project = created(tmp_path, '[(fit, ["X", "y"], "the_model"), (fit, ["X", "y"], "b_model")]')
    project.write("conf/base/privacy.yml", "models: {the_model: {}}")
    project.set_policy(**splits("X", "X_new"))
    for expected in ([], ["b_model"]):
        with project._entered(), opened(project.root, None) as opened_project:
            assert omitted_models(opened_project) == expected
        project.write("data/b.pkl", "no pickle")


def test_a_second_entry_for_the_models_file_is_no_other_model(tmp_path):
    nodes = '[(cut, "people", SPLITS), (fit, ["X_train", "y_train"], "the_model")]'
    project = created(tmp_path, nodes, served=PICKLED | {"filepath": "data/the.pkl"})
    project.run()
    assert "left out" not in project.privacy("init").output
    with project._entered(), opened(project.root, None) as opened_project:
        assert omitted_models(opened_project) == []


def test_an_id_that_only_the_training_rows_lead_to_is_not_drafted(tmp_path):
    nodes = '[(cut, "people", SPLITS), (fit, ["X_train", "y_train"], "the_model")]'
    project = created(tmp_path, nodes, X_test=csv("X_test"))
    project.run()
    assert "No id could be confirmed" in project.privacy("init").output
    assert "subject" not in project.policy


def loaded(project, name):
    with project._entered(), opened(project.root, None) as opened_project:
        loader = Loader(opened_project, ())
        first, second = loader.whole(name), loader.again().whole(name)
    assert first.equals(second)
    return first


def store_as_told(project, error):
    project.set_catalog(**yaml.safe_load(str(error.value).partition("\n\n")[2]))


@pytest.mark.parametrize(
    "nodes",
    [
        # The trainer of a stored model that no policy names.
        '[(lambda t: (fit(*cut(t)[::2]), cut(t)[1]), "people", ["other_model", "X_test"])]',
        # Its model is in memory, under a name that suggests a table, on its way to be stored.
        """[(lambda t: ([fit(*cut(t)[::2])], cut(t)[1]), "people", ["run_data", "X_test"]),
            (lambda found, X: found[0], ["run_data", "X_test"], "the_model")]""",
    ],
)
def test_a_split_that_only_a_trainer_gives_must_be_stored(tmp_path, nodes):
    project = created(tmp_path, nodes)
    project.run()
    with pytest.raises(ConfigError, match="never run again") as error:
        loaded(project, "X_test")
    assert fits(project) == 1
    store_as_told(project, error)
    project.run()
    assert len(loaded(project, "X_test")) == 60 and fits(project) == 2


def test_a_node_that_fits_a_model_only_to_choose_columns_is_run_again(tmp_path):
    nodes = """[
        (lambda t: t[list(fit(t[["a"]], t["y"]).feature_names_in_)], "people", "X_train"),
        (lambda X, t: fit(X, t["y"]), ["X_train", "people"], "the_model")]"""
    project = created(tmp_path, nodes)
    project.run()
    assert list(loaded(project, "X_train")) == ["a"]


PARTS = {"path": "data/parts", "dataset": "pandas.CSVDataset"}
SOURCES = {
    "chunks": csv("people", load_args={"chunksize": 64}),
    "partitions": {"type": "partitions.PartitionedDataset", **PARTS},
    "increments": {"type": "partitions.IncrementalDataset", **PARTS},
}


def in_parts(folder, kind):
    project = created(folder, '[(read, "parts", "joined")]', parts=SOURCES[kind])
    for number, rows in enumerate((table()[:120], table()[120:])):
        project.write(f"data/parts/{number}.csv", rows.to_csv(index=False))
    return project


@pytest.mark.parametrize("kind", SOURCES)
def test_a_source_in_parts_is_read_whole_every_time(tmp_path, kind):
    project = in_parts(tmp_path, kind)
    for name in ("joined", "parts"):
        pd.testing.assert_frame_equal(loaded(project, name), table())
    assert not list(project.root.rglob("CHECKPOINT"))


def test_increments_that_were_confirmed_are_named_as_the_cause(tmp_path):
    project = in_parts(tmp_path, "increments")
    project.edit_code('name=f"n{i}"', 'confirms="parts"')
    with pytest.raises(ConfigError, match="parts, an IncrementalDataset") as error:
        loaded(project, "joined")
    assert not list(project.root.rglob("CHECKPOINT"))
    store_as_told(project, error)
    project.run()
    assert len(loaded(project, "joined")) == 200


@pytest.mark.slow
def test_an_inner_split_is_gated_and_a_later_change_of_its_table_is_seen(tmp_path):
    project = created(
        tmp_path, '[(lambda t: dict(model=fit(*cut(t)[::2])), "people", "the_model")]'
    )
    project.run()
    assert project.privacy("init").exit_code == 0
    project.declare()
    project.set_policy(split={"test_size": 0.3, "random_state": 3})
    project.run()
    for command in ("audit", "gate"):
        result = project.privacy(command)
        assert result.exit_code == 0, result.output
    assert project.evidence().predicate.measured.test_rows == 60
    project.write("data/people.csv", table()[::-1].to_csv(index=False))
    assert "'people' changed after the model was trained" in project.privacy("audit").output
    assert fits(project) == 2
