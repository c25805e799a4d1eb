import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, ShuffleSplit

from kedro_privacy.tables.labeled_data import labeled_data
from kedro_privacy.tables.splits import blocks, partition


def data(rows=300, people=10, seed=0):
    rng = np.random.default_rng(seed)
    y, ids = rng.integers(0, 3, rows), rng.integers(0, people, rows)
    return labeled_data(np.zeros((rows, 1)), y, classify=True, subjects=ids)


@given(st.integers(50, 400), st.integers(1, 500), st.integers(0, 99), st.booleans())
def test_no_stage_is_tested_on_rows_that_an_earlier_one_scored(rows, people, seed, own):
    cv = ShuffleSplit(3, test_size=0.25, random_state=seed) if own else None
    parts = partition(data(rows, people, seed), cv, seed)
    searched = {row for fold in parts.search for side in fold for row in side}
    tried = {row for fold in parts.selection_folds for side in fold for row in side}
    assert searched.isdisjoint(parts.confirm.test)
    assert all(set(fold.test).isdisjoint(parts.confirm.test) for fold in parts.selection_folds)
    assert {*searched, *tried, *np.concatenate(parts.confirm)}.isdisjoint(parts.report.test)
    assert all(set(a).isdisjoint(b) for a, b in (*parts.search, parts.confirm, parts.report))


def test_blocks_follow_row_order_within_a_person_and_class():
    rows = data()
    block = blocks(rows, seed=0)
    for person in range(10):
        assert (np.diff(block[(rows.people == person) & (rows.y == 1)]) >= 0).all()
    assert np.bincount(block) == pytest.approx([60] * 5, abs=10)


def test_a_group_splitter_holds_out_whole_people():
    rows = data()
    train, test = partition(rows, GroupKFold(3), seed=0).report
    assert set(rows.people[train]).isdisjoint(rows.people[test])
