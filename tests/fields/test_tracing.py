"""Tracing, on graphs whose true lineage is known from how they are written."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from kedro_privacy.assessment.fields import tracing
from kedro_privacy.assessment.fields.survey import FieldSurvey
from kedro_privacy.assessment.inputs import Inputs
from kedro_privacy.assessment.memory_source import MemorySource
from kedro_privacy.assessment.source import Step
from kedro_privacy.core.errors import ConfigError
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.evidence.record import FeatureAnalysis
from kedro_privacy.plugin.lineage import picked_names
from kedro_privacy.plugin.node_code import NodeCode
from records import SPLITS, analysis

SIDES = ("X_train", "X_test", "y_train", "y_test")


def people(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": rng.permutation(rows),
            "age": rng.integers(10, 80, rows),
            "height": rng.normal(170, 9, rows),
            "weight": rng.normal(70, 9, rows),
            "plan": rng.choice(["basic", "plus", "pro"], rows),
            "note": pd.Series(rng.choice(["a", "b", "c"], rows)).mask(rng.random(rows) < 0.1),
            "y": rng.integers(0, 2, rows),
        }
    )


def split(table):
    return train_test_split(table.drop(columns="y"), table["y"], random_state=0)


class Graph(MemorySource):
    """Nodes are (function, inputs, outputs). All their outputs are stored."""

    def __init__(self, raw, nodes, trainer_takes=()):
        self._steps, data, self._takes = [], dict(raw), list(trainer_takes)
        for function, inputs, outputs in nodes:

            def run(given, function=function, inputs=inputs, outputs=outputs):
                made = function(*(given[name] for name in inputs))
                return dict(zip(outputs, made if len(outputs) > 1 else [made], strict=True))

            texts = tuple(NodeCode.of(function).texts)
            self._steps.append(Step(outputs[0], tuple(inputs), tuple(outputs), run, None, texts))
            data |= run({name: tracing._copied(data[name]) for name in inputs})
        super().__init__("model", b"", data)

    def lineage(self, datasets):
        return self._steps

    def upstream(self, datasets):
        return list(self._datasets)

    def trainer_inputs(self):
        return self._takes


def inventory(source, going=(), **policy):
    inputs = Inputs(source, ModelPolicy.model_validate(SPLITS | policy))
    features = list(inputs.features(inputs.policy.train))
    study = analysis({name: "removable" if name in going else "needed" for name in features})
    return FieldSurvey(inputs, features).inventory(FeatureAnalysis.model_validate(study), ())


def through(prepare, table=None, splitter=split, **options):
    raw = {"raw": people() if table is None else table}
    nodes = [(prepare, ["raw"], ["table"]), (splitter, ["table"], SIDES)]
    return inventory(Graph(raw, nodes), **options)


def uses(found):
    """Each field that is in use: its features, and its other roles."""
    return {
        field.name: {*field.features, *field.roles} - {"feature"}
        for field in found.fields
        if field.roles
    }


def engineered(t):
    made = t[["age", "y"]].assign(band=t["age"] // 10, bmi=t["weight"] / t["height"] ** 2)
    return made.join(pd.get_dummies(t["plan"], prefix="is"))


def test_features_lead_back_to_their_fields_and_the_rest_are_unused():
    found = through(engineered)
    assert uses(found) == {
        "age": {"age", "band"},
        "height": {"bmi"},
        "weight": {"bmi"},
        "plan": {"is_basic", "is_plus", "is_pro"},
        "y": {"label"},
    }
    assert [field.name for field in found.fields] == list(people())
    assert (found.gaps, found.nodes) == ((), 2)


def test_a_field_that_only_loses_a_selection_feeds_no_feature():
    def rank(t):
        numbers = t[["id", "age", "height", "weight"]]
        return numbers.corrwith(t["y"]).abs().rename_axis("name").reset_index(name="worth")

    def select(t, ranks):
        return t[["y", *ranks["name"][ranks["worth"] > 0.2]]]

    raw = people().assign(y=lambda t: (t["height"] - t["weight"] > 100).astype(int))
    nodes = [(rank, ["raw"], ["ranks"]), (select, ["raw", "ranks"], ["table"])]
    found = inventory(Graph({"raw": raw}, [*nodes, (split, ["table"], SIDES)]))
    assert uses(found) == {"height": {"height"}, "weight": {"weight"}, "y": {"label"}}


@pytest.mark.parametrize("reset", [False, True])
def test_filters_are_told_from_features_also_when_the_index_is_reset(reset):
    def prepare(t):
        kept = t[t["age"] >= 18].dropna()[["height", "weight", "y"]]
        return kept.reset_index(drop=True) if reset else kept

    assert uses(through(prepare)) == {
        "age": {"row filter"},
        "note": {"blank filter"},
        "height": {"height"},
        "weight": {"weight"},
        "y": {"label"},
    }


def test_a_stratified_split_gives_the_label_no_feature():
    def stratified(t):
        return train_test_split(t.drop(columns="y"), t["y"], stratify=t["y"])

    found = through(lambda t: t[["age", "height", "y"]], splitter=stratified)
    assert uses(found) == {"age": {"age"}, "height": {"height"}, "y": {"label"}}


def test_a_scaler_moves_its_own_column_and_a_pca_all_even_in_arrays():
    def arrays(t):
        scaled = StandardScaler().fit_transform(t[["age", "height", "weight"]])
        X = np.column_stack([scaled[:, 0], PCA(1).fit_transform(scaled[:, 1:])])
        return train_test_split(X, t["y"].to_numpy(), random_state=0)

    found = through(lambda t: t, splitter=arrays)
    assert uses(found) == {"age": {"x0"}, "height": {"x1"}, "weight": {"x1"}, "y": {"label"}}


def test_an_aggregate_of_another_table_has_its_keys_and_its_field():
    rng = np.random.default_rng(0)
    orders = pd.DataFrame(
        {"buyer": rng.integers(0, 400, 3000), "amount": rng.random(3000), "shop": "north"}
    )

    def join(t, spent):
        return t.merge(spent, left_on="id", right_on="buyer")[["age", "spent", "y"]]

    nodes = [
        (lambda o: o.groupby("buyer", as_index=False).agg(spent=("amount", "sum")), ["o"], ["s"]),
        (join, ["raw", "s"], ["table"]),
        (split, ["table"], SIDES),
    ]
    assert uses(inventory(Graph({"raw": people(), "o": orders}, nodes))) == {
        "id": {"join key"},
        "buyer": {"join key"},
        "amount": {"spent"},
        "age": {"age"},
        "y": {"label"},
    }


def test_a_field_that_counts_only_by_its_blanks_its_mean_or_one_value_is_in_use():
    def prepare(t):
        t = t[t["consent"]]
        return t[["y"]].assign(noted=t["note"].notna(), tall=t["height"] / t["weight"].mean())

    found = uses(through(prepare, people().assign(consent=True)))
    assert found.keys() == {"note", "height", "weight", "consent", "y"}
    assert "inactive filter" in found["consent"]


def rarely(t):
    """One row in 6,000 takes its height from its weight. A sample does not hold it."""
    return t[["y"]].assign(height=t["height"].mask(t["id"] == 77, t["weight"]), age=t["age"])


def test_an_effect_on_one_row_of_thousands_is_not_taken_for_none():
    assert uses(through(rarely, people(6000)))["weight"] == {"height"}


def test_nor_is_it_where_the_field_also_feeds_a_feature_that_could_go(monkeypatch):
    def prepare(t):
        return rarely(t).assign(weight=t["weight"])

    assert uses(through(prepare, people(6000), going=["weight"]))["weight"] == {"weight", "height"}
    monkeypatch.setattr(tracing.Tracer, "confirm", lambda *_: None)
    assert uses(through(prepare, people(6000), going=["weight"]))["weight"] == {"weight"}


OPERATIONS = [
    lambda a, b: a,
    lambda a, b: a * b,
    lambda a, b: a.fillna(b),
    lambda a, b: (a > 0) & (b > 0),
    lambda a, b: a.isna() * 1.0 + b.rank(),
    lambda a, b: a.groupby(b > 0).transform("mean"),
]


@pytest.mark.parametrize("seed", range(6))
def test_in_random_nodes_exactly_the_columns_that_the_code_reads_are_in_use(seed):
    rng = np.random.default_rng(seed)
    raw = pd.DataFrame(rng.normal(size=(300, 14)), columns=list("abcdefghijklmn"))
    raw = raw.mask(rng.random(raw.shape) < 0.05).assign(y=rng.integers(0, 2, 300))
    recipes = [(rng.integers(6), *map(str, rng.choice(raw.columns[:13], 2, False))) for _ in "1234"]

    def prepare(t):
        t = t[~(t["n"] > 1)].reset_index(drop=True) if seed % 2 else t
        made = {f"f{i}": OPERATIONS[op](t[a], t[b]) for i, (op, a, b) in enumerate(recipes)}
        return t[["y"]].assign(**made)

    truth = {"y": {"label"}}
    for i, (op, a, b) in enumerate(recipes):
        for name in (a, b) if op else (a,):
            truth.setdefault(name, set()).add(f"f{i}")
    found = uses(through(prepare, raw))
    assert ("row filter" in found.pop("n", ())) == bool(seed % 2)
    assert found == truth


def assert_nothing_is_called_unused(found, why):
    assert [field.name for field in found.fields if not field.roles] == []
    assert all("not traced" in field.roles for field in found.fields if "raw" in field.tables)
    assert why in " ".join(found.gaps)


def test_a_node_that_writes_is_stopped_and_leaves_its_fields_untraced(tmp_path):
    def prepare(t):
        t.to_csv(tmp_path / "copy.csv", index=False)
        return t[["age", "y"]]

    assert_nothing_is_called_unused(through(prepare), "changes files")
    assert pd.read_csv(tmp_path / "copy.csv")["id"].equals(people()["id"])


def test_a_node_that_differs_each_time_is_not_traced():
    found = through(lambda t: t[["age", "y"]].sample(frac=1, random_state=np.random.default_rng()))
    assert_nothing_is_called_unused(found, "another result each time")


def test_a_nodes_error_is_not_quoted_and_the_column_that_it_checks_is_not_unused():
    ids = people()["id"]

    def prepare(t):
        assert t["id"].equals(ids), "Zebulon"
        return t[["age", "y"]]

    found = through(prepare)
    assert "not traced" in uses(found)["id"] and "Zebulon" not in found.model_dump_json()


def test_running_out_of_time_leaves_fields_untraced():
    assert_nothing_is_called_unused(through(engineered, fields={"max_time": 1e-9}), "max_time")


def test_a_skipped_node_is_not_run_and_a_mapping_by_hand_takes_its_place():
    runs = []

    def prepare(t):
        runs.append(1)
        return t[["y"]].assign(band=t["age"] // 10)

    assert_nothing_is_called_unused(through(prepare, fields={"skip_nodes": "table"}), "skip_nodes")
    assert len(runs) == 1
    found = uses(through(prepare, fields={"skip_nodes": "table", "sources": {"band": "age"}}))
    assert (found["age"], found["height"]) == ({"band"}, {"not traced"})
    assert "band" not in found


def test_tracing_stops_at_a_table_that_is_said_to_be_collected():
    found = through(lambda t: t[["age", "y"]], fields={"collected": "table"})
    assert [(field.name, field.tables) for field in found.fields] == [
        ("age", ("table",)),
        ("y", ("table",)),
    ]


def test_a_misspelt_node_is_refused():
    with pytest.raises(ConfigError, match="Did you mean 'table'"):
        through(engineered, fields={"skip_nodes": "tabel"})


def test_what_else_the_trainer_takes_is_not_called_unused():
    nodes = [
        (lambda t: split(t[["age", "y"]]), ["raw"], SIDES),
        (lambda t: t["weight"], ["raw"], ["weights"]),
    ]
    found = uses(inventory(Graph({"raw": people()}, nodes, [*SIDES, "weights"])))
    assert found == {"age": {"age"}, "weight": {"not traced"}, "y": {"label"}}


def test_a_scaler_that_one_node_fits_for_another_is_followed():
    def scale(t, scaler):
        return t[["y"]].assign(z=(t["height"] - scaler.mean_[0]) / scaler.scale_[1])

    nodes = [
        (lambda t: StandardScaler().fit(t[["height", "weight"]]), ["raw"], ["scaler"]),
        (scale, ["raw", "scaler"], ["table"]),
        (split, ["table"], SIDES),
    ]
    found = uses(inventory(Graph({"raw": people()}, nodes)))
    assert found == {"height": {"z"}, "weight": {"z"}, "y": {"label"}}


def test_a_header_that_holds_peoples_values_is_not_repeated():
    wide = people().assign(**{f"C{7700 + i}": 0 for i in range(20)}, **{"zq@example.org": 1})
    text = through(engineered, wide).model_dump_json()
    assert "C# (20 columns)" in text and "7700" not in text and "zq@" not in text


def test_nor_is_one_whose_column_could_not_be_traced():
    wide = people().assign(**{"zq@example.org": 1})
    found = through(engineered, wide, fields={"skip_nodes": "table"})
    assert "zq@" not in found.model_dump_json()


def test_a_filter_that_keeps_the_blank_rows_is_a_row_filter():
    table = people().assign(opted_out=lambda t: t["height"].where(t["age"] < 20))
    found = through(lambda t: t[t["opted_out"].isna()][["weight", "y"]], table)
    assert uses(found)["opted_out"] == {"row filter"}


def test_a_filter_that_no_row_meets_yet_is_neither_unused_nor_in_use():
    def prepare(t):
        adult = pd.to_datetime(t["born"]).dt.year < 2005
        return t[adult & (t["plan"] != "closed") & (t["weight"] < 500)][["height", "y"]]

    table = people().assign(born=lambda t: [f"{1920 + age}-03-01" for age in t["age"]])
    assert uses(through(prepare, table)) == {
        **{name: {"inactive filter"} for name in ("born", "plan", "weight")},
        "height": {"height"},
        "y": {"label"},
    }


def test_dropping_duplicates_is_no_use_of_an_identifier():
    table = people()[["age", "plan", "y"]].assign(mail=[f"p{i}@example.org" for i in range(400)])
    found = through(lambda t: t.drop_duplicates()[["age", "plan", "y"]], table)
    assert uses(found)["mail"] == {"inactive filter"}


def test_a_node_that_was_edited_and_not_run_again_calls_nothing_unused():
    share = [1]

    def prepare(t):
        return t[["age", "y"]].assign(size=t["height"] + share[0] * t["weight"])

    source = Graph({"raw": people()}, [(prepare, ["raw"], ["table"]), (split, ["table"], SIDES)])
    share[0] = 0
    assert_nothing_is_called_unused(inventory(source), "Run the pipeline again")


@pytest.mark.parametrize(
    ("other", "unread"),
    [
        (people().to_dict("records"), ("other",)),
        ({"sheet": people()}, ("other",)),
        ({"basic": 1, "plus": 2}, ()),
    ],
)
def test_rows_that_are_not_one_table_count_as_unread_and_settings_do_not(other, unread):
    nodes = [(lambda t, _: split(t[["age", "y"]]), ["raw", "other"], SIDES)]
    assert inventory(Graph({"raw": people(), "other": other}, nodes)).unread == unread


def test_a_joined_table_with_the_same_columns_has_its_own_fields_and_a_stacked_one_has_not():
    def join(t, agents):
        return split(t.merge(agents[["id", "height"]], on="id")[["age", "height_y", "y"]])

    def stack(t, more):
        return split(pd.concat([t, more], ignore_index=True)[["age", "y"]])

    raw = {"raw": people(), "more": people(seed=1)}
    joined = inventory(Graph(raw, [(join, ["raw", "more"], SIDES)]))
    assert "more.age" in {field.name for field in joined.fields if not field.roles}
    stacked = inventory(Graph(raw, [(stack, ["raw", "more"], SIDES)]))
    assert [field.name for field in stacked.fields] == list(people())


def test_dummies_keep_the_mark_of_their_own_names():
    table = people().assign(has_cancer=lambda t: t["age"] < 30, has_asthma=lambda t: t["age"] > 60)
    assert through(engineered, table).fields[-1].mark.kind == "health"


def test_what_the_trainer_picks_out_is_not_called_unused_and_what_it_drops_is():
    def train(X, y, model):
        weights = X.pop("weight") * X["height"] * (X.plan == "pro")
        return model.fit(X.drop(columns=["id", "note"]), y, sample_weight=weights)

    source = Graph({"raw": people()}, [(split, ["raw"], SIDES)], ["X_train", "y_train"])
    source.trainer_picks = lambda: picked_names(train)
    survey = FieldSurvey(Inputs(source, ModelPolicy.model_validate(SPLITS)), ["age"])
    found = survey.inventory(FeatureAnalysis.model_validate(analysis({"age": "needed"})), ())
    assert [field.name for field in found.fields if not field.roles] == ["id", "note"]
