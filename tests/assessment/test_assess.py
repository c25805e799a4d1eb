"""The audit without a project: from objects, and from files."""

import json
import pickle
import subprocess
import sys
from html import unescape

import joblib
import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from kedro_privacy import LDPPerturber, Numeric, PrivacyError, PrivacyLedger, assess
from kedro_privacy.cli import standalone
from projects import HOSTILE
from records import DECLARED
from shop import people, shop

POLICY = {
    "declared": DECLARED,
    "subject": {"column": "person"},
    "sensitive": ["sex"],
    "limits": {"identification": 0.5, "demographic_parity_difference": 0.9},
    "audit": {"explain": False},
}


def command(*arguments):
    return CliRunner().invoke(standalone, list(map(str, arguments)))


def splits(X, y):
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=1)
    return {"train": (X_train, y_train), "test": (X_test, y_test)}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    return people(900).assign(
        sex=rng.choice(["F", "M"], 900), **{HOSTILE: rng.random(900).round(3)}
    )


@pytest.fixture(scope="module")
def rows(table):
    return splits(table.drop(columns="y"), table["y"])


@pytest.fixture(scope="module")
def model(rows):
    X, y = rows["train"]
    return LogisticRegression().fit(X[["a", "b", HOSTILE]], y)


@pytest.fixture(scope="module")
def assessment(model, rows):
    return assess(model, **rows, **POLICY, justifications={HOSTILE: "A test needs it"})


def write_files(folder, model, rows, **policy):
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    entry = {}
    for split, (X, y) in rows.items():
        X.to_parquet(folder / f"X_{split}.parquet")
        y.to_csv(folder / f"y_{split}.csv")
        entry[split] = {"X": f"X_{split}.parquet", "y": f"y_{split}.csv"}
    (folder / "privacy.yml").write_text(yaml.safe_dump({"models": {"model.pkl": entry | policy}}))
    return folder / "privacy.yml"


def comparable(path):
    """All of the evidence but what names the place: datasets, files, the time and the record."""
    text = path.read_text().replace(".parquet", "")
    record = json.loads(text)["predicate"]
    measured = record["measured"]
    for key in ("fingerprint", "provenance", "flow"):
        del measured[key]
    fields = measured.pop("inventory")["fields"]
    measured["roles"] = {field["name"]: field["roles"] for field in fields}
    del measured["study"]["rests_on"], measured["training"]["record"]
    del measured["validation"]["report"]["model_digest"]
    checks = {check["id"]: check for check in record["checks"]}
    return measured, checks, record["verdict"], record["policy"]["baseline"]


def test_kedro_assess_and_the_files_give_equal_measurements_and_verdicts(
    tmp_path, table, model, rows
):
    policy = POLICY | {"justifications": {HOSTILE: "A test needs it"}}
    project = shop(tmp_path, table, policy=policy, features=list(rows["train"][0]))
    project.edit_code("fit(X, y)", f"fit(X[['a', 'b', {HOSTILE!r}]], y)")
    project.run()
    assert project.privacy("audit").exit_code == 0
    assert command("audit", write_files(tmp_path, model, rows, **policy)).exit_code == 0
    # The commands write the first baseline into the policy. `assess` only prints it.
    baseline = yaml.safe_load((tmp_path / "privacy.yml").read_text())["models"]["model.pkl"]
    assessment = assess(model, **rows, **policy, baseline=baseline["baseline"])
    assessment.save(tmp_path / "assessed")
    folders = (project.reports, tmp_path / "privacy-reports/model.pkl", tmp_path / "assessed")
    from_kedro, from_files, from_objects = (comparable(f / "evidence.json") for f in folders)
    assert from_kedro == from_files == from_objects
    assert assessment.verdict == "pass"
    assert project.privacy("gate").exit_code == 0
    assert command("gate", tmp_path / "privacy.yml").exit_code == 0


def test_what_is_saved_verifies_and_is_the_model(tmp_path, assessment, model, rows):
    assessment.save(tmp_path)
    assert command("verify", tmp_path / "model.pkl", tmp_path / "evidence.json").exit_code == 0
    assert (pd.read_pickle(tmp_path / "model.pkl").coef_ == model.coef_).all()
    assert {"report.html", "junit.xml", "summary.md"} <= {path.name for path in tmp_path.iterdir()}


def test_the_tables_say_what_the_evidence_does(assessment):
    findings = assessment.fields["finding"].to_dict()
    assert [findings.pop(name) for name in ("person", "sex")] == ["unused", "unused"]
    features = assessment._evidence.predicate.measured.study.features
    assert findings == {feature.name: feature.finding for feature in features}
    assert assessment.fields.loc["b", "high"] == features[1].loss.high
    assert list(assessment.fields.index[assessment.fields["keep"]]) == ["a", "b"]
    risks = assessment.risks
    assert list(risks) == ["estimate", "low", "high", "baseline"]
    assert risks.loc["singling_out", "estimate"] == 1 and risks.loc["membership", "baseline"] == 0.5


def test_a_notebook_shows_the_report_and_a_hostile_name_stays_text(assessment):
    shown = assessment._repr_html_()
    assert "Data minimisation report" in shown and "pass baseline=" in shown
    assert HOSTILE not in unescape(shown)
    assert repr(assessment).startswith("model: Passes the team's policy")


