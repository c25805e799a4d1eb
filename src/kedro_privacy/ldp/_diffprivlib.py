"""diffprivlib's calibration and accountant, without its models.

`import diffprivlib` fails beside scikit-learn 1.9, in code that we do not use. So its modules run
here as private copies, unchanged, and `sys.modules` stays as the user had it.
"""

import builtins
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGE = "diffprivlib"


@cache
def module(name: str) -> ModuleType:
    """For one, `module("mechanisms.gaussian")`."""
    package = find_spec(_PACKAGE)
    assert package is not None and package.origin is not None
    path = Path(package.origin).parent.joinpath(*name.split("."))
    source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    spec = spec_from_file_location(f"{__name__}.{name}", source)
    assert spec is not None and spec.loader is not None
    loaded = module_from_spec(spec)
    vars(loaded)["__builtins__"] = vars(builtins) | {"__import__": _import}
    spec.loader.exec_module(loaded)
    return loaded


def _import(name: str, *arguments: Any) -> ModuleType:
    if name.startswith(f"{_PACKAGE}."):
        return module(name.removeprefix(f"{_PACKAGE}."))
    return builtins.__import__(name, *arguments)


def gaussian_sigma(epsilon: float, delta: float) -> float:
    """For a sensitivity of 1, by Balle and Wang's analytic calibration."""
    mechanism = module("mechanisms.gaussian").GaussianAnalytic
    return float(mechanism(epsilon=epsilon, delta=delta, sensitivity=1.0).variance(0)) ** 0.5


def composed(spends: list[tuple[float, float]]) -> tuple[float, float]:
    """The epsilon and delta of several releases together.

    The accountant gets no slack: its tighter bounds assume that the spends were fixed beforehand.
    """
    epsilon, delta = module("accountant").BudgetAccountant().total(spent_budget=spends)
    return float(epsilon), float(delta)
