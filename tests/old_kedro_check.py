"""A new project on this environment's Kedro 0.19 or 0.18. tests/matrix.sh runs it."""

import sys
import tempfile
from pathlib import Path

import kedro
import yaml

from projects import one_line, spaceflights
from records import DECLARED
from shop import people
from wheel_check import from_run_to_verify, run

PROGRAMS = Path(sys.executable).parent


def the_plugin_is_harmless_and_points_elsewhere(folder):
    project = spaceflights(folder, rows=300)
    project.write("conf/base/privacy.yml", "models: {regressor: {}}")
    run(PROGRAMS / "kedro", "run", cwd=project.root)
    assert not project.reports.exists()
    for command, code in (("--help", 0), ("init", 2), ("audit", 2), ("gate", 2)):
        said = one_line(run(PROGRAMS / "kedro", "privacy", command, cwd=project.root, expect=code))
        assert "kedro_privacy.assess" in said and "kedro-privacy audit" in said, said


def a_model_is_assessed_without_it(folder):
    from sklearn.linear_model import LogisticRegression

    from kedro_privacy import assess

    train, test = (people(seed=seed).drop(columns="person") for seed in (0, 1))
    model = LogisticRegression().fit(train[["a", "b"]], train["y"])
    assess(model, train=(train, "y"), test=(test, "y"), declared=DECLARED).save(folder)
    run(PROGRAMS / "kedro-privacy", "verify", "model.pkl", "evidence.json", cwd=folder)

    splits = {name: {"X": f"{name}.csv", "y": f"{name}.csv"} for name in ("train", "test")}
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    entry = {**splits, "label": "y", "declared": DECLARED}
    (folder / "privacy.yml").write_text(yaml.safe_dump({"models": {"model.pkl": entry}}))
    for command in ("audit", "gate"):
        run(PROGRAMS / "kedro-privacy", command, "privacy.yml", cwd=folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if kedro.__version__.startswith("0.18."):
            the_plugin_is_harmless_and_points_elsewhere(Path(scratch))
            a_model_is_assessed_without_it(Path(scratch))
        else:
            from_run_to_verify(PROGRAMS, Path(scratch))
