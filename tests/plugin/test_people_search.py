"""Which columns `init` takes for the person, and for the groups that fairness is measured by."""

import numpy as np
import pandas as pd
import pytest

from kedro_privacy.plugin.draft import Draft
from kedro_privacy.plugin.sensitive_search import find_sensitive
from kedro_privacy.plugin.subject_search import find_subject
from projects import csv, one_line
from shop import people, shop

ROWS = np.arange(200)
VISITS = pd.DataFrame({"visit_id": ROWS, "pulse": np.random.default_rng(0).normal(size=200)})


def subject_of(X, **upstream):
    found = Draft("model")
    find_subject(found, (X[:150], X[150:]), upstream)
    return found


@pytest.mark.parametrize("name", ["patient_nbr", "CLIENTNUM", "customerid", "hashed_user_id"])
def test_a_persons_id_goes_before_that_of_the_row(name):
    found = subject_of(VISITS, raw=VISITS.assign(**{name: ROWS // 4}))
    assert found.subject == ("raw", name) and not found.problems


def test_the_rows_id_does_not_stand_in_for_a_persons_that_cannot_be_matched():
    found = subject_of(VISITS, raw=pd.DataFrame({"patient_id": ROWS // 4}))
    assert found.subject is None
    assert found.other_subjects == [("raw", "patient_id"), (None, "visit_id")]


def test_an_id_that_may_be_anythings_is_a_question():
    found = subject_of(VISITS.assign(student=np.where(ROWS % 3, "No", "Yes")))
    assert found.subject == (None, "visit_id") and "Is 'visit_id' a person's" in found.problems[0]


@pytest.mark.parametrize(
    ("names", "drafted", "said"),
    [
        (["age", "bmi"], ["age", "bmi"], ""),
        (["age", "bmi", "glucose", "insulin", "blood_pressure"], ["age"], "too many groups"),
        ([f"age_of_child_{n}" for n in "abcde"], [f"age_of_child_{n}" for n in "abcde"], "1,024"),
    ],
)
def test_columns_that_make_too_many_groups_are_not_drafted_in_silence(names, drafted, said):
    X, found = pd.DataFrame(np.random.default_rng(0).random((200, len(names)))), Draft("model")
    find_sensitive(found, names, [X.set_axis(names, axis=1)], {}, [])
    assert found.sensitive == drafted
    assert said in "".join(found.problems) and bool(said) == bool(found.problems)


def encoded(folder):
    table = people().assign(
        race=np.resize(["p", "q", "r"], 400), sex=np.resize(["f", "m"], 400), diabetes=people()["y"]
    )
    project = shop(folder, table, features=["a", "b", "race"])
    project.edit_code("people[features]", "pd.get_dummies(people[features], drop_first=True)")
    return project


def test_groups_are_drafted_as_collected_though_encoded_combined_or_dropped(tmp_path):
    project = encoded(tmp_path)
    project.edit_code("True)", 'True).assign(a_by_sex=people["a"], sex_by_age=people["b"])')
    project.run()
    project.privacy("init", "--force")
    assert project.policy["sensitive"] == ["sex_by_age", "race", "sex"]


def test_groups_that_cannot_be_matched_are_named_with_the_fix(tmp_path):
    project = encoded(tmp_path)
    project.set_catalog(X_test=csv("X_test"))
    project.run()
    assert "not measured by 'race', 'sex'" in one_line(project.privacy("init", "--force").output)
    assert project.policy["sensitive"] == ["race_q", "race_r"]
    project.set_catalog(X_test={"save_args": {"index": True}, "load_args": {"index_col": 0}})
    project.run()
    project.privacy("init", "--force")
    assert project.policy["sensitive"] == ["race", "sex"]
