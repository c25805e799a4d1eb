import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from kedro_privacy import BudgetError, LDPPerturber, Numeric, PrivacyError, PrivacyLedger
from projects import HOSTILE, PLANTED_ID, csv, one_line

SCHEMA = "columns:\n  engines: {values: [1, 2, 3, 4]}\n  price: {min: 0, max: 3000}\n"
TERMS = {
    "source": "shuttles",
    "schema": "conf/base/schema.yml",
    "epsilon": 1,
    "subject": "company_id",
    "max_rows": 3,
    "drop": ["shuttle_id", "capacity", "crew", HOSTILE],
}
LEDGER = "data/privacy_ledger.sqlite"


def add_release(project):
    project.edit_code(
        '    return {"__default__": own}',
        "    from kedro_privacy.plugin.pipelines import ldp_release_pipeline\n"
        '    return {"__default__": own, "noise": ldp_release_pipeline("regressor")}',
    )
    project.write("conf/base/schema.yml", SCHEMA)
    project.set_catalog(shared=csv("shared"))
    project.set_policy(budget={"epsilon": 8}, releases={"shared": TERMS})
    return project


def release(project, **terms):
    project.set_policy(releases={"shared": TERMS | terms})
    project.run(pipeline_name="noise")
    return pd.read_csv(project.root / "data/shared.csv")


def spent(project):
    return PrivacyLedger(project.root / LEDGER).spent.epsilon


@pytest.fixture(scope="module")
def released_once(passing, tmp_path_factory):
    project = add_release(passing.copy(tmp_path_factory.mktemp("released")))
    release(project)
    assert project.privacy("audit").exit_code == 0
    return project


@pytest.fixture
def released(released_once, tmp_path):
    return released_once.copy(tmp_path)


def test_the_release_is_capped_and_reaches_the_evidence_and_report(released):
    table = pd.read_csv(released.root / "data/shared.csv")
    assert list(table) == ["engines", "price"] and len(table) == 20 * 3
    assert released.privacy("gate").exit_code == 0
    assert released.statuses()["epsilon"] == "pass"
    for name in ("report.html", "summary.md"):
        assert "for a person epsilon is 3" in (released.reports / name).read_text()
    assert PLANTED_ID.encode() not in (released.root / LEDGER).read_bytes()


def test_unchanged_input_reuses_the_release_even_in_another_order(released):
    first, source = release(released), released.root / "data/01_raw/shuttles.csv"
    header, *lines = source.read_text().splitlines()
    source.write_text("\n".join([header, *lines[::-1]]))
    (released.root / "data/shared.csv").unlink()
    assert release(released).equals(first) and spent(released) == 3
    source.write_text("\n".join([header, *lines[1:]]))
    assert not release(released).equals(first) and spent(released) == 6
    with pytest.raises(BudgetError):
        release(released, epsilon=0.9)
    assert spent(released) == 6


def test_draft_bounds_block_until_confirmed_which_costs_nothing(released):
    released.write("conf/base/schema.yml", SCHEMA.replace("3000}", "3000, draft: true}"))
    with pytest.warns(match="draft"):
        release(released)
    blocked = released.privacy("gate")
    assert blocked.exit_code == 1 and "'price' were read from private data" in blocked.output
    released.write("conf/base/schema.yml", SCHEMA)
    assert released.privacy("gate").exit_code == 0 and spent(released) == 3


def test_the_gate_sees_what_was_spent_after_the_audit(released):
    ledger = PrivacyLedger(released.root / LEDGER)
    ledger.set_budget(9)
    ledger.spend(6, purpose=HOSTILE)
    assert released.privacy("gate").exit_code == 1
    page = (released.reports / "report.html").read_text()
    assert "over the cap" in page and "budget was changed" in page and HOSTILE not in page


def test_a_fresh_ledger_does_not_hide_what_was_spent(released):
    (released.root / LEDGER).unlink()
    shutil.rmtree(released.root / f"{LEDGER}.releases")
    release(released)
    for _ in range(2):
        assert released.privacy("gate").exit_code == 3
        assert released.statuses()["epsilon"] == "error"


def test_a_dataset_that_is_not_the_release_blocks(released):
    raw = pd.read_csv(released.root / "data/01_raw/shuttles.csv")[["engines", "price"]]
    released.write("data/shared.csv", raw.head(60).to_csv(index=False))
    result = released.privacy("gate")
    assert result.exit_code == 3 and "not the release" in one_line(result.output)


@pytest.mark.parametrize(
    ("terms", "schema", "message"),
    [
        ({"drop": []}, SCHEMA, "releases.shared: The schema does not declare"),
        ({}, SCHEMA.replace("1, 2, 3, 4", "one, two"), "nothing was spent"),
        ({}, SCHEMA.replace("3000", "3"), "out of range"),
        ({"contract": "contract.yml"}, SCHEMA, "contract on shuttles does not hold"),
    ],
)
def test_a_mistake_stops_the_run_before_it_spends(released, terms, schema, message):
    released.write("conf/base/schema.yml", schema)
    released.write("contract.yml", "columns: {price: {max: 0}}")
    with pytest.raises(PrivacyError, match=message):
        release(released, **terms)
    assert spent(released) == 3


@pytest.mark.slow
def test_concurrent_runs_pay_once(project):
    command = [Path(sys.executable).with_name("kedro"), "run", "--pipeline", "noise"]
    runs = [subprocess.Popen(command, cwd=add_release(project).root)]
    runs += [subprocess.Popen([*command, "--runner", "ParallelRunner"], cwd=project.root)]
    assert [run.wait() for run in runs] == [0, 0]
    assert spent(project) == 3


def test_a_perturbers_drafts_and_bare_columns_reach_the_gate(released):
    ledger, schema = PrivacyLedger(released.root / LEDGER), {"age": Numeric(0, 9, draft=True)}
    with pytest.warns(match="draft"):
        LDPPerturber(schema, 1, passthrough=["sex"], ledger=ledger).fit_transform(
            pd.DataFrame({"age": [3], "sex": ["F"]})
        )
    said = one_line(released.privacy("gate").output)
    assert "draft bounds for 'age'" in said and "left 'sex' with no noise" in said
    assert released.statuses()["epsilon"] == "fail"
