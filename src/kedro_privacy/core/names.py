"""A model's name as the name of its report folder, and back."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote


def safe_name(dataset: str) -> str:
    return quote(dataset, safe="@") if dataset.strip(".") else dataset.replace(".", "%2E")


def report_folders(reports: Path, models: Sequence[str]) -> dict[str, Path]:
    """Those of `models`, or else all that hold a verdict: for when the policy cannot be read."""
    found = [unquote(path.parent.name) for path in sorted(reports.glob("*/summary.md"))]
    return {model: reports / safe_name(model) for model in models or found}
