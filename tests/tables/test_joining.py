import numpy as np
import pandas as pd
import pytest

from kedro_privacy.tables.joining import UnverifiedJoinError, ids_by_index

rng = np.random.default_rng(0)
SOURCE = pd.DataFrame(
    {
        "id": np.arange(500) * 7,
        "amount": np.where(rng.random(500) < 0.1, np.nan, rng.normal(size=500)),
        "kind": rng.choice(list("abcdefgh"), 500),
        "flag": rng.random(500) < 0.02,
    }
)
CYCLE = SOURCE.assign(kind=np.arange(500) % 20)
TIMED = SOURCE.assign(at=np.arange(500) * 60)
SPLIT = SOURCE.sample(300, random_state=0)


@pytest.mark.parametrize(
    "X",
    [
        SPLIT[["amount", "kind"]],
        SPLIT[["amount"]].fillna(0) * 3 + 1,
        SPLIT[["amount"]].astype("float32"),
        SPLIT[["kind"]].map(ord),
    ],
    ids=["same", "imputed and scaled", "narrowed", "encoded"],
)
def test_rows_that_agree_get_their_own_ids(X):
    assert np.array_equal(ids_by_index(X, SOURCE, "id"), SPLIT["id"])


@pytest.mark.parametrize(
    ("X", "source", "message"),
    [
        (SPLIT[["amount", "kind"]].reset_index(drop=True), SOURCE, "different values"),
        (SPLIT[["amount"]].add_prefix("z_"), SOURCE, "share no column"),
        (SPLIT[["flag"]], SOURCE, "vary too little"),
        (CYCLE[100:].reset_index(drop=True)[["kind"]], CYCLE, "vary too little"),
        (TIMED[100:].reset_index(drop=True)[["at", "kind"]], TIMED, "different values"),
        (SPLIT[["amount"]], SOURCE[:100], "not in the table"),
        (SPLIT[["amount"]], pd.concat([SOURCE, SOURCE]), "duplicates"),
    ],
)
def test_a_join_that_cannot_be_proved_is_refused(X, source, message):
    with pytest.raises(UnverifiedJoinError, match=message):
        ids_by_index(X, source, "id")
