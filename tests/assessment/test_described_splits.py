"""Models in a dict, splits that the training code makes, arrays, and scaled copies."""

import pickle

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from kedro_privacy import assess
from kedro_privacy.assessment import training, unscaled
from kedro_privacy.assessment.bundles import model_at
from kedro_privacy.assessment.split_search import find_split
from kedro_privacy.assessment.trials import Trials
from kedro_privacy.cli import standalone
from kedro_privacy.core.errors import ConfigError, PrivacyError
from kedro_privacy.evidence.formats import load_evidence
from kedro_privacy.evidence.policy import ModelPolicy
from records import DECLARED, SPLITS

WHOLE = {part: {"X": "people", "y": "people"} for part in ("train", "test")} | {"label": "y"}
TRUE_SPLIT = {"test_size": 0.2, "random_state": 7}
WRONG_SPLITS = [{"random_state": 8}, {"test_size": 0.25}, {"stratify": True}, {"shuffle": False}]
FEATURES = ["age", "pay"]


def people(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(18, 80, rows), "pay": rng.normal(50, 9, rows)})
    signal = (table["age"] - 50) / 18 + (table["pay"] - 50) / 9 + rng.normal(size=rows)
    return table.assign(y=(signal > 0).astype(int))


def fitted_inside(estimator, table, **split):
    train, _ = train_test_split(table, **split)
    np.random.seed(1_000)
    return Trials("model", estimator.fit(train[FEATURES], train["y"]), {"people": table}.get)


def blocks(trials, **split):
    return trials.outcome(WHOLE | {"split": TRUE_SPLIT | split}).fault is not None


def test_a_wrong_description_blocks_even_a_model_with_three_parameters():
    trials = fitted_inside(LinearRegression(), people(), **TRUE_SPLIT)
    assert not blocks(trials)
    assert all(blocks(trials, **wrong) for wrong in WRONG_SPLITS)


@pytest.mark.slow
def test_an_unseeded_forest_is_told_from_those_of_other_splits(monkeypatch):
    trials = fitted_inside(RandomForestClassifier(15), people(), **TRUE_SPLIT)
    assert not blocks(trials)
    assert all(blocks(trials, **wrong) for wrong in WRONG_SPLITS)
    # Being like its clones would not have been enough.
    monkeypatch.setattr(training, "bears_out", lambda *_: True)
    assert not blocks(trials, test_size=0.25)


@pytest.mark.parametrize(
    ("split", "hints"),
    [
        ({"test_size": 0.35, "random_state": 2024, "stratify": True}, [2024, 0.35]),
        ({"test_size": 0.25, "shuffle": False}, []),
    ],
)
def test_the_search_finds_the_split_among_usual_values_and_the_projects_own(split, hints):
    table = people()
    strata = {"stratify": table["y"]} if split.get("stratify") else {}
    trials = fitted_inside(LogisticRegression(), table, **split | strata)
    found = find_split(trials, [WHOLE], hints)
    assert (found.entry["split"], found.certainty) == (split, "confirmed")


def test_a_model_of_every_row_is_measured_through_a_clone():
    table = people()
    model = LogisticRegression().fit(table[FEATURES], table["y"])
    assert find_split(Trials("model", model, {"people": table}.get), [WHOLE], []).entry[
        "refit_on_all_rows"
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (WHOLE | {"split": {"test_size": 0.2}}, "without its `random_state`"),
        (SPLITS | {"split": TRUE_SPLIT}, "both name the table"),
        (SPLITS | {"columns": ["a", "a"]}, "twice"),
    ],
)
def test_a_description_that_cannot_be_followed_is_refused(entry, message):
    with pytest.raises(ValueError, match=message):
        ModelPolicy.model_validate(entry)


def test_a_key_is_a_name_or_a_position_and_a_wrong_one_lists_the_right_ones():
    model = LinearRegression().fit([[0], [1]], [0, 1])
    by_position = ModelPolicy.model_validate(SPLITS | {"key": 1}).key
    assert model_at("m", (0.8, model), by_position) is model
    assert model_at("m", {"runs": {"best": model}}, ["runs.best"]) is model
    for keys in ([], ["modle"]):
        with pytest.raises(ConfigError, match="has a model at 'model'"):
            model_at("m", {"model": model, "auc": 0.8}, keys)


