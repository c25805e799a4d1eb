"""Each package names its entry points, and loads them only when they are used."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import kedro_privacy

ROOT = Path(kedro_privacy.__file__).parent
PACKAGES = [
    ".".join(file.parent.relative_to(ROOT.parent).parts)
    for file in sorted(ROOT.rglob("__init__.py"))
    if file.parent.name not in ("cli", "plugin")
]


@pytest.mark.parametrize("name", PACKAGES)
def test_every_entry_point_exists_and_hides_no_module(name):
    package = import_module(name)
    modules = {path.stem for path in Path(package.__file__).parent.iterdir()}
    assert package.__all__
    assert [each for each in package.__all__ if not hasattr(package, each)] == []
    assert not modules & set(package.__all__)


def test_importing_the_packages_loads_none_of_their_modules():
    program = f"import sys, {', '.join(PACKAGES)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {name for name in loaded if name.startswith("kedro_privacy")} == set(PACKAGES)
