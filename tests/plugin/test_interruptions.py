"""Runs that are killed, that overlap, or that meet damaged evidence."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kedro_privacy import PrivacyError
from kedro_privacy.assessment.storage import ApprovedModel, ArtifactPath
from kedro_privacy.evidence.formats import load_evidence
from kedro_privacy.evidence.verification import newest_version, verify
from kedro_privacy.report import files
from samples import mutated

MODEL = "data/06_models/regressor.pickle"


class Killed(BaseException):
    pass


@pytest.fixture
def two(audited, passing, monkeypatch):
    """A blocked model and one that passes, each as its file and its evidence."""
    monkeypatch.setattr(files, "html", lambda evidence: evidence.predicate.verdict)
    return [(newest_version(each.root / MODEL), each.evidence()) for each in (audited, passing)]


def publish(model, evidence, folder):
    files.write_reports(evidence, folder / "reports")
    source = ArtifactPath.at(str(model))
    ApprovedModel(source, source.digest(), evidence.to_json()).copy_to(
        ArtifactPath.at(str(folder / "model"))
    )


def verifies(model, evidence):
    try:
        return verify(model, evidence).exit_code == 0
    except PrivacyError:
        return False


def test_wherever_a_run_is_killed_no_blocked_model_verifies(two, tmp_path, monkeypatch):
    """Files change only by being renamed into place, so those are the points that differ."""
    (bad, _), (good, _) = two
    for step in count():
        publish(*two[0], folder := tmp_path / str(step))
        left = iter(range(step))

        def dying(rename, left=left):
            def renamed(*arguments, **options):
                if next(left, None) is None:
                    raise Killed
                return rename(*arguments, **options)

            return renamed

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying(Path.replace))
            patch.setattr(os, "rename", dying(os.rename))
            try:
                publish(*two[1], folder)
                break
            except Killed:
                pass
        assert load_evidence(folder / "reports/evidence.json") in [each for _, each in two]
        assert (folder / "model").read_bytes() == bad.read_bytes()
        for evidence in ("reports/evidence.json", "model.evidence.json"):
            assert not verifies(folder / "model", folder / evidence)
    assert step >= 6 and (folder / "model").read_bytes() == good.read_bytes()
    assert verifies(folder / "model", folder / "model.evidence.json")


def test_two_runs_at_once_leave_one_runs_files(two, tmp_path, monkeypatch):
    write = files.write_atomically

    def slowly(path, content):
        write(path, content)
        time.sleep(0.3 * (content == "blocked"))

    monkeypatch.setattr(files, "write_atomically", slowly)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(publish, *two[0], tmp_path)
        while not (tmp_path / "reports/report.html").exists() and not first.done():
            time.sleep(0.01)
        publish(*two[1], tmp_path)
    verdict = load_evidence(tmp_path / "reports/evidence.json").predicate.verdict
    assert (tmp_path / "reports/report.html").read_text() == verdict
    subject = load_evidence(tmp_path / "model.evidence.json").subject[0].digest["sha256"]
    assert subject == ArtifactPath.at(str(tmp_path / "model")).digest()


@settings(max_examples=200)
@given(data=st.data())
def test_any_evidence_gives_a_verdict_or_our_error(passing, tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "any-evidence.json"
    statement = json.loads((passing.reports / "evidence.json").read_text())
    part = data.draw(st.sampled_from(["measured", "policy", "checks"]))
    statement["predicate"][part] = data.draw(mutated(statement["predicate"][part]))
    path.write_text(json.dumps(data.draw(st.just(statement) | mutated(statement))))
    assert verifies(newest_version(passing.root / MODEL), path) in (True, False)