def test_keys_that_may_be_ids_are_not_printed():
    model = LinearRegression().fit([[0], [1]], [0, 1])
    with pytest.raises(ConfigError) as error:
        model_at("m", {f"patient{i}": model for i in range(30)}, [])
    assert "patient" not in str(error.value)


def test_files_with_a_bundled_scaler_and_an_inner_split_are_audited_and_gated(tmp_path):
    table = people(200)
    train, test = train_test_split(table, **TRUE_SPLIT)
    scaler = StandardScaler().fit(train[FEATURES])
    model = LogisticRegression().fit(scaler.transform(train[FEATURES]), train["y"])
    (tmp_path / "m.pkl").write_bytes(pickle.dumps({"scaler": scaler, "model": model}))
    table.to_parquet(tmp_path / "people.parquet")
    rows = {"X": "people.parquet", "y": "people.parquet"}
    entry = {"train": rows, "test": dict(rows), "label": "y", "declared": DECLARED}
    entry |= {"split": TRUE_SPLIT, "key": ["scaler", "model"]}
    (tmp_path / "privacy.yml").write_text(yaml.safe_dump({"models": {"m.pkl": entry}}))
    for command in ("audit", "gate"):
        result = CliRunner().invoke(standalone, [command, str(tmp_path / "privacy.yml")])
        assert result.exit_code == 0, result.output
    measured = load_evidence(next(tmp_path.rglob("evidence.json"))).predicate.measured
    predicted = model.predict(scaler.transform(test[FEATURES]))
    assert measured.test_score.estimate == pytest.approx(
        balanced_accuracy_score(test["y"], predicted)
    )


def scaled_arrays():
    table = people().assign(person=np.arange(400) // 4)
    train, test = train_test_split(table, random_state=0)
    scaler = StandardScaler().fit(train[FEATURES])
    data = {"table": table, "y_train": train["y"], "y_test": test["y"], "a": train, "b": test}
    data |= {
        "X_train": scaler.transform(train[FEATURES]),
        "X_test": scaler.transform(test[FEATURES]),
    }
    return LogisticRegression().fit(data["X_train"], train["y"]), data


@pytest.mark.parametrize("tables", [("a", "b"), ("table", "table")])
def test_ids_and_sensitive_values_come_from_the_unscaled_rows(tables):
    model, data = scaled_arrays()
    entry = SPLITS | {"columns": FEATURES, "subject": {"column": "person"}, "sensitive": ["age"]}
    entry["unscaled"] = dict(zip(("train", "test"), tables, strict=True))
    job = Trials("model", model, data.get).job(entry)
    assert list(job.inputs.ids(job.policy.test)) == list(data["b"]["person"])
    assert list(job.inputs.sensitive(job.policy.train)["age"]) == list(data["a"]["age"])
    assert job.as_stored.train.names == ("age", "pay")
    np.testing.assert_array_equal(job.as_stored.test.X, data["X_test"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"columns": ["age"]}, "lists 1 names"),
        ({"columns": ["pay", "age"]}, "not shown to hold the rows"),
        ({"unscaled": {"train": "a", "test": "a"}}, "not shown to hold the rows"),
    ],
)
def test_names_or_rows_that_the_data_contradicts_are_refused(change, message):
    model, data = scaled_arrays()
    entry = SPLITS | {"columns": FEATURES, "unscaled": {"train": "a", "test": "b"}} | change
    with pytest.raises(ConfigError, match=message):
        Trials("model", model, data.get).job(entry).inputs.digests()


def test_two_swapped_names_among_right_ones_are_refused():
    rows = people()
    with pytest.raises(ConfigError, match="'pay', 'age' hold the values of other"):
        unscaled.refuse_misnamed((rows * 2).set_axis(["pay", "age", "y"], axis=1), rows, "columns")


