"""Under a schema, one person's row reaches a release through the noised values and nothing else."""

import json

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from kedro_privacy import (
    Categorical,
    Date,
    Numeric,
    PrivacyError,
    PrivacyLedger,
    ValidationAuditor,
    audit_release,
    check_preprocessing,
    release_for_audit,
)
from kedro_privacy.audit import explaining, preprocessing, release_builder
from kedro_privacy.audit.column_types import ColumnType
from kedro_privacy.audit.release_builder import ReleaseBuilder

ROWS = 200
SCHEMA = {
    "visits": Numeric(0, 10, missing=True),
    "diagnosis": Categorical(["flu", "none", "hiv"]),
    "ward": Categorical([1, 2, 3], missing=True),
    "seen": Date("2020-01-01", "2026-01-01"),
}
GROUPS = {"band": Categorical([1, 2, 3], missing=True)}
PROBES = {"invented": {"visits": 5, "diagnosis": "hiv", "ward": 3, "seen": "2024-02-03"}}


class Lenient:
    """It decides by the values, whatever their types."""

    classes_ = np.array([0, 1])

    def predict_proba(self, X):
        visits, ward = (pd.to_numeric(X[name].astype(object)) for name in ("visits", "ward"))
        late = pd.to_datetime(X["seen"].astype(object)).dt.year > 2022
        pull = (
            visits.fillna(5) - 6 + 2 * (X["diagnosis"].astype(object) == "hiv") + (ward == 2) + late
        )
        chance = 1 / (1 + np.exp(-pull.to_numpy(float)))
        return np.column_stack([1 - chance, chance])

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.5).astype(int)


