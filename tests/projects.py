"""Real Kedro projects, generated in a temporary folder."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from click.testing import CliRunner
from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project

from kedro_privacy.evidence.formats import load_evidence
from kedro_privacy.plugin.cli import privacy
from records import DECLARED

PLANTED_ID, PLANTED_TEXT, PLANTED_NUMBER = "CMPZQ", "Zebulon Quartz", "7654.321"
HOSTILE = "<script>alert(1)</script>"


class KedroProject:
    def __init__(self, root, model):
        self.root, self.model = Path(root), model

    @classmethod
    def create(cls, folder, model, registry, catalog, parameters=None):
        project = cls(Path(folder) / "project", model)
        project.write("src/team/__init__.py", "")
        project.write("src/team/settings.py", "")
        project.write("src/team/pipeline_registry.py", textwrap.dedent(registry))
        project.write("conf/base/catalog.yml", yaml.safe_dump(catalog))
        project.write("conf/base/parameters.yml", yaml.safe_dump(parameters or {"unused": 0}))
        project.write("conf/local/.gitkeep", "")
        project.write(".telemetry", "consent: false")
        project._rename_package()
        return project

    def _rename_package(self):
        """Python caches packages by name, and several projects are opened in one process."""
        import kedro

        name = f"team_{uuid.uuid4().hex[:8]}"
        next((self.root / "src").iterdir()).rename(self.root / "src" / name)
        self.registry = self.root / "src" / name / "pipeline_registry.py"
        self.write(
            "pyproject.toml",
            f'[tool.kedro]\npackage_name = "{name}"\nproject_name = "team"\n'
            f'kedro_init_version = "{kedro.__version__}"\n',
        )

    def copy(self, folder):
        copied = KedroProject(shutil.copytree(self.root, Path(folder) / "project"), self.model)
        copied._rename_package()
        return copied

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text, encoding="utf-8")

    def edit_code(self, old, new):
        code = self.registry.read_text()
        assert old in code
        self.registry.write_text(code.replace(old, new))
        self._rename_package()

    @contextlib.contextmanager
    def _yaml(self, path):
        data = yaml.safe_load((self.root / path).read_text(encoding="utf-8"))
        yield data
        self.write(path, yaml.safe_dump(data))

    def set_parameters(self, **values):
        with self._yaml("conf/base/parameters.yml") as parameters:
            parameters.update(values)

    def set_catalog(self, **entries):
        with self._yaml("conf/base/catalog.yml") as catalog:
            for name, entry in entries.items():
                catalog.setdefault(name, {}).update(entry)

    def set_policy(self, **values):
        with self._yaml("conf/base/privacy.yml") as policy:
            policy["models"][self.model].update(values)

    def declare(self):
        self.set_policy(declared=DECLARED)

    @property
    def policy(self):
        return yaml.safe_load(self.policy_path.read_text(encoding="utf-8"))["models"][self.model]

    @property
    def policy_path(self):
        return self.root / "conf/base/privacy.yml"

    @property
    def reports(self):
        return self.root / "data/08_reporting/privacy" / self.model

    def evidence(self):
        return load_evidence(self.reports / "evidence.json")

    def statuses(self):
        return {check.id: check.status.value for check in self.evidence().predicate.checks}

    @contextlib.contextmanager
    def _entered(self):
        before, path, environment = Path.cwd(), list(sys.path), dict(os.environ)
        os.chdir(self.root)
        try:
            bootstrap_project(self.root)
            yield
        finally:
            os.chdir(before)
            sys.path[:] = path
            os.environ.clear()
            os.environ.update(environment)

    def run(self, **options):
        with self._entered(), KedroSession.create(self.root) as session:
            return session.run(**options)

    def privacy(self, *arguments, env=None):
        with self._entered():
            return CliRunner().invoke(privacy, list(map(str, arguments)), env=env)

    def shell(self, program, *arguments):
        command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True, check=False)


def one_line(text):
    return re.sub(r"\s+", " ", text)


SPACEFLIGHTS = """
    from pathlib import Path

    from kedro.pipeline import Pipeline
    from kedro.pipeline.node import Node
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import train_test_split


    def join(shuttles, companies):
        return shuttles.merge(companies, on="company_id").dropna()


    def split(data, features):
        X, y = data[features], data["price"]
        return train_test_split(X, y, test_size=0.2, random_state=3)


    def train(X, y):
        with Path("trained.log").open("a") as log:
            log.write("trained\\n")
        return LinearRegression().fit(X, y)


    def evaluate(model, X, y):
        model.score(X, y)


    def register_pipelines():
        splits = ["X_train", "X_test", "y_train", "y_test"]
        own = Pipeline([
            Node(join, ["shuttles", "companies"], "model_input_table"),
            Node(split, ["model_input_table", "params:features"], splits),
            Node(train, ["X_train", "y_train"], "regressor"),
            Node(evaluate, ["regressor", "X_test", "y_test"], None),
        ])
        return {"__default__": own}
"""
FEATURES = ["engines", "capacity", "crew", "rating", "owner_age", HOSTILE]


def csv(path, **options):
    return {"type": "pandas.CSVDataset", "filepath": f"data/{path}.csv", **options}


def spaceflights(folder, rows=3000):
    """Shaped like Kedro's starter. The price depends on `engines` and `capacity` alone."""
    catalog = {
        "shuttles": csv("01_raw/shuttles"),
        "companies": csv("01_raw/companies"),
        "model_input_table": {"type": "pandas.ParquetDataset", "filepath": "data/03/table.parquet"},
        "regressor": {
            "type": "pickle.PickleDataset",
            "filepath": "data/06_models/regressor.pickle",
            "versioned": True,
        },
    }
    project = KedroProject.create(
        folder, "regressor", SPACEFLIGHTS, catalog, {"features": FEATURES}
    )
    rng = np.random.default_rng(0)
    companies = pd.DataFrame(
        {
            "company_id": [f"{PLANTED_ID}{i:03}" for i in range(20)],
            "owner": PLANTED_TEXT,
            "rating": rng.random(20).round(2),
            "owner_age": rng.integers(20, 70, 20),
        }
    )
    shuttles = pd.DataFrame(
        {
            "shuttle_id": np.arange(rows),
            "company_id": rng.choice(companies["company_id"], rows),
            "engines": rng.integers(1, 5, rows),
            "capacity": rng.integers(2, 12, rows),
            "crew": rng.integers(1, 9, rows),
            HOSTILE: np.where(rng.random(rows) < 0.3, float(PLANTED_NUMBER), 7000.0),
        }
    )
    price = 300 * shuttles["engines"] + 100 * shuttles["capacity"] + rng.normal(0, 150, rows)
    project.write("data/01_raw/companies.csv", companies.to_csv(index=False))
    project.write("data/01_raw/shuttles.csv", shuttles.assign(price=price).to_csv(index=False))
    return project
