from sklearn.linear_model import LogisticRegression

from imbalanced import SMOTE, make_pipeline
from kedro_privacy import (
    Categorical,
    DataContract,
    FeatureMinimizer,
    LDPSampler,
    Numeric,
    PrivacyLedger,
    ValidationAuditor,
)
from samples import customers


def test_an_auditor_around_contract_minimiser_noise_smote_and_classifier(tmp_path):
    table = customers(3_000)
    X, y = table[["age", "debt", "visits"]], (table["debt"] > 0.8).astype(int)
    ledger, schema = PrivacyLedger(tmp_path / "ledger", epsilon=8), dict.fromkeys(X, Numeric(-4, 4))
    chain = make_pipeline(
        DataContract(rules={"columns": {"debt": {"min": -9, "max": 9}}}),
        FeatureMinimizer(LogisticRegression(), coarsen=False, random_state=0),
        LDPSampler(schema, epsilon=8, label_schema=Categorical([0, 1]), ledger=ledger),
        SMOTE(random_state=0),
        LogisticRegression(),
    )
    limits = {"balanced_accuracy": 0.85, "demographic_parity_difference": 0.3}
    auditor = ValidationAuditor(chain, limits=limits, random_state=0)
    report = auditor.fit(X, y, sensitive_features=table["plan"]).report_

    assert list(auditor.estimator_[1].get_feature_names_out()) == ["debt"]
    assert report.verdict == "pass" and report.explanations.features[0].feature == "debt"
    assert (auditor.predict(X) == y).mean() > 0.8
    assert len(ledger.draws) == 1