def patients():
    """Nobody has hiv or a blank, is on ward 3 or is in band 3."""
    rng = np.random.default_rng(0)
    return {
        "visits": rng.integers(0, 11, ROWS).tolist(),
        "diagnosis": rng.choice(["flu", "none"], ROWS).tolist(),
        "ward": rng.integers(1, 3, ROWS).tolist(),
        "seen": rng.choice(["2021-03-04", "2024-05-06"], ROWS).tolist(),
        "band": rng.integers(1, 3, ROWS).tolist(),
        "y": rng.integers(0, 2, ROWS).tolist(),
        "who": (np.arange(ROWS) // 2).tolist(),
    }


STORAGE = {
    "inferred": pd.Series,
    "object": lambda cells: pd.Series(cells, dtype=object),
    "category": lambda cells: pd.Series(cells).astype("category"),
    "nullable": lambda cells: pd.Series(cells).convert_dtypes(),
    "text": lambda cells: pd.Series(cells).map(str, na_action="ignore"),
}
ODD_ROWS = st.fixed_dictionaries(
    {
        "visits": st.sampled_from([None, 2.5, 7]),
        "diagnosis": st.sampled_from(["hiv", "flu"]),
        "ward": st.sampled_from([None, 3, "2"]),
        "seen": st.sampled_from(["2025-12-31", "2020-01-01"]),
        "band": st.sampled_from([None, 3, " 1"]),
        "y": st.sampled_from([1.0, "0", 1]),
        "who": st.sampled_from([0.0, "0", " 00"]),
    }
)
STORAGES = st.fixed_dictionaries({name: st.sampled_from(list(STORAGE)) for name in patients()})


def stored(cells, storage):
    return pd.DataFrame({name: STORAGE[storage[name]](each) for name, each in cells.items()})


def with_row(row):
    return {name: [row[name], *cells[1:]] for name, cells in patients().items()}


@pytest.fixture
def quick_lime(monkeypatch):
    monkeypatch.setattr(explaining, "DRAWS", 2)
    monkeypatch.setattr(explaining, "_CASES", 6)


def drawn_and_released(table, instead=None):
    """The noised values; and the release, as it would be if they had come out as `instead`."""
    draw, seen = ReleaseBuilder._draw, []

    def intercepted(self):
        seen.append(draw(self))
        return instead or seen[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ReleaseBuilder, "_draw", intercepted)
        release = release_for_audit(
            Lenient(),
            table[list(SCHEMA)],
            table["y"],
            sensitive_features=table["band"],
            sensitive_schema=GROUPS,
            subjects=table["who"],
            schema=SCHEMA,
            probes=PROBES,
            trust="central",
            insecure_seed=3,
        )
    return seen[0], release


def check_neighbours(examples):
    drawn, release = drawn_and_released(pd.DataFrame(patients()))

    @settings(max_examples=examples, phases=[Phase.generate], report_multiple_bugs=False)
    @given(ODD_ROWS, STORAGES)
    def check(row, storage):
        other_drawn, other = drawn_and_released(stored(with_row(row), storage), instead=drawn)
        assert other.model_dump() == release.model_dump(), "the release follows the table"
        one, two = json.loads(drawn), json.loads(other_drawn)
        moved = np.abs(np.subtract(one["counts"], two["counts"])).sum() + sum(
            np.abs(np.subtract(one["marginals"][name], two["marginals"][name])).sum()
            for name in SCHEMA
        )
        # One row leaves one count and joins another.
        assert one["rows"] == two["rows"] and moved <= 2, "other rows moved"

    check()


def test_neighbouring_tables_in_any_dtypes_differ_only_through_the_noise(quick_lime):
    check_neighbours(15)


def test_that_check_catches_types_that_are_read_from_the_table(quick_lime, monkeypatch):
    def from_table(self):
        dtypes = self._table.dtypes
        return {name: ColumnType.like(domain, dtypes[name]) for name, domain in SCHEMA.items()}

    monkeypatch.setattr(ReleaseBuilder, "_types", property(from_table))
    with pytest.raises(AssertionError, match="the release follows the table"):
        check_neighbours(15)


def test_that_check_catches_a_person_whose_id_has_two_spellings(quick_lime, monkeypatch):
    monkeypatch.setattr(release_builder, "person_codes", lambda ids: pd.factorize(ids)[0])
    with pytest.raises(AssertionError, match="other rows moved"):
        check_neighbours(15)


def wards(rows=1500):
    """The label follows ward 20 and `kind`, and neither `floor` nor `weight`."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "floor": rng.integers(1, 4, rows),
            "weight": rng.random(rows),
            "ward": rng.choice([10, 20, 30], rows),
            "kind": rng.choice(["b", "a", "c"], rows),
        }
    )
    return X, ((X["ward"] == 20) | (X["kind"] == "a")).astype(int)


WARDS = {
    "floor": Categorical([1, 2, 3]),
    "weight": Numeric(0, 1),
    "ward": Categorical([10, 20, 30]),
    "kind": Categorical(["a", "b", "c"]),
}
CATEGORIES = {"ward": "category", "kind": "category"}
WHOLE = {"ward": Numeric(10, 30)}


def as_text(X):
    return X.astype(str)


def encoded(*steps):
    encoder = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(make_column_transformer((encoder, ["ward", "kind"])), LogisticRegression())


def catboost():
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(10, cat_features=["ward", "kind"], **quiet)


def lightgbm():
    return LGBMClassifier(n_estimators=10, verbose=-1)


@pytest.mark.parametrize(
    ("model", "dtypes", "domains"),
    [
        (XGBClassifier(n_estimators=10, enable_categorical=True), CATEGORIES, {}),
        (lightgbm(), CATEGORIES, {}),
        (lightgbm(), CATEGORIES | {"ward": pd.CategoricalDtype([10, 20, 30], ordered=True)}, {}),
        (GridSearchCV(lightgbm(), {"max_depth": [3]}, cv=2), CATEGORIES, {}),
        (HistGradientBoostingClassifier(categorical_features="from_dtype"), CATEGORIES, {}),
        (catboost(), {}, {}),
        (catboost(), {}, WHOLE),
        (encoded(), {}, WHOLE),
        (encoded(FunctionTransformer(as_text)), {"ward": float}, {}),
    ],
)
def test_a_model_that_needs_certain_types_gets_them(model, dtypes, domains, quick_lime):
    X, y = wards()
    X = X.astype(dtypes)
    probes = {"case": {"floor": 1, "weight": 0.5, "ward": 20, "kind": "b"}}
    release = release_for_audit(
        model.fit(X, y), X, y, schema=WARDS | domains, probes=probes, epsilon=8, insecure_seed=0
    )
    found = release.explanations
    assert {each.feature for each in found.features[:2]} == {"ward", "kind"}
    assert found.features[1].weight > 3 * found.features[2].weight
    real = X[(X["ward"] == 20) & (X["kind"] == "b") & (X["floor"] == 1)].assign(weight=0.5)
    assert found.probes[0].output == pytest.approx(model.predict_proba(real)[0, 1], abs=1e-3)
    assert audit_release(release).overall["accuracy_score"].estimate > 0.98


def test_a_blank_that_changes_everyones_decision_is_refused_and_spends_nothing(
    tmp_path, quick_lime
):
    X, y = wards()
    model = encoded(FunctionTransformer(as_text)).fit(X, y)
    ledger = PrivacyLedger(tmp_path / "ledger", epsilon=8)
    options = {
        "schema": WARDS | {"ward": Categorical([10, 20, 30], missing=True)},
        "ledger": ledger,
    }
    blank = X.assign(ward=X["ward"].mask(X.index == 0))
    assert (model.predict(blank) != model.predict(X)).sum() > 100
    with pytest.raises(PrivacyError, match="decides differently when 'ward'"):
        release_for_audit(model, blank, y, **options)
    assert ledger.spent.epsilon == 0
    fixed = release_for_audit(model, blank.astype({"ward": "Int64"}), y, **options, insecure_seed=0)
    assert audit_release(fixed).overall["accuracy_score"].estimate > 0.95


def test_a_model_that_reads_category_codes_needs_the_schemas_order(quick_lime):
    X, y = wards()
    X = X[["weight", "kind"]].astype({"kind": "category"})
    codes = FunctionTransformer(lambda X: X.assign(kind=X["kind"].cat.codes))
    model = make_pipeline(codes, LogisticRegression()).fit(X, y)
    assert release_for_audit(model, X, y, schema=WARDS).explanations.features[0].feature == "kind"
    # One row's new category sorts first, and shifts everyone's code.
    shifted = X.assign(kind=pd.Categorical(["A", *X["kind"][1:]]))
    with pytest.raises(PrivacyError, match="in that order"):
        release_for_audit(model, shifted, y, schema=WARDS)


def test_values_that_the_schema_lacks_or_spells_otherwise_are_audited_as_they_are(quick_lime):
    X, y = wards()
    model = encoded().fit(X, y)
    X["kind"] = X["kind"].mask(X.index % 2 == 0, X["kind"].str.upper()).astype("category")
    options = {"epsilon": 9, "trust": "central", "insecure_seed": 0}
    release = release_for_audit(model, X, y, schema=WARDS, **options)
    found = audit_release(release).overall["accuracy_score"]
    assert found.low < model.score(X, y) < found.high < 0.95


def test_the_models_digest_does_not_record_its_work_on_the_rows():
    X, y = wards()
    X = X[["floor", "weight"]]
    digests = {
        release_for_audit(KNeighborsClassifier().fit(X, y), rows, y).model_digest
        for rows in (X, X.assign(weight=X["weight"].mask(X.index == 0, 9)))
    }
    assert len(digests) == 1


def test_a_model_that_the_auditor_fits_does_not_pass_on_the_tables_types():
    X, y = wards()
    X, model = X[["floor", "weight"]], make_pipeline(SimpleImputer(), LogisticRegression())
    auditor = ValidationAuditor(model, epsilon=2, random_state=0, insecure_seed=0)
    assert auditor.fit(X, y).release_ == auditor.fit(X.astype(float), y.astype(float)).release_


@pytest.fixture
def reference_tables(monkeypatch):
    tables = []

    def judge(self, model):
        tables.append(self.table)
        return ()

    monkeypatch.setattr(preprocessing.References, "judge", judge)
    sampler = preprocessing.reference_sampler
    monkeypatch.setattr(
        preprocessing, "reference_sampler", lambda *a: sampler(*a).set_params(insecure_seed=0)
    )
    return tables


def test_the_preprocessing_checks_table_does_not_follow_the_real_ones_types(reference_tables):
    X, y = wards()
    declared = encoded()
    model = encoded().fit(X, y)
    X["kind"] = X["kind"].replace("c", "b")
    for dtypes in ({}, {"kind": "category", "floor": float, "ward": "category"}):
        options = {"steps": ["columntransformer"], "schema": WARDS | WHOLE, "epsilon": 4}
        check_preprocessing(model, X.astype(dtypes), y, declared=declared, **options)
    pd.testing.assert_frame_equal(*reference_tables)
    assert set(reference_tables[1]["kind"]) == {"a", "b", "c"}


def test_references_get_the_categories_that_a_selector_by_dtype_took(reference_tables):
    X, y = wards()
    X = X.astype(CATEGORIES)
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), make_column_selector(dtype_include="category"))
    )
    model = Pipeline([("c", columns), ("scale", StandardScaler()), ("m", LogisticRegression())])
    options = {"steps": ["scale"], "schema": WARDS, "epsilon": 4}
    check_preprocessing(model.fit(X, y), X, y, declared=model, **options)
    assert list(reference_tables[0].select_dtypes("category")) == ["ward", "kind"]
