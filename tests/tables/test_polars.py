"""Polars in gives Polars out, with the values that pandas would have got."""

import subprocess
import sys
from datetime import date, datetime, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from kedro_privacy import (
    Categorical,
    CollectionSpec,
    DataContract,
    Date,
    FeatureMinimizer,
    LDPPerturber,
    LDPSampler,
    Numeric,
    PrivacyError,
    feature_minimize,
    release_for_audit,
)
from kedro_privacy.tables.labeled_data import as_frame, as_table, form_of, in_form
from kedro_privacy.tables.levels import Groups, Ranges
from shop import shop

TYPED = pl.DataFrame(
    {
        "id": pl.Series([2**60 + 1, None, 2**60 + 2]),
        "small": pl.Series([1, 2, None], dtype=pl.UInt8),
        "whole": pl.Series([1, 2, 3], dtype=pl.Int16),
        "narrow": pl.Series([0.1, None, 0.7], dtype=pl.Float32),
        "flag": [True, None, False],
        "text": ["a", None, ""],
        "job": pl.Series(["b", None, "a"], dtype=pl.Categorical),
        "band": pl.Series(["low", None, "mid"], dtype=pl.Enum(["low", "mid", "high"])),
        "day": [date(2020, 2, 29), None, date(1500, 1, 1)],
        "midnight": [datetime(2020, 1, 1), None, datetime(2020, 1, 2)],
        "zoned": [datetime(2020, 1, 1, 5, tzinfo=timezone.utc), None, None],
    }
)


def counted(table):
    """A LazyFrame, and a list that grows each time that it is run."""
    runs = []
    return table.lazy().map_batches(lambda rows: runs.append(1) or rows), runs


def task():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"pay": rng.integers(0, 100, 200), "noise": rng.random(200)})
    return X, (X["pay"] > 50).astype(int).rename("y"), pd.Series(np.arange(200) % 10)


@pytest.mark.parametrize("rows", [slice(None), slice(1, 2), slice(0)], ids=["all", "null", "none"])
def test_types_and_values_survive_the_round_trip(rows):
    back = in_form(as_frame(TYPED[rows]), form_of(TYPED))
    assert (back.schema, back.rows()) == (TYPED.schema, TYPED[rows].rows())


def test_a_series_is_a_table_of_one_column_and_no_frame():
    assert as_table(TYPED["id"])["id"].dropna().tolist() == [2**60 + 1, 2**60 + 2]
    with pytest.raises(PrivacyError, match="must be a table"):
        as_frame(TYPED["id"])


def test_a_model_of_arrays_gets_nan_for_null():
    table = TYPED.select("small", "narrow")
    np.testing.assert_array_equal(in_form(as_frame(table), "array"), table.to_numpy())


def test_a_spec_coarsens_a_lazy_table_in_one_run_and_keeps_its_types():
    rules = {
        "whole": Ranges(cuts=[2], values=[1, 3]),
        "small": Groups(groups=[[2, 1]], other=2),
        "band": Groups(groups=[["high"], ["low", "mid"]], other="low"),
        "text": Groups(groups=[["a"], [1, ""]], other=1),
        "day": None,
        "*": None,
    }
    table = TYPED.with_columns(pl.Series("*", [np.nan, None, 1.0]))
    lazy, runs = counted(table)
    expected = [
        pl.Series("whole", [1, 3, 3], pl.Int16),
        pl.Series("small", [2, 2, None], pl.UInt8),
        pl.Series("band", ["low", None, "low"], pl.Enum(["low", "high"])),
        pl.Series("text", ["a", None, "1"]),
        table["day"],
        table.to_series(-1),
    ]
    output = CollectionSpec(rules).transform(lazy)
    assert all(a.equals(b, check_dtypes=True) for a, b in zip(output, expected, strict=True))
    assert output.columns == list(rules) and runs == [1]


def test_the_minimiser_gives_polars_steps_polars_and_chooses_as_for_pandas():
    X, y, ids = task()
    tree = DecisionTreeClassifier()
    in_polars = make_pipeline(FunctionTransformer(lambda table: table.fill_null(0)), tree)
    lazy, runs = counted(pl.from_pandas(X))
    ours = FeatureMinimizer(in_polars, random_state=0).fit(lazy, pl.Series(y), pl.Series(ids))
    assert runs == [1]
    expected = FeatureMinimizer(tree, random_state=0).fit(X, y, ids).transform(X)
    assert list(expected) == ["pay"]
    assert_frame_equal(ours.transform(lazy), pl.from_pandas(expected))


