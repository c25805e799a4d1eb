"""Where things are in a Kedro project, and what our datasets are called."""

from importlib.util import find_spec
from pathlib import Path

from kedro_privacy.plugin import compat


def project_root() -> Path:
    """The project whose package Kedro has configured, or for a packaged one the working folder."""
    from kedro.framework import project

    spec = find_spec(project.PACKAGE_NAME) if project.PACKAGE_NAME else None
    here = compat.find_project(Path.cwd())
    home = compat.find_project(Path(spec.origin).parent) if spec and spec.origin else None
    installed = spec is not None and "site-packages" in str(spec.origin)
    return Path((None if installed else home) or here or Path.cwd()).resolve()


def policy_path(root: Path) -> Path:
    """Always in `base`: no environment, parameter or flag can put a looser policy in its place."""
    from kedro.framework.project import settings

    base = settings.CONFIG_LOADER_ARGS.get("base_env", "base")
    return root / str(settings.CONF_SOURCE) / base / "privacy.yml"


def reports_folder(root: Path) -> Path:
    return root / "data" / "08_reporting" / "privacy"


def report_folder(root: Path, model: str) -> Path:
    return _inside(reports_folder(root), model)


def portrait_folder(root: Path, name: str) -> Path:
    return _inside(root / "data" / "06_models", name)


def released_path(root: Path, model: str) -> Path:
    return _inside(root / "data" / "06_models" / "released", model)


def _inside(folder: Path, name: str) -> Path:
    from kedro_privacy.core.names import safe_name

    return folder / safe_name(name)


def is_parameter(name: str) -> bool:
    return name == "parameters" or name.startswith("params:")


def dataset_name(model: str, kind: str) -> str:
    """`kind` is project, study, audit, evidence or release."""
    return f"{model.replace('@', '_')}_privacy_{kind}"
