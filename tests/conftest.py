import os

# Before any library reads them. Tests run two at a time, so each gets one thread.
os.environ["MPLBACKEND"] = "Agg"
os.environ["DO_NOT_TRACK"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.pop("GITHUB_STEP_SUMMARY", None)

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    """A spaceflights project after `kedro run`, `init` and a first audit. Copy it to change it."""
    from projects import spaceflights

    project = spaceflights(tmp_path_factory.mktemp("audited"))
    project.run()
    assert project.privacy("init").exit_code == 0
    project.first_audit = project.privacy("audit")
    assert project.first_audit.exit_code == 0, project.first_audit.output
    return project


@pytest.fixture(scope="session")
def passing(audited, tmp_path_factory):
    """The same, with the declarations typed in and the advice applied."""
    project = audited.copy(tmp_path_factory.mktemp("passing"))
    project.declare()
    project.set_parameters(features=list(project.evidence().predicate.measured.study.result.kept))
    project.run()
    assert project.privacy("audit").exit_code == 0
    return project


@pytest.fixture
def project(passing, tmp_path):
    return passing.copy(tmp_path)