def test_the_perturber_noises_as_for_pandas_and_leaves_the_rest_alone():
    schema = {
        "whole": Numeric(0, 5),
        "job": Categorical(["a", "b"], missing=True),
        "midnight": Date("2019-01-01", "2021-01-01", missing=True),
    }
    rest = [name for name in TYPED.columns if name not in schema]
    perturber = LDPPerturber(schema, 3, passthrough=rest, insecure_seed=0)
    expected = perturber.fit_transform(TYPED.to_pandas())
    lazy, runs = counted(TYPED)
    output = perturber.transform(lazy)
    assert runs == [1]
    assert_frame_equal(output[rest], TYPED[rest])
    assert output[list(schema)].dtypes == [pl.Float64, pl.Categorical, pl.Datetime("us")]
    assert output[list(schema)].rows() == [
        tuple(None if pd.isna(cell) else cell for cell in row)
        for row in expected[list(schema)].itertuples(index=False)
    ]


def test_the_sampler_noises_as_for_pandas():
    X, y, _ = task()
    sampler = LDPSampler(Numeric(0, 100), 3, label_schema=Categorical([0, 1]), insecure_seed=0)
    features, labels = sampler.fit_resample(pl.from_pandas(X).lazy(), pl.Series(y))
    expected = sampler.fit_resample(X, y)
    assert_frame_equal(features, pl.from_pandas(expected[0]))
    assert labels.equals(pl.Series(expected[1]), check_names=True)


def test_a_contract_runs_a_lazy_table_once_and_passes_it_on():
    columns = {
        "id": {"type": "integer", "unique": True, "missing": True},
        "flag": {"type": "boolean", "missing": True},
        "band": {"values": ["low", "mid"], "missing": True},
        "day": {"max": "2020-02-29", "missing": True},
    }
    lazy, runs = counted(TYPED)
    assert DataContract(rules={"columns": columns}).fit_transform(lazy) is lazy
    assert runs == [1]
    with pytest.raises(PrivacyError, match="'small' failed in 1 row"):
        DataContract(rules={"columns": {"small": {"max": 1, "missing": True}}}).validate(lazy)


def test_fitting_and_transforming_run_each_lazy_input_once():
    X, y, ids = task()
    (X, a), (y, b), (ids, c) = (counted(pl.DataFrame(pl.from_pandas(v))) for v in (X, y, ids))
    assert feature_minimize(X, y, ids, 0.01, estimator=DecisionTreeClassifier()).columns == ["pay"]
    assert (a, b, c) == ([1], [1], [1])
    assert LDPPerturber(Numeric(0, 100), 1).fit_transform(X).shape == (200, 2)
    assert a == [1, 1]


def test_a_release_matches_polars_columns_to_the_schema_by_name():
    X, y, _ = task()
    model = DecisionTreeClassifier().fit(X, y)
    options = {"schema": {"noise": Numeric(0, 1), "pay": Numeric(0, 100)}, "insecure_seed": 0}
    ours = release_for_audit(model, pl.from_pandas(X), pl.Series(y), epsilon=9, **options)
    assert ours == release_for_audit(model, X, y, epsilon=9, **options)


@pytest.mark.slow
def test_a_project_whose_model_takes_only_polars_is_audited(tmp_path):
    project = shop(tmp_path)
    project.edit_code(
        'return train_test_split(X, people["y"], test_size=0.3, random_state=seed)',
        'parts = train_test_split(X, people[["y"]], test_size=0.3, random_state=seed)\n'
        "    return [pl.from_pandas(part).lazy() for part in parts]",
    )
    project.edit_code(
        "return MODELS[kind].fit(X, y)",
        "model = make_pipeline(FunctionTransformer(methodcaller('fill_null', 0)), MODELS[kind])\n"
        "    return model.fit(X.collect(), y.collect()['y'])",
    )
    project.edit_code(
        "import pandas as pd",
        "import pandas as pd, polars as pl\nfrom operator import methodcaller\n"
        "from sklearn.pipeline import make_pipeline\n"
        "from sklearn.preprocessing import FunctionTransformer",
    )
    project.run()
    audit = project.privacy("audit")
    assert audit.exit_code == 0, audit.output
    assert project.statuses()["training"] == "pass"


@pytest.mark.slow
def test_polars_is_not_imported_for_pandas():
    code = (
        "import sys, pandas as pd; from kedro_privacy import CollectionSpec;"
        "CollectionSpec({'a': None}).transform(pd.DataFrame({'a': [1]}));"
        "sys.exit('polars' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
