"""Importing what only an extra installs."""

from importlib import import_module
from typing import Any

from kedro_privacy.core.errors import ConfigError


def imported(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ConfigError(
            f'This needs the `{extra}` extra. Install it with: pip install "kedro-privacy[{extra}]"'
        ) from None
