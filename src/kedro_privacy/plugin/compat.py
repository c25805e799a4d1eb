"""All that differs between Kedro 0.19 and Kedro 1. It imports on any Kedro, and nothing heavy."""

import re
from pathlib import Path
from typing import Any

import kedro

_VERSION = tuple(map(int, re.findall(r"\d+", kedro.__version__)[:3]))
_IS_KEDRO_1 = _VERSION >= (1,)
SUPPORTED = _VERSION >= (0, 19, 9)
"""The first release whose catalog can tell how a dataset is configured."""
TOO_OLD = (
    f"The commands and pipelines for a project need Kedro 0.19.9 or later, and this is Kedro "
    f"{kedro.__version__}. Upgrade Kedro, or assess the model without it: call "
    "`kedro_privacy.assess` in Python, or run `kedro-privacy audit` on its files."
)


def require_supported() -> None:
    if not SUPPORTED:
        from kedro_privacy.core.errors import ConfigError

        raise ConfigError(TOO_OLD)


def find_project(folder: Path) -> Path | None:
    """The Kedro project that holds this folder."""
    from kedro import utils

    return getattr(utils, "find_kedro_project" if _IS_KEDRO_1 else "_find_kedro_project")(folder)


def catalog_names(catalog: Any) -> list[str]:
    """The catalog's own entries, without the names that its factories would match."""
    return list(catalog.keys() if _IS_KEDRO_1 else catalog.list())


def get_dataset(catalog: Any, name: str) -> Any:
    return catalog.get(name) if _IS_KEDRO_1 else catalog._get_dataset(name)


def set_dataset(catalog: Any, name: str, value: Any) -> None:
    """A value that is no dataset is kept in memory."""
    if _IS_KEDRO_1:
        catalog[name] = value
    else:
        catalog.add_feed_dict({name: value}, replace=True)


def bare_catalog(context: Any) -> Any:
    """The catalog as its files describe it, with no parameters and nothing that hooks add.

    `context.catalog` fails on Kedro 1 whenever a pipeline does, since it validates parameters.
    """
    from kedro.framework.context.context import _convert_paths_to_absolute_posix
    from kedro.io import DataCatalog

    entries = _convert_paths_to_absolute_posix(
        context.project_path, context.config_loader["catalog"]
    )
    return DataCatalog.from_config(entries, context._get_config_credentials())


def factory_pattern(catalog: Any, name: str) -> str | None:
    """The pattern of the dataset factory that matches this name."""
    resolver = catalog.config_resolver
    return resolver.match_dataset_pattern(name) if _IS_KEDRO_1 else resolver.match_pattern(name)
