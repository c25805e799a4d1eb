"""Show which personal data a model needs, remove the rest, and gate its release."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kedro_privacy.contracts.contract import DataContract
    from kedro_privacy.core.errors import PrivacyError, PrivacyWarning
    from kedro_privacy.minimization.minimizer import FeatureMinimizer
    from kedro_privacy.minimization.published import PublishedStrategy
    from kedro_privacy.minimization.shortcut import feature_minimize
    from kedro_privacy.minimization.spec import CollectionSpec

__version__ = "0.1.0"
__all__ = [
    "CollectionSpec",
    "DataContract",
    "FeatureMinimizer",
    "PrivacyError",
    "PrivacyWarning",
    "PublishedStrategy",
    "feature_minimize",
]

# Kedro imports this package on every command, so nothing heavy loads until it is asked for.
_HOMES = {
    "CollectionSpec": "minimization.spec",
    "DataContract": "contracts.contract",
    "FeatureMinimizer": "minimization.minimizer",
    "PrivacyError": "core.errors",
    "PrivacyWarning": "core.errors",
    "PublishedStrategy": "minimization.published",
    "feature_minimize": "minimization.shortcut",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
