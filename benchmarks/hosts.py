"""Training on NVFlare over loopback, against the same job embedded, for two to four parties.

python benchmarks/hosts.py

Times are the leader's, from aligning on, so start-up is left out.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import kedro
import yaml
from federation import synthetic, timed

from privacy_demo.hosts import ISOLATED, Hosts, is_isolated


def site(root: Path, table) -> dict:
    """A Kedro project that holds one table, and the terms of its site."""
    catalog = {"own": {"type": "pandas.ParquetDataset", "filepath": "own.parquet"}}
    settings = (
        f'package_name = "own"\nproject_name = "own"\nkedro_init_version = "{kedro.__version__}"'
    )
    files = {
        "pyproject.toml": f"[tool.kedro]\n{settings}",
        "conf/base/catalog.yml": yaml.safe_dump(catalog),
        "src/own/pipeline_registry.py": "def register_pipelines():\n    return {}",
        **dict.fromkeys(["src/own/__init__.py", "src/own/settings.py", "conf/local/.keep"], ""),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    table.to_parquet(root / "own.parquet")
    terms = {"project": str(root), "dataset": "own", "id_column": "id", "label": "y"}
    return terms | {"columns": list(table), "models": ["forest"], "partitions": ["vertical"]}


def times(portrait, stages) -> tuple[float, float]:
    """The leader's seconds in all, and those spent waiting for a message."""
    costs = [portrait.report_.costs["party0"][stage] for stage in stages]
    return sum(each.elapsed for each in costs), sum(each.waiting for each in costs)


def main() -> None:
    print("| Parties | Stages | Embedded, s | NVFlare, s | Ratio | Computing, s | Waiting, s |")
    for parties in (2, 3, 4):
        tables = synthetic(20_000, parties)[1]
        embedded = timed().fit(tables)
        with tempfile.TemporaryDirectory() as folder:
            terms = {name: site(Path(folder) / name, table) for name, table in tables.items()}
            with Hosts(Path(folder), terms) as hosts:
                for name in ("centre", *tables):
                    hosts.start(name)
                hosts.wait()
                hosted = timed().set_params(site=hosts.kits / "party0").fit(dict.fromkeys(tables))
        for name, stages in (
            ("Training", ["train"]),
            ("All", ["align", "clean", "train", "evaluate"]),
        ):
            (here, _), (there, waiting) = times(embedded, stages), times(hosted, stages)
            print(
                f"| {parties} | {name} | {here:.1f} | {there:.1f} | {there / here:.1f} | "
                f"{there - waiting:.1f} | {waiting:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    sys.exit(main() if is_isolated() else subprocess.call([*ISOLATED, sys.executable, __file__]))
