"""Side information in any container lines up with X, or is refused, at every way in."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kedro_privacy import (
    Categorical,
    FeatureMinimizer,
    LDPSampler,
    Numeric,
    PrivacyError,
    ValidationAuditor,
    audit_release,
    check_preprocessing,
    release_for_audit,
    robustness_curve,
)
from kedro_privacy.tables.alignment import aligned, aligned_table
from kedro_privacy.tables.labeled_data import person_codes

RNG = np.random.default_rng(0)
INDEX = pd.Index(RNG.permutation(400))
SEX = pd.Series(RNG.choice(["F", "M"], 400), INDEX, name="sex")
X = pd.DataFrame({"a": RNG.normal(size=400) + 1.5 * (SEX == "M"), "b": RNG.normal(size=400)}, INDEX)
Y = (X["a"] + X["b"] > 0.7).astype(int)
WHO = pd.Series(np.arange(400) // 2, INDEX)
MODEL = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, Y)
NUMBER = Numeric(-5, 7)

INDEXED = {
    "Series": lambda column: column,
    "DataFrame": lambda column: column.to_frame(),
    "dict": lambda column: {"sex": column},
    "dict of dicts": lambda column: {"sex": column.to_dict()},
    "list": lambda column: [column],
    "tuple": lambda column: (column,),
}
POSITIONAL = {
    "array": lambda column: column.to_numpy(),
    "values": lambda column: column.tolist(),
    "tuple of values": tuple,
    "categorical": lambda column: pd.Categorical(column),
    "dict of arrays": lambda column: {"sex": column.to_numpy()},
    "list of arrays": lambda column: [column.to_numpy()],
    # Like Polars' objects, these have `to_pandas` and no index.
    "Arrow array": lambda column: pa.array(column.tolist()),
    "Arrow table": lambda column: pa.table({"sex": column.tolist()}),
}


def release(X, y=Y, **side):
    return release_for_audit(MODEL, X, y, epsilon=None, **side)


def prefit(X, y=Y, **side):
    return ValidationAuditor(MODEL, prefit=True, explain=False).fit(X, y, **side).release_


def held_out(X, y=Y, **side):
    auditor = ValidationAuditor(LogisticRegression(), explain=False, random_state=0)
    return auditor.fit(X, y, **side).release_


def curve(X, y=Y, **side):
    return robustness_curve(MODEL, X, y, schema=NUMBER, epsilons=[1], **side)


def preprocessing(X, y=Y, **side):
    options = {"declared": MODEL, "steps": ["standardscaler"], "schema": NUMBER, "epsilon": 4}
    return check_preprocessing(MODEL, X, y, **options, **side)


def minimizer(X, y=Y, **side):
    return FeatureMinimizer(LogisticRegression()).fit(X, y, **side)


def sampler(X, y=Y, **side):
    return LDPSampler(NUMBER, 4, label_schema=Categorical([0, 1])).fit_resample(X, y, **side)


SIDE = {"y": Y, "sensitive_features": SEX, "sensitive": SEX, "subjects": WHO, "sample_weight": WHO}
WAYS_IN = [
    (way, name)
    for way, names in {
        release: ["y", "sensitive_features", "subjects"],
        prefit: ["y", "sensitive_features", "subjects"],
        held_out: ["y", "sensitive_features", "subjects", "sample_weight"],
        curve: ["y", "sensitive_features"],
        preprocessing: ["y", "subjects"],
        minimizer: ["y", "subjects", "sensitive"],
        sampler: ["y", "subjects"],
    }.items()
    for name in names
]


@pytest.mark.parametrize(("way", "name"), WAYS_IN)
def test_rows_in_another_order_are_refused_in_every_container(way, name):
    for contain in INDEXED.values():
        with pytest.raises(PrivacyError, match=rf"X and {name}\S* have different indexes"):
            way(X, **{name: contain(SIDE[name].sort_index())})


@pytest.mark.parametrize(("way", "name"), [each for each in WAYS_IN if each[1] != "y"])
def test_where_x_is_an_array_the_others_must_agree_with_each_other(way, name):
    with pytest.raises(PrivacyError, match=rf"y and {name} have different indexes"):
        way(X.to_numpy(), **{name: SIDE[name].sort_index()})


@pytest.mark.parametrize("container", INDEXED | POSITIONAL)
def test_every_container_gives_the_true_gap(container):
    contain = (INDEXED | POSITIONAL)[container]
    side = {"y": contain(Y), "sensitive_features": contain(SEX), "subjects": contain(WHO)}
    truth = np.ptp(pd.Series(MODEL.predict(X), INDEX).groupby(SEX).mean())
    for way in (release, prefit):
        found = audit_release(way(X, **side)).overall["demographic_parity_difference"]
        assert found.estimate == pytest.approx(truth)
    assert held_out(X, **side).counts == held_out(X, sensitive_features=SEX, subjects=WHO).counts
    del side["subjects"]
    exact = curve(X, **side).metrics["estimate"][np.inf]
    assert exact["demographic_parity_difference"] == pytest.approx(truth)


def test_several_columns_keep_their_names_and_types_and_each_is_checked():
    expected = pd.DataFrame({"sex": SEX, "who": WHO})
    for given in ({"sex": SEX, "who": WHO.to_numpy()}, [SEX, WHO.rename("who")]):
        pd.testing.assert_frame_equal(aligned_table(given, "s", 400, INDEX), expected)
    rows = aligned_table(expected.to_numpy().tolist(), "s", 400, INDEX)
    pd.testing.assert_frame_equal(rows, expected.set_axis([0, 1], axis=1))
    with pytest.raises(PrivacyError, match=r"s\['sex'\] and s\['who'\] have different indexes"):
        aligned_table({"sex": SEX, "who": WHO.sort_index()}, "s", 400, None)
    with pytest.raises(PrivacyError, match=r"400 rows but s\['who'\] has 399"):
        aligned_table({"sex": SEX, "who": WHO[1:].to_numpy()}, "s", 400, INDEX)
    with pytest.raises(PrivacyError, match="a single str"):
        aligned_table("sex", "s", 400, INDEX)


def people(ids):
    return person_codes(aligned(ids, "subjects", len(ids), None)).tolist()


def test_spellings_of_a_whole_number_are_one_person():
    assert people([1, 1.0, "1", " 1", "1.0", "001", np.float32(1), "a", "a ", 2]) == [0] * 7 + [
        1,
        1,
        2,
    ]
    assert people([10**16, 1e16, "1e+16"]) == [0, 0, 0]


@pytest.mark.parametrize(
    "ids",
    [
        [2**60, 2**60 + 1, 1.0],
        [str(2**70), str(2**70 + 1), f"{2**70 + 2}.0"],
        ["1.1", "1.10", "1_1", "11", "12e3", "12000"],
    ],
)
def test_ids_that_differ_stay_apart(ids):
    assert people(ids) == list(range(len(ids)))


def test_a_missing_id_in_a_list_of_text_is_not_a_person():
    with pytest.raises(PrivacyError, match="id is missing in 1 row"):
        people(["a", np.nan])