def test_columns_are_traced_through_scaling_and_encoding_and_never_by_position():
    rng = np.random.default_rng(1)
    rows = people().assign(town=rng.choice(list("abc"), 400))
    made = [np.log(rows["pay"]), rows["town"] == "b", rng.normal(size=400), rows["age"] / 80]
    X = pd.DataFrame(np.column_stack(made))
    assert unscaled.sources(X, rows) == ["pay", "town", None, "age"]
    shuffled = X.sample(frac=1, random_state=0)
    assert unscaled.sources(shuffled, rows) == [None] * 4
    assert unscaled.sources_by_values(shuffled, rows) == [None, None, None, "age"]


@pytest.mark.slow
def test_assess_takes_every_key():
    model, data = scaled_arrays()
    found = assess(
        (model, 0.8),
        train=(data["X_train"], data["y_train"]),
        test=(data["X_test"], data["y_test"]),
        key=0,
        columns=pd.Index(FEATURES),
        unscaled=(data["a"], data["b"]),
        sensitive=["age"],
        declared=DECLARED,
    )
    assert (found.verdict, list(found.fields.index)) == ("pass", [*FEATURES, "person"])

    table = people()
    model = fitted_inside(LogisticRegression(), table, **TRUE_SPLIT).load_model()
    wrong = TRUE_SPLIT | {"random_state": 8}
    found = assess(model, train=(table, "y"), test=(table, "y"), split=wrong, declared=DECLARED)
    assert found.verdict == "blocked"
    assert "`split` describes" in found.checks.loc["training", "reason"]
    with pytest.raises(ConfigError, match="whole table as both"):
        assess(model, train=(table, "y"), test=(table[:99], "y"), split=TRUE_SPLIT)


def test_test_rows_that_missed_the_scaler_are_refused():
    model, data = scaled_arrays()
    raw = data | {"X_test": data["b"][FEATURES].to_numpy()}
    with pytest.raises(PrivacyError, match="X_test is on another scale than X_train"):
        _ = Trials("model", model, raw.get).job(SPLITS).as_stored


def test_a_table_that_holds_the_training_rows_is_no_test_split():
    table = people()
    data = {"X_train": table[FEATURES][:300], "y_train": table["y"][:300]}
    data |= {"X_test": table[FEATURES], "y_test": table["y"]}
    model = LogisticRegression().fit(data["X_train"], data["y_train"])
    with pytest.raises(PrivacyError, match="holds the training rows too"):
        Trials("model", model, data.get).misfit(SPLITS)


def test_a_dataset_of_weights_is_split_with_its_table():
    table, weights = people(), np.random.default_rng(1).exponential(size=400)
    train, _, own, _ = train_test_split(table, weights, **TRUE_SPLIT)
    model = LogisticRegression().fit(train[FEATURES], train["y"], sample_weight=own)
    trials = Trials("model", model, {"people": table, "w": weights, "few": own}.get)
    entry = WHOLE | {"split": TRUE_SPLIT}
    assert trials.is_identical(entry | {"sample_weight": {"train": "w"}})
    assert not trials.is_identical(entry)
    with pytest.raises(ConfigError, match="needs a row for each"):
        trials.is_identical(entry | {"sample_weight": {"train": "few"}})


def test_labels_that_the_training_code_numbers_and_columns_that_it_picks():
    table = people().assign(other=1.0)
    rows, y = table[["pay", "age"]].to_numpy(), table["y"]
    model = LogisticRegression().fit(rows[:300], y[:300])
    entry = WHOLE | {"split": {"test_size": 0.25, "shuffle": False}, "columns": ["pay", "age"]}
    trials = Trials("model", model, {"people": table.assign(y=y.map({0: "no", 1: "yes"}))}.get)
    expected = balanced_accuracy_score(y[300:], model.predict(rows[300:]))
    assert trials.job(entry).as_stored.stored_score.estimate == expected
    assert trials.is_identical(entry)
    assert trials.outcome(entry | {"columns": ["age", "pay"]}).fault
    backwards = Trials("model", model, {"people": table.assign(y=y.map({0: "b", 1: "a"}))}.get)
    assert backwards.outcome(entry).fault
