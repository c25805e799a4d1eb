"""A mistyped list is read rightly or refused with the fix, and an odd name still loads."""

import pandas as pd
import pytest

from kedro_privacy import (
    Categorical,
    CollectionSpec,
    DataContract,
    FederatedPortrait,
    LDPPerturber,
    PrivacyError,
    PrivacyWarning,
    Schema,
)
from kedro_privacy.core.documents import read_data, validated
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.federated.hosts.kit import Federation
from kedro_privacy.federated.hosts.site_config import SiteConfig
from kedro_privacy.tables.levels import Groups

FIX = r"Write a list as \[a, b\]"
POLICY = "train: {X: a, y: b}\ntest: {X: c, y: d}\n"
SITE = "project: p\ndataset: d\nid_column: id\n"
RELEASE = POLICY + "budget: {epsilon: 1}\nreleases:\n r:\n  source: s\n  schema: f\n  epsilon: 1\n"
MISTYPED = [
    " name, email",
    " name;email",
    " [name; email]",
    "\n    name\n    email",
    "\n    -name\n    -email",
    "\n    -email",
    "\n    - name\n      - email",
    "\n    - name\n      email",
    "\n    - name\n    -email",
    "\n    name:\n    email:",
    " [name\n    email]",
    ' "name", "email"',
    " |\n    name\n    email",
]


@pytest.fixture
def typed(tmp_path):
    def write(text):
        (tmp_path / "typed.yml").write_text(text, encoding="utf-8")
        return tmp_path / "typed.yml"

    return write


def table(*names):
    return pd.DataFrame({name: [1, 2] for name in ("age", *names)})


@pytest.mark.parametrize("items", MISTYPED)
@pytest.mark.parametrize(
    ("kind", "start"),
    [
        (ModelPolicy, POLICY + "sensitive:"),
        (ModelPolicy, POLICY + "declared:\n  special_categories:"),
        (ModelPolicy, POLICY + "feature_groups:\n  contact:"),
        (ModelPolicy, RELEASE + "  drop:"),
        (SiteConfig, SITE + "columns:"),
        (Federation, "name: f\ncentre: {host: localhost}\nsites:"),
    ],
)
def test_a_mistyped_list_of_names_is_refused_with_its_line_and_the_fix(typed, kind, start, items):
    path = typed(f"{start}{items}\n")
    with pytest.raises(PrivacyError, match=rf"line \d+: .*{FIX}"):
        validated(kind, read_data(path), path)


@pytest.mark.parametrize(
    ("items", "names"),
    [
        (" date of birth", ["date of birth"]),
        (' "Income, net"', ["Income, net"]),
        (" [date of birth, 'Income, net', -x]", ["date of birth", "Income, net", "-x"]),
        ("\n- Income, net\n- a;b", ["Income, net", "a;b"]),
        (f"\n- {'long ' * 16}\n  name", ["long " * 16 + "name"]),
    ],
)
def test_a_name_may_hold_spaces_and_commas_in_a_file_and_in_evidence(typed, items, names):
    path = typed(f"{POLICY}sensitive:{items}\n")
    policy = validated(ModelPolicy, read_data(path), path)
    assert list(policy.sensitive) == names
    assert ModelPolicy.model_validate_json(policy.model_dump_json()) == policy


def test_words_that_run_together_where_none_can_hold_a_space(typed):
    for kind, text in [
        (SiteConfig, SITE + "models: [forest logistic]"),
        (Federation, "name: f\ncentre: {host: localhost}\nsites: [bank shop, telco]"),
    ]:
        with pytest.raises(PrivacyError, match=FIX):
            validated(kind, read_data(typed(text)), typed(text))


@pytest.mark.parametrize(
    "items", [*MISTYPED, " [name email]", " name email", "\n- name, email", " [id, name email]"]
)
@pytest.mark.parametrize("present", [["name", "email"], ["Email"]])
def test_a_mistyped_absent_never_holds_with_its_column_there(typed, items, present):
    with pytest.raises(PrivacyError, match=FIX):
        DataContract(typed(f"absent:{items}\n")).validate(table(*present))