def test_a_models_file_is_what_the_evidence_is_about_and_kedro_is_never_imported(tmp_path):
    table = people(100)
    table.to_csv(tmp_path / "people.csv", index=False)
    model = LogisticRegression().fit(table[["a", "b"]][:70], table["y"][:70])
    joblib.dump(model, tmp_path / "model.joblib", compress=3)
    program = (
        "import sys, pandas, kedro_privacy\n"
        "table = pandas.read_csv('people.csv')\n"
        "rows = dict(train=(table[:70], 'y'), test=(table[70:], 'y'))\n"
        "found = kedro_privacy.assess('model.joblib', **rows)\n"
        "found.save('out')\n"
        "assert 'kedro' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert not (tmp_path / "out/model.pkl").exists()
    result = command("verify", tmp_path / "model.joblib", tmp_path / "out/evidence.json")
    assert result.exit_code == 1 and "is the model" in result.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"limit": {}}, "Did you mean 'limits'"),
        ({"train": people()}, "as a pair"),
        ({"contracts": {"train": "absent.yml"}}, "absent.yml cannot be read"),
        ({"sensitive": ["gender"]}, "names 'gender'"),
    ],
)
def test_a_wrong_argument_is_named(model, rows, arguments, message):
    with pytest.raises(PrivacyError, match=message):
        assess(model, **rows | arguments)


def test_files_as_a_spreadsheet_saves_them_and_a_gate_that_sees_them_change(tmp_path):
    table = people(300)
    model = LogisticRegression().fit(table[["a", "b"]][:200], table["y"][:200])
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    for name, part in (("train", table[:200]), ("test", table[200:])):
        text = part.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
        (tmp_path / f"{name}.csv").write_text(f"Export\n\n{text};;;\n", encoding="utf-8-sig")
    entry = {split: {"X": f"{split}.csv", "y": f"{split}.csv"} for split in ("train", "test")}
    policy, reports = tmp_path / "privacy.yml", tmp_path / "out"
    entry |= {"label": "y", "declared": DECLARED}
    policy.write_text(yaml.safe_dump({"models": {"model.pkl": entry}}))
    assert command("gate", policy, "--output", reports).exit_code == 3
    assert command("audit", policy, "--output", reports).exit_code == 0
    score = balanced_accuracy_score(table["y"][200:], model.predict(table[["a", "b"]][200:]))
    baseline = yaml.safe_load(policy.read_text())["models"]["model.pkl"]["baseline"]
    assert baseline == pytest.approx(score, abs=1e-5)
    assert command("gate", policy, "--output", reports).exit_code == 0
    table[210:].to_csv(tmp_path / "test.csv", index=False)
    assert command("gate", policy, "--output", reports).exit_code == 3


@pytest.mark.parametrize("column", ["person", "copy of person", "outcome"])
def test_a_model_that_reads_the_id_or_the_label_under_any_name_is_blocked(column):
    table = people(200)
    table = table.assign(**{"copy of person": table["person"], "outcome": 1 - table["y"]})
    rows = splits(table.drop(columns="y"), table["y"])
    model = LogisticRegression().fit(rows["train"][0][["a", column]], rows["train"][1])
    found = assess(model, **rows, subject="person")
    assert found.checks.loc["inputs", "status"] == "fail"
    assert repr(column) in found.checks.loc["inputs", "reason"]
    assert found.checks.loc["utility", "status"] == "not_applicable"


@pytest.mark.parametrize("stored_sparse", [True, False])
def test_a_model_that_was_trained_on_sparse_rows_is_scored_on_sparse_rows(stored_sparse):
    rng = np.random.default_rng(0)
    flag, value = (rng.random(400) < 0.4) * 1.0, rng.normal(5, 1, 400)
    X, y = np.c_[value, flag], (value + 0.7 * flag + rng.normal(0, 0.2, 400) > 5.3).astype(int)
    rows = splits(sparse.csr_matrix(X), y)
    model = XGBClassifier(n_estimators=5, max_depth=3, n_jobs=1).fit(*rows["train"])
    X_test, y_test = rows["test"]
    true, dense = (
        balanced_accuracy_score(y_test, model.predict(X)) for X in (X_test, X_test.toarray())
    )
    found = assess(model, **(rows if stored_sparse else splits(X, y)))
    assert found._evidence.predicate.measured.test_score.estimate == true > dense + 0.05


def test_a_frozen_part_is_refitted_so_that_held_out_rows_are_new_to_it():
    frozen = pytest.importorskip("sklearn.frozen")
    table = people(700)
    X, y = table[["a", "b"]], table["y"]
    tree = DecisionTreeClassifier(random_state=0).fit(X[:400], y[:400])
    model = CalibratedClassifierCV(frozen.FrozenEstimator(tree)).fit(X[400:500], y[400:500])
    assert model.score(X[:400], y[:400]) == 1
    found = assess(model, train=(X[:400], y[:400]), test=(X[500:], y[500:]))
    assert found._evidence.predicate.measured.study.result.before.score.high < 0.9


@pytest.mark.parametrize("searched", [False, True])
def test_our_copies_of_a_perturber_spend_nothing_wherever_it_sits(tmp_path, searched):
    table, ledger = people(150), PrivacyLedger(tmp_path / "ledger.sqlite", epsilon=100)
    noise = LDPPerturber(Numeric(-4, 4), epsilon=1, ledger=ledger)
    model = make_pipeline(
        make_column_transformer((noise, ["a"]), remainder="passthrough"), LogisticRegression()
    )
    if searched:
        model = GridSearchCV(model, {"logisticregression__C": [1]}, cv=2)
    rows = splits(table[["a", "b"]], table["y"])
    model.fit(*rows["train"])
    before = ledger.spent.epsilon
    assess(model, **rows)
    assert ledger.spent.epsilon == before
    model.predict(rows["test"][0])
    assert ledger.spent.epsilon == before + 1


def test_values_given_as_sensitive_are_refused_and_not_quoted(model, rows):
    with pytest.raises(PrivacyError, match="sensitive") as refusal:
        assess(model, **rows, sensitive=pd.Series(["Zorblax", "Quux"] * 135))
    assert "Zorblax" not in str(refusal.value)
