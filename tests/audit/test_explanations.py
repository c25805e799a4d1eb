import numpy as np
import pandas as pd
import pytest
from lime.lime_base import LimeBase
from lime.lime_tabular import LimeTabularExplainer
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from imbalanced import SMOTE, Pipeline
from kedro_privacy import (
    Numeric,
    PrivacyError,
    ValidationAuditor,
    audit_release,
    check_preprocessing,
    release_for_audit,
)
from kedro_privacy.audit.local_models import _Ridge
from kedro_privacy.evidence.checks.explanations import _explained
from kedro_privacy.evidence.policy_sections import Expectation

PROBE = {"up": 0.9, "down": 0.9, "weak": 0.1, "idle": 0.4}
SCHEMA = dict.fromkeys(PROBE, Numeric(0, 1))


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((6_000, 4)), columns=list(PROBE))
    y = (X @ [6, -4, 2, 0] + rng.logistic(size=len(X)) > 3.5).astype(int)
    return LogisticRegression().fit(X, y), X, y


def explained(fitted, **options):
    release = release_for_audit(*fitted, schema=SCHEMA, probes={"case": PROBE}, **options)
    return audit_release(release).explanations


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_probes_weights_are_limes_own(fitted):
    model, X, _ = fitted
    lime = LimeTabularExplainer(X.to_numpy(), random_state=0)
    theirs = lime.explain_instance(np.array(list(PROBE.values())), model.predict_proba)
    ours = {each.feature: each.weight for each in explained(fitted, epsilon=None).probes[0].reasons}
    for column, weight in theirs.as_map()[1]:
        assert ours[X.columns[column]] == pytest.approx(weight, abs=0.02)


def test_our_ridge_gives_what_limes_does():
    rng = np.random.default_rng(0)
    alike, scores, far = rng.random((200, 5)) < 0.3, rng.random((200, 1)), rng.random(200)
    ours, theirs = (
        LimeBase(np.exp).explain_instance_with_data(1.0 * alike, scores, far, 0, 5, "none", model)
        for model in (_Ridge(), None)
    )
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine, other)


@pytest.mark.parametrize("options", [{"epsilon": None}, {"epsilon": 4, "insecure_seed": 0}])
def test_importance_follows_the_models_coefficients(fitted, options):
    found = explained(fitted, **options)
    assert [each.feature for each in found.features] == list(PROBE)
    assert [each.effect for each in found.features[:3]] == ["raises", "lowers", "raises"]
    assert found.probes[0].consensus == ("up", "down", "weak") and found.stability > 0.8
    assert found.shap_agreement == (None if found.private else 1)


def test_the_preprocessing_check_tells_smote_and_admits_what_it_cannot(fitted):
    _, X, y = (fitted[0], fitted[1][:1500], fitted[2][:1500])
    steps = [("copy", FunctionTransformer()), ("smote", SMOTE(random_state=99))]
    declared = Pipeline([*steps, ("model", LogisticRegression())])

    def verdict(model, step):
        return check_preprocessing(model.fit(X, y), X, y, declared=declared, steps=[step]).verdict

    assert verdict(clone(declared), "smote") == "pass"
    assert verdict(LogisticRegression(), "smote") == "fail"
    assert verdict(clone(declared), "copy") == "inconclusive"
    assert verdict(LogisticRegression(C=0.001), "smote") != "pass"
    assert verdict(LogisticRegression(class_weight="balanced"), "smote") == "inconclusive"


def test_a_rank_is_not_vouched_for_where_lime_cannot_see_the_feature(fitted):
    _, X, y = fitted
    X = X[:1500].assign(postcode=[f"{k // 4}-{label}" for k, label in enumerate(y[:1500])])
    columns = make_column_transformer((OneHotEncoder(), ["postcode"]), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression(C=100)).fit(X, y[:1500])
    found = ValidationAuditor(model, prefit=True).fit(X, y[:1500]).report_.explanations
    assert _explained(found, "postcode", Expectation(not_in_top=2), ())[0] == "inconclusive"
    dummy = found.features[0].model_copy(update={"feature": "sex_M"})
    found = found.model_copy(update={"features": (dummy,)})
    assert _explained(found, "sex", Expectation(not_in_top=2), ("sex",))[0] == "inconclusive"


def test_a_schema_that_the_model_cannot_take_is_refused_at_once(fitted):
    with pytest.raises(PrivacyError, match=r"schema allows.*missing values"):
        release_for_audit(*fitted, schema=SCHEMA | {"up": Numeric(0, 1, missing=True)})
