import multiprocessing
import os
import signal
import sqlite3

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from kedro_privacy import (
    BudgetError,
    LDPPerturber,
    Numeric,
    PrivacyError,
    PrivacyLedger,
    PrivacyWarning,
)
from kedro_privacy.ldp import archive
from kedro_privacy.ldp.guarantee import Guarantee
from kedro_privacy.ldp.ledger import transaction

X = np.random.default_rng(0).random((100, 2))
FORK = multiprocessing.get_context("fork")


@pytest.fixture
def ledger(tmp_path):
    return PrivacyLedger(tmp_path / "people? #1.sqlite", epsilon=8)


def in_processes(runner, count=1):
    processes = [FORK.Process(target=runner) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(60)
    return [process.exitcode for process in processes]


def draw_once(ledger, request="a"):
    guarantee = Guarantee(epsilon=1, columns=("x",))
    return archive.release_once(
        ledger, guarantee, lambda: os.urandom(9), purpose="", topic="t", request=request
    )


def test_an_overspend_is_refused_across_clones_and_charges_nothing(ledger):
    perturber = LDPPerturber(Numeric(0, 1), 3, ledger=ledger).fit(X)
    assert ledger.spent == (0, 0)
    perturber.transform(X)
    clone(perturber).fit_transform(X)
    with pytest.raises(BudgetError, match=r"costs epsilon 3.*spent epsilon 6 of epsilon 8"):
        perturber.transform(X)
    assert PrivacyLedger(ledger.path).remaining == (2, 0)


def test_delta_is_a_budget_too(ledger):
    with pytest.raises(BudgetError):
        LDPPerturber(
            Numeric(0, 1), 1, mechanism="gaussian", delta=1e-9, ledger=ledger
        ).fit_transform(X)


def test_nine_ninths_fit_in_one(tmp_path):
    ledger = PrivacyLedger(tmp_path / "ledger", epsilon=1)
    for _ in range(9):
        ledger.spend(1 / 9)
    with pytest.raises(BudgetError):
        ledger.spend(1e-6)


@pytest.mark.slow
def test_a_parallel_grid_search_is_charged_for_every_transform(ledger):
    pipeline = make_pipeline(
        LDPPerturber(Numeric(0, 1), 0.125, ledger=ledger), LogisticRegression()
    )
    grid = {"logisticregression__C": [0.1, 1, 10]}
    GridSearchCV(pipeline, grid, cv=5, n_jobs=2).fit(X, X[:, 0] > 0.5)
    assert ledger.spent.epsilon == 0.125 * (2 * 15 + 1)


def test_racing_processes_start_one_ledger_and_never_overspend(tmp_path):
    def spend():
        ledger = PrivacyLedger(tmp_path / "ledger", epsilon=5)
        for _ in range(10):
            try:
                ledger.spend(0.25)
            except BudgetError:
                continue
            with (tmp_path / "released").open("a") as released:
                released.write("x")

    assert in_processes(spend, 4) == [0] * 4
    assert len((tmp_path / "released").read_text()) == 20
    assert PrivacyLedger(tmp_path / "ledger").spent.epsilon == 5


def test_a_killed_process_keeps_its_charge_and_frees_the_file(ledger):
    def die():
        with transaction(ledger) as entry:
            entry.add((2.0, 0.0), purpose="", unit="row", insecure=False)
            entry.file.execute("BEGIN")
            entry.file.execute("DELETE FROM draws")
            os.kill(os.getpid(), signal.SIGKILL)

    assert in_processes(die) == [-signal.SIGKILL]
    ledger.spend(1)
    assert ledger.spent.epsilon == 3


def test_racing_processes_share_one_draw(ledger, tmp_path):
    assert in_processes(lambda: (tmp_path / draw_once(ledger).hex()).touch(), 4) == [0] * 4
    assert [path.name for path in tmp_path.glob("?" * 18) if " " not in path.name] == [
        draw_once(ledger).hex()
    ]
    assert len(ledger.draws) == 1


def test_a_deleted_release_is_paid_for_again_and_an_altered_one_is_refused(ledger):
    first = draw_once(ledger)
    next(archive.folder(ledger).iterdir()).unlink()
    assert draw_once(ledger) != first and ledger.spent.epsilon == 2
    next(archive.folder(ledger).iterdir()).write_bytes(b"better")
    with pytest.raises(PrivacyError, match="was altered"):
        draw_once(ledger)


def test_deleting_the_ledger_does_not_reset_it(ledger):
    draw_once(ledger)
    ledger.path.unlink()
    with pytest.raises(PrivacyError, match="cannot be used"):
        ledger.spend(1)
    with pytest.raises(PrivacyError, match="deleted or rolled back"):
        draw_once(PrivacyLedger(ledger.path, epsilon=8))
    with pytest.raises(PrivacyError, match="replaced by another"):
        ledger.spend(1)


def test_the_budget_rises_only_on_the_record(ledger):
    with pytest.raises(PrivacyError, match="opening it does not raise"):
        PrivacyLedger(ledger.path, epsilon=20)
    with pytest.raises(BudgetError):
        PrivacyLedger(ledger.path, epsilon=1).spend(2)
    ledger.set_budget(20)
    ledger.spend(6)
    with pytest.warns(PrivacyWarning, match="total passes 10"):
        PrivacyLedger(ledger.path, epsilon=20).spend(6)


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "text").write_text("not a database, but long enough to look at")
    with sqlite3.connect(tmp_path / "other") as other:
        other.execute("CREATE TABLE customers (name)")
    for name in ("text", "other"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(PrivacyError, match=r"not a (database|privacy ledger)"):
            PrivacyLedger(tmp_path / name, epsilon=1)
        assert (tmp_path / name).read_bytes() == before
