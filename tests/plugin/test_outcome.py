"""Whatever happens to the gate reaches its reader."""

import pickle

import pytest
from kedro.io import DataCatalog
from sklearn.linear_model import LinearRegression

from kedro_privacy.assessment.model_assessment import ModelAssessment
from kedro_privacy.plugin.compat import get_dataset
from kedro_privacy.plugin.datasets import CatalogRecipe, ReleasedModelDataset, register
from projects import one_line
from shop import shop

MODEL = "data/06_models/regressor.pickle"


def still_passes(project):
    verified = project.privacy("verify", MODEL, project.reports / "evidence.json").exit_code == 0
    return verified or any("Passes" in path.read_text() for path in project.reports.iterdir())


def raising(error):
    def method(*_):
        raise error

    return method


def test_a_gate_that_cannot_open_the_project_withdraws_the_last_pass(project):
    catalog = (project.root / "conf/base/catalog.yml").read_text()
    project.write("conf/base/catalog.yml", "a: [")
    assert project.privacy("gate").exit_code == 2 and not still_passes(project)
    project.write("conf/base/catalog.yml", catalog)
    assert project.privacy("gate").exit_code == 0 and still_passes(project)


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt(), 130), (MemoryError(), 3)])
def test_so_does_one_that_is_stopped_and_its_code_is_not_that_of_a_block(
    project, monkeypatch, error, code
):
    monkeypatch.setattr(ModelAssessment, "fingerprint", raising(error))
    assert project.privacy("audit").exit_code == code and still_passes(project)
    assert project.privacy("gate").exit_code == code and not still_passes(project)


def test_the_gate_prints_its_cautions_and_names_a_model_that_the_policy_omits(project, tmp_path):
    (project.root / "data/old.pkl").write_bytes(pickle.dumps(LinearRegression().fit([[1]], [1])))
    (project.root / "data/blank.pkl").write_bytes(pickle.dumps(LinearRegression()))
    for name in ("old", "blank"):
        entry = {"type": "pickle.PickleDataset", "filepath": f"data/{name}.pkl"}
        project.set_catalog(**{f"{name}_model": entry})
    summary = tmp_path / "summary.md"
    result = project.privacy("gate", env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert result.exit_code == 0
    assert "the model 'old_model', which the policy omits" in one_line(result.output)
    assert "which the policy omits" in summary.read_text()
    for caution in project.evidence().predicate.measured.study.result.notes or [None]:
        assert caution in one_line(result.output)


def test_an_unwritable_folder_is_found_before_the_work_starts(tmp_path, monkeypatch):
    project = shop(tmp_path)
    project.write("data/08_reporting/privacy", "a file")
    monkeypatch.setattr(ModelAssessment, "fingerprint", raising(AssertionError()))
    result = project.privacy("audit")
    assert result.exit_code == 2 and "cannot be written" in one_line(result.output)


@pytest.mark.parametrize(
    ("pattern", "kind", "honoured"),
    [
        ("{name}_privacy_release", "kedro_privacy.plugin.datasets.ReleasedModelDataset", True),
        ("{name}_release", "kedro_privacy.plugin.datasets.ReleasedModelDataset", True),
        ("{name}", "pickle.PickleDataset", False),
    ],
)
def test_a_factory_for_the_release_is_honoured_and_a_catch_all_is_not(
    tmp_path, pattern, kind, honoured
):
    (tmp_path / "conf/base").mkdir(parents=True)
    (tmp_path / "conf/base/privacy.yml").write_text("models: {model: {}}")
    entries = {pattern: {"type": kind, "filepath": "serving/{name}.pkl"}}
    catalog = DataCatalog.from_config(entries)
    register(catalog, tmp_path, CatalogRecipe(entries, {}, {}, None))
    release = get_dataset(catalog, "model_privacy_release")
    assert isinstance(release, ReleasedModelDataset)
    assert ("serving" in release._describe()["filepath"]) == honoured
