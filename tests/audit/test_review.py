"""The auditor's side: a file and a command."""

import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from kedro_privacy import AuditRelease, Categorical, PrivacyError, audit_release, release_for_audit
from kedro_privacy.audit.release import MAX_BYTES, release_text
from kedro_privacy.core.digests import digest_value
from kedro_privacy.plugin.cli import standalone
from projects import HOSTILE
from samples import Echo, applicants, mutated


@pytest.fixture(scope="module")
def release():
    X, y = applicants(20_000)
    groups = X["sex"].replace("F", HOSTILE).rename(HOSTILE)
    schema = {HOSTILE: Categorical([HOSTILE, "M"])}
    return release_for_audit(Echo(), X, y, sensitive_features=groups, sensitive_schema=schema)


def run(*arguments):
    return CliRunner().invoke(standalone, list(map(str, arguments)))


def test_review_writes_the_report_and_exits_by_the_limits(release, tmp_path):
    path = tmp_path / "release.json"
    release.save(path)
    assert AuditRelease.load(path) == release
    assert run("review", path, "--limit", "accuracy=0.8").exit_code == 0
    assert run("review", path, "--limit", "demographic_parity_difference=0.1").exit_code == 1
    page = path.with_suffix(".html").read_text()
    assert "attested by the holder" in page and HOSTILE not in page and "&lt;script&gt;" in page
    assert run("review", path, "--limit", "accuracy=80").exit_code == 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: text.replace('"epsilon": 4', '"epsilon": 2'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer format"),
        (lambda text: text + " " * MAX_BYTES, "over the limit"),
        (lambda _: "[" * 100_000, "damaged"),
    ],
)
def test_a_damaged_file_is_refused(release, tmp_path, damage, message):
    (tmp_path / "bad.json").write_text(damage(release_text(release)))
    result = run("review", tmp_path / "bad.json")
    assert result.exit_code == 3 and message in " ".join(result.output.split())
    assert not (tmp_path / "bad.html").exists()


@given(data=st.data())
def test_any_content_gives_a_report_or_our_error(release, tmp_path_factory, data):
    stored, path = json.loads(release_text(release)), tmp_path_factory.getbasetemp() / "any.json"
    body = data.draw(mutated(stored["release"]))
    path.write_text(json.dumps(stored | {"release": body, "checksum": digest_value(body)}))
    try:
        outcome = audit_release(AuditRelease.load(path), {"accuracy": 0.5}).verdict
    except PrivacyError:
        outcome = "refused"
    assert outcome in ("pass", "fail", "inconclusive", "refused")


def test_saving_exact_counts_warns(tmp_path):
    with pytest.warns(match="not differentially private"):
        release_for_audit(Echo(), *applicants(), epsilon=None).save(tmp_path / "release.json")


def test_plan_needs_fewer_people_as_epsilon_grows_and_plots(tmp_path):
    plot = tmp_path / "plan.png"
    result = run("plan", "--groups", "33%, 67%", "--limit", "0.1", "--plot", plot)
    lines = [line for line in result.output.splitlines() if ": about" in line]
    needed = [int(line.split("about ")[1].split()[0].replace(",", "")) for line in lines]
    assert len(needed) == 6 and needed == sorted(needed, reverse=True)
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert run("plan", "--groups", "1", "--limit", "0.1").exit_code == 2
