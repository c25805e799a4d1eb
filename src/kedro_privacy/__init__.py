"""Show which personal data a model needs, remove the rest, and gate its release."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kedro_privacy.assessment.api import assess
    from kedro_privacy.assessment.result import Assessment
    from kedro_privacy.audit.auditor import ValidationAuditor
    from kedro_privacy.audit.preprocessing import check_preprocessing
    from kedro_privacy.audit.release import AuditRelease
    from kedro_privacy.audit.release_builder import release_for_audit
    from kedro_privacy.audit.review import audit_release
    from kedro_privacy.audit.robustness import robustness_curve
    from kedro_privacy.contracts.contract import DataContract
    from kedro_privacy.core.errors import BudgetError, PrivacyError, PrivacyWarning
    from kedro_privacy.federated.portrait import FederatedPortrait
    from kedro_privacy.ldp.ledger import PrivacyLedger
    from kedro_privacy.ldp.perturber import LDPPerturber
    from kedro_privacy.ldp.sampler import LDPSampler
    from kedro_privacy.minimization.minimizer import FeatureMinimizer
    from kedro_privacy.minimization.published import PublishedStrategy
    from kedro_privacy.minimization.shortcut import feature_minimize
    from kedro_privacy.minimization.spec import CollectionSpec
    from kedro_privacy.tables.domains import Categorical, Date, Numeric
    from kedro_privacy.tables.schema import Schema

__version__ = "0.1.0"
__all__ = [
    "Assessment",
    "AuditRelease",
    "BudgetError",
    "Categorical",
    "CollectionSpec",
    "DataContract",
    "Date",
    "FeatureMinimizer",
    "FederatedPortrait",
    "LDPPerturber",
    "LDPSampler",
    "Numeric",
    "PrivacyError",
    "PrivacyLedger",
    "PrivacyWarning",
    "PublishedStrategy",
    "Schema",
    "ValidationAuditor",
    "assess",
    "audit_release",
    "check_preprocessing",
    "feature_minimize",
    "release_for_audit",
    "robustness_curve",
]

# Kedro imports this package on every command, so nothing heavy loads until it is asked for.
_HOMES = {
    "Assessment": "assessment.result",
    "AuditRelease": "audit.release",
    "BudgetError": "core.errors",
    "Categorical": "tables.domains",
    "CollectionSpec": "minimization.spec",
    "DataContract": "contracts.contract",
    "Date": "tables.domains",
    "FeatureMinimizer": "minimization.minimizer",
    "FederatedPortrait": "federated.portrait",
    "LDPPerturber": "ldp.perturber",
    "LDPSampler": "ldp.sampler",
    "Numeric": "tables.domains",
    "PrivacyError": "core.errors",
    "PrivacyLedger": "ldp.ledger",
    "PrivacyWarning": "core.errors",
    "PublishedStrategy": "minimization.published",
    "Schema": "tables.schema",
    "ValidationAuditor": "audit.auditor",
    "assess": "assessment.api",
    "audit_release": "audit.review",
    "check_preprocessing": "audit.preprocessing",
    "feature_minimize": "minimization.shortcut",
    "release_for_audit": "audit.release_builder",
    "robustness_curve": "audit.robustness",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
