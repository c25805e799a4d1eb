"""Fields in whole audits: through `assess`, and on a project like Kedro's starter."""

import numpy as np
import pandas as pd
import pytest
from kedro.io import DataCatalog
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from kedro_privacy import assess
from kedro_privacy.assessment.api import in_memory, pickled
from kedro_privacy.assessment.fields.survey import FieldSurvey
from kedro_privacy.core.errors import ConfigError
from kedro_privacy.plugin.lineage import with_all_columns
from kedro_privacy.plugin.project import Project
from starter import ROLES, starter


@pytest.fixture(scope="module")
def case():
    """A Pipeline whose own step leaves out `contact` and `shoe`. Only `income` tells y."""
    rng = np.random.default_rng(0)
    raw = pd.DataFrame(
        {
            "income": rng.normal(size=800),
            "shoe": rng.integers(36, 46, 800),
            "contact": [f"zebulon{i}@example.org" for i in range(800)],
            "creed": rng.choice(["one", "two", "three"], 800),
        }
    )
    X, y = pd.get_dummies(raw, columns=["creed"]), raw["income"] + rng.normal(0, 0.2, 800)
    select = FunctionTransformer(lambda X: X.drop(columns=["contact", "shoe"], errors="ignore"))
    model = make_pipeline(select, LinearRegression()).fit(X[:600], y[:600])
    return model, {"train": (X[:600], y[:600]), "test": (X[600:], y[600:])}


def test_assess_speaks_of_fields_and_no_value_reaches_its_files(case, tmp_path):
    model, rows = case
    policy = {"require_reasons": True, "marks": {"creed": "religion or beliefs"}}
    found = assess(model, **rows, threshold=0.05, fields=policy, audit={"explain": False})
    assert found.fields[["finding", "keep", "role"]].T.to_dict("list") == {
        "income": ["needed", True, "feature"],
        "shoe": ["unused", False, "unused"],
        "contact": ["unused", False, "unused"],
        "creed": ["removable", False, "feature"],
    }
    assert found.fields["mark"].dropna().to_dict() == {
        "contact": "e-mail address",
        "creed": "religion or beliefs",
    }
    reasons = found.checks["reason"]
    assert "model: 'creed'. Take" in reasons["necessity"]
    assert "categories: 'contact'" in reasons["fields"] and "needed: 'creed'" in reasons["fields"]
    found.save(tmp_path)
    assert not any(b"zebulon" in path.read_bytes() for path in tmp_path.iterdir())


def test_the_minimiser_is_told_of_blocks_marks_and_justified_fields(case):
    model, rows = case
    policy = {"justifications": {"creed": "By law"}, "fields": {"marks": {"creed": "health"}}}
    job = in_memory("model", pickled(model), rows | policy)
    told = FieldSurvey(job.inputs, job.as_stored.train.names).inform(job.as_stored).inputs.policy
    block = ("creed_one", "creed_three", "creed_two")
    assert list(told.feature_groups.values()) == [block]
    assert told.declared.special_categories == ("contact", *block)
    assert all(map(told.justifies, block))


def test_an_unknown_kind_is_refused_with_the_known_ones(case):
    with pytest.raises(ConfigError, match="'e-mail address'"):
        assess(case[0], **case[1], fields={"marks": {"contact": "email"}})


def test_a_kedro_audit_lists_the_raw_tables_fields(audited):
    found = audited.evidence().predicate.measured.inventory
    roles = {field.name: field.roles for field in found.fields}
    assert (roles["shuttle_id"], roles["owner"], roles["price"]) == ((), (), ("label",))
    assert "join key" in roles["companies.company_id"] and found.gaps == ()
    assert "unused by this model: 'shuttle_id', 'owner'" in audited.first_audit.output


def test_a_column_that_the_catalog_does_not_load_is_still_seen(tmp_path):
    (path := tmp_path / "people.csv").write_text("mail,id,age\np@example.org,1,30\n")
    options = {"usecols": ["id", "age"], "index_col": 0}
    entry = {"type": "pandas.CSVDataset", "filepath": str(path), "load_args": options}
    project = Project(tmp_path, DataCatalog.from_config({"people": entry}))
    assert list(with_all_columns(project, "people")) == ["mail", "id", "age"]


@pytest.mark.slow
def test_the_starters_28_fields_get_their_true_roles_and_nothing_is_trained_or_saved(tmp_path):
    project = starter(tmp_path, 1200)
    project.run()
    project.privacy("init")
    assert project.policy["fields"] == {"require_reasons": True}
    project.set_policy(subject=None, audit={"explain": False})
    stored = {path: path.read_bytes() for path in (project.root / "data").rglob("*.*")}
    assert project.privacy("audit").exit_code == 0
    fields = project.evidence().predicate.measured.inventory.fields
    assert {field.name: ", ".join(field.roles) or "unused" for field in fields} == ROLES
    assert (project.root / "trained.log").read_text() == "trained\n"
    assert {path: path.read_bytes() for path in stored} == stored
    page = (project.reports / "report.html").read_text()
    assert all(f"<td>{field.column}" in page for field in fields)


@pytest.mark.slow
def test_a_node_upstream_that_trains_is_not_run_again(tmp_path):
    project = starter(tmp_path, 1200)
    project.edit_code(
        "    return shuttles\n",
        "    LinearRegression().fit(shuttles[['crew']], shuttles['engines'])\n"
        "    return shuttles\n",
    )
    project.run()
    project.privacy("init")
    project.set_policy(subject=None, audit={"explain": False})
    assert project.privacy("audit").exit_code == 0
    found = project.evidence().predicate.measured.inventory
    assert found.gaps == ("The node clean_shuttles was not traced: it trains a model.",)
    own = [field for field in found.fields if "shuttles" in field.tables]
    assert [field.roles for field in own] == [("not traced",)] * 13
