"""Which datasets of the project hold which of the columns of interest."""

from collections.abc import Collection, Sequence

import pandas as pd

from kedro_privacy.core.errors import PrivacyError
from kedro_privacy.evidence.record import Stage
from kedro_privacy.plugin.project import Loader, Project

MOST_BYTES = 500_000_000
_NOT_TABLES = ("kedro_privacy", "matplotlib", "plotly", "holoviews", "tracking", "text.", "yaml.")


def trace(
    project: Project, loader: Loader, splits: Sequence[str], columns: Collection[str], model: str
) -> tuple[Stage, ...]:
    """Only known names are recorded: a misread or pivoted table may have people for a header."""
    upstream = [name for name in project.upstream([*splits, model]) if name != model]
    others = [name for name in project.dataset_names if name not in upstream and name != model]
    stages = []
    for name in (*upstream, *(name for name in others if _may_be_table(project, name))):
        stage = Stage(dataset=name, stored=project.is_stored(name), upstream=name in upstream)
        try:
            data = loader[name] if name in loader else _load_if_cheap(project, name)
        except PrivacyError:
            data = None
        if isinstance(data, pd.DataFrame | pd.Series):
            table = pd.DataFrame(data)
            present = {str(label) for label in (*table.columns, *table.index.names)}
            holds = tuple(column for column in columns if column in present)
            stage = stage.model_copy(update={"columns": table.shape[1], "holds": holds})
        if stage.columns is not None or stage.stored:
            stages.append(stage)
    return tuple(stages)


def _may_be_table(project: Project, name: str) -> bool:
    kind = str(project.entry(name).get("type"))
    ours = "_privacy_" in name
    return project.is_stored(name) and not ours and not any(word in kind for word in _NOT_TABLES)


def _load_if_cheap(project: Project, name: str) -> object:
    """Queries, remote stores and large files are left alone."""
    entry = project.entry(name)
    kind, path = str(entry.get("type")), str(entry.get("filepath", "://"))
    if "://" in path or not ("pandas." in kind or "pickle." in kind):
        return None
    try:
        stored = project.location(name)
        small = stored.fs.du(stored.path) <= MOST_BYTES
    except Exception:
        return None
    return project.load(name) if small else None
