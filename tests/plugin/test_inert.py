import subprocess
import sys

from projects import spaceflights

PROGRAM = """
import sys
from kedro.framework.cli import main
try:
    main()
finally:
    print("LOADED", sorted(name for name in sys.modules if name.startswith("kedro_privacy")))
    print("GX", "great_expectations" in sys.modules)
"""


def loaded(project, *arguments):
    command = [sys.executable, "-c", PROGRAM, *arguments]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True)
    assert "GX False" in done.stdout
    line = next(line for line in done.stdout.splitlines() if line.startswith("LOADED"))
    return {name.strip(" '").split(".")[-1] for name in line[8:-1].split(",")}


def test_a_project_that_does_not_use_us_loads_only_the_entry_points(tmp_path):
    project = spaceflights(tmp_path, rows=100)
    light = {"kedro_privacy", "plugin", "cli", "hooks", "layout", "compat"}
    assert loaded(project, "run") <= light
    project.write("conf/base/privacy.yml", "models: [broken")
    assert loaded(project, "run") <= light | {"datasets", "spec_dataset"}


def test_the_entry_points_import_no_heavy_library():
    program = (
        "import sys, kedro_privacy.plugin.cli, kedro_privacy.plugin.hooks\n"
        "assert not {'numpy', 'pandas', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