@pytest.mark.parametrize(
    ("items", "name", "other"),
    [
        (" date of birth", "date of birth", "birthplace"),
        (" Income, net", "Income, net", "Income, gross"),
        (' ["Income, net"]', "Income, net", "Income"),
        ("\n- date of birth", "date of birth", "date"),
        (" [date of birth]\ncolumns: {date: {}}", "date of birth", "date"),
    ],
)
def test_an_absent_name_with_spaces_or_commas_is_one_name(typed, items, name, other):
    contract, clean = DataContract(typed(f"absent:{items}\n")), table(other)
    assert contract.validate(clean) is clean
    with pytest.raises(PrivacyError, match="it is still there"):
        contract.validate(table(other, name))


def test_python_arguments_follow_the_same_rules():
    with pytest.raises(PrivacyError, match=FIX):
        DataContract(rules={"absent": "name, email"}).validate(table("email"))
    with pytest.raises(PrivacyError, match=FIX):
        DataContract(rules={"absent": ["name, email"]}).validate(table("name", "email"))
    assert len(DataContract(rules={"absent": ["Income, net"]}).validate(table("Income"))) == 2
    portrait = FederatedPortrait("forest", label="y", profile_columns={"bank": "age, debt"})
    with pytest.raises(PrivacyError, match=FIX):
        portrait.fit({"bank": table("y"), "shop": table()})


@pytest.mark.parametrize(
    ("load", "column"),
    [
        (Schema.load, "values: a, b"),
        (Schema.load, "values:\n    - a\n      - b"),
        (Schema.load, "buckets:\n      x: a, b"),
        (Schema.load, "{min: 0, max: 90, cuts: [30 60]}"),
        (CollectionSpec.load, "ranges: {cuts: [30; 60], values: [1, 40, 70]}"),
        (CollectionSpec.load, "ranges: {cuts: 30, values: [1, 40]}"),
        (CollectionSpec.load, "categories: {groups: [a, b], other: a}"),
        (lambda path: DataContract(path).to_schema(), "values:\n    -a\n    -b"),
    ],
)
def test_mistyped_values_cuts_and_groups_are_refused(typed, load, column):
    with pytest.raises(PrivacyError, match=rf"line \d+: .*{FIX}"):
        load(typed(f"columns:\n  c:\n    {column}\n"))


@pytest.mark.parametrize("items", ["a b", "a; b"])
def test_categories_that_run_together_are_named_when_the_data_shows_it(typed, items):
    X = pd.DataFrame({"c": ["a", "b", *["z"] * 30]})
    with pytest.raises(PrivacyError, match=FIX):
        DataContract(typed(f"columns: {{c: {{values: [{items}, z]}}}}")).validate(X)
    schema = Schema.load(typed(f"columns: {{c: {{values: [{items}], other: z}}}}"))
    with pytest.warns(PrivacyWarning, match=FIX):
        LDPPerturber(schema, 1).fit_transform(X)
    text = f"columns: {{c: {{categories: {{groups: [[{items}], [z]], other: z}}}}}}"
    with pytest.warns(PrivacyWarning, match=FIX):
        CollectionSpec.load(typed(text)).transform(X)


def test_whatever_we_save_loads_again(tmp_path):
    odd = ["R;Python", "-ve", "Income, net", "a - b", "two\nlines", "very " * 40 + "long"]
    spec = CollectionSpec({"c": Groups(groups=[[each] for each in odd], other=odd[0])})
    schema = Schema({"c": Categorical(odd), "d": Categorical({"x": odd[:1]})})
    spec.save(tmp_path / "spec.yml")
    schema.save(tmp_path / "schema.yml")
    assert CollectionSpec.load(tmp_path / "spec.yml").columns == spec.columns
    assert Schema.load(tmp_path / "schema.yml") == schema
