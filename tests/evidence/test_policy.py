import json
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.evidence.policy import ModelPolicy, Policy, load_policy

BASE = """\
models:
  regressor:
    train: {X: X_train, y: y_train}
    test: {X: X_test, y: y_test}
"""
WAIVER = "waivers: [{check: %s, reason: Agreed, approver: DPO, expires: %s}]"


def load(tmp_path, text):
    (tmp_path / "privacy.yml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_policy(tmp_path / "privacy.yml")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "treshold: 0.1",
            "line 5: models.regressor.treshold: unknown key. Did you mean 'threshold'",
        ),
        ("Scoring: r2", "Did you mean 'scoring'"),
        ("declared:\n      purpse: x", "line 6: .*declared.purpse: .*Did you mean 'purpose'"),
        ("declared:\n      purpse:", "Did you mean 'purpose'"),
        ("limits: {identificaton: 0.1}", "Did you mean 'identification'"),
        ("limits: {identification: }", "limits.identification"),
        ("threshold: 5", "for 5% write 0.05"),
        ("threshold: 1%", "0.05 for 5%"),
        ("threshold: 0,01", "decimal point"),
        ("threshold: yes", "not yes or no"),
        ("baseline: .nan", "finite"),
        ("test: {X: a, y: b}", "line 5: 'test' appears twice"),
        ("scoring:\xa0r2\n    threshold: 0.1", "line 6: .*non-breaking space"),
        ("scoring: a: b  # note:\xa0pasted", "line 5: not valid YAML: mapping values"),
        ("scoring: a: b", "line 5: not valid YAML"),
        ("scoring: !!python/name:os.system", "not valid YAML"),
        (WAIVER % ("integrity", "2030-01-01"), "integrity cannot be waived"),
        (WAIVER % ("necesity", "2030-01-01"), "Did you mean 'necessity'"),
        (WAIVER % ("utility", "01/02/2030"), "year-month-day"),
        (WAIVER % ("utility", "2030-02-31"), "line 5: .*expires"),
        ("waivers: [{check: utility, reason: TODO}]", "(?s)reason: fill.*approver: .*expires: "),
        ("waivers: [{chek: utility}]", "Did you mean 'check'"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, line, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, f"{BASE}    {line}\n")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + BASE,
        BASE.replace("\n", "\r\n"),
        BASE.encode("utf-16"),
        "# A comment\n---\n" + BASE + "    threshold: 1e-2\n    declared:\n    sensitive:\n\n",
    ],
)
def test_the_way_a_file_is_saved_does_not_change_its_digest(tmp_path, text):
    digests = {load(tmp_path, each).of("regressor").digest() for each in (BASE, text)}
    assert len(digests) == 1


def test_a_feature_called_no_is_not_a_boolean(tmp_path):
    policy = load(tmp_path, BASE + "    justifications: {no: Required by law, 2019: Likewise}")
    assert policy.of("regressor").justifies("no")
    assert policy.of("regressor").justifies("2019")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 1_000_001, "over the limit"),
        ("[" * 5_000 + "]" * 5_000, "levels deep"),
        ("a: &a [*a]", "levels deep"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9)),
            "expands",
        ),
        ("purpose: caf\xe9".encode("latin-1"), "not UTF-8"),
        ("", "at least one entry under `models`"),
    ],
    ids=["large", "deep", "circular", "explosive", "latin-1", "empty"],
)
def test_input_past_a_limit_is_refused(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, text)


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.sampled_from(list(ModelPolicy.model_fields)), VALUES)
def test_any_value_gives_a_policy_or_our_error(tmp_path, key, value):
    data = yaml.safe_load(BASE)
    data["models"]["regressor"][key] = value
    try:
        outcome = load(tmp_path, yaml.safe_dump(data)).of("regressor").train.X
    except ConfigError as error:
        outcome = str(error)
    assert outcome == "X_train" or f"models.regressor.{key}" in outcome or f"`{key}`" in outcome


def test_the_published_schema_is_current():
    published = Path(__file__).parents[2] / "docs" / "privacy.schema.json"
    assert json.loads(published.read_text()) == Policy.model_json_schema(), "Run `make schema`."
