import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from kedro_privacy.core.errors import EvidenceError
from kedro_privacy.plugin.cli import standalone
from kedro_privacy.plugin.storage import Release, Stored

MODEL = "data/06_models/regressor.pickle"


def verify(model, evidence):
    return CliRunner().invoke(standalone, ["verify", str(model), str(evidence)])


def test_only_the_version_that_passed_verifies(passing):
    older, newer = sorted((passing.root / MODEL).glob("*/regressor.pickle"))
    evidence = passing.reports / "evidence.json"
    assert verify(newer, evidence).exit_code == 0
    assert verify(passing.root / MODEL, evidence).exit_code == 0
    assert verify(older, evidence).exit_code == 3
    assert verify(passing.root / "absent", evidence).exit_code == 3


def test_it_needs_no_project_and_loads_no_model(passing, tmp_path):
    program = (
        "import sys; from kedro_privacy.plugin.cli import standalone\n"
        "try: standalone(sys.argv[1:])\n"
        "finally: assert not {'sklearn', 'pandas', 'kedro'} & set(sys.modules)"
    )
    arguments = ["verify", passing.root / MODEL, passing.reports / "evidence.json"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], cwd=tmp_path, check=False)
    assert done.returncode == 0


def test_a_blocked_model_fails_even_if_the_verdict_is_edited(audited, tmp_path):
    statement = json.loads((audited.reports / "evidence.json").read_text())
    statement["predicate"] |= {"verdict": "pass", "checks": []}
    (tmp_path / "edited.json").write_text(json.dumps(statement))
    assert verify(audited.root / MODEL, audited.reports / "evidence.json").exit_code == 1
    assert verify(audited.root / MODEL, tmp_path / "edited.json").exit_code == 1


def test_evidence_that_the_gate_found_stale_does_not_verify(project):
    project.set_policy(limits={"identification": 0.001})
    project.privacy("gate")
    assert verify(project.root / MODEL, project.reports / "evidence.json").exit_code == 3


def test_a_newer_format_asks_for_an_upgrade(passing, tmp_path):
    (tmp_path / "next.json").write_text('{"predicate": {"version": 2}}')
    assert "Upgrade" in verify(passing.root / MODEL, tmp_path / "next.json").output


@pytest.mark.parametrize("remote", [False, True])
def test_a_folder_is_released_whole_and_a_failure_keeps_the_last_release(tmp_path, remote):
    (tmp_path / "model/inner").mkdir(parents=True)
    weights = tmp_path / "model/inner/weights"
    source = Stored.at(str(tmp_path / "model"))
    target = Stored.at(f"{'memory://' * remote}{tmp_path}/out/model")
    for content in (b"first", b"second"):
        weights.write_bytes(content)
        Release(source, source.digest(), "{}").copy_to(target)
        assert target.fs.cat(f"{target.path}/inner/weights") == content
    passed = source.digest()
    weights.rename(weights.with_name("other"))
    with pytest.raises(EvidenceError, match="changed"):
        Release(source, passed, "{}").copy_to(target)
    assert target.digest() == passed
    assert len([n for n in target.fs.find(f"{tmp_path}/out") if not n.endswith(".lock")]) == 2
