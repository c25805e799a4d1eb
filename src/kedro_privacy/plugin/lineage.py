"""A project's nodes as steps that can be run again on other rows, and which of them must not be."""

import copy
import dis
import inspect
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from types import FunctionType
from typing import Any

import pandas as pd
from kedro.io import AbstractDataset, DatasetError
from kedro.pipeline.node import Node

from kedro_privacy.assessment.source import Step
from kedro_privacy.core.errors import DataError, PrivacyError
from kedro_privacy.plugin.loader import Loader
from kedro_privacy.plugin.node_code import NodeCode, nested_code
from kedro_privacy.plugin.project import Project, is_parameter, no_logs

_SAVING = re.compile(
    r"to_(sql|gbq|parquet|feather|hdf|orc|excel|pickle)|(write|sink)_\w+|save(_\w+|AsTable)?"
    r"|log_(artifacts?|metrics?|params?|model|table|dict|text|figure|input)|set_tags?"
    r"|execute(many)?|commit|upload\w*|put_object|insert_(one|many)"
)
"""Calls that may write from compiled code or to a service, where Python cannot stop them."""
_TRAINING = {
    *("fit_predict", "cross_val_score", "cross_val_predict", "cross_validate"),
    *("learning_curve", "validation_curve", "create_study"),
}
"""Calls that train a model, though the node's own code has no `fit`."""
_READABLE = ("pandas.", "polars.", "pickle.", "json.", "yaml.", "text.", "PartitionedDataset")
_MAX_BYTES = 100_000_000
"""Tracing holds a few copies of a table in memory, and a file may unpack to ten times its size."""
_CHOOSING = {"usecols", "columns"}
"""The `load_args` that leave some of a file's columns out."""


def steps_to(project: Project, loader: Loader, datasets: Iterable[str]) -> list[Step]:
    made: dict[Node, list[str]] = {}
    for name in project.upstream(datasets):
        if node := project.producer(name):
            made.setdefault(node, []).append(name)
    return [_step(project, loader, node, outputs) for node, outputs in made.items()]


def as_given(project: Project, loader: Loader, name: str, at_any_cost: bool) -> Any:
    """Chunks and partitions are joined here, and a step gets them back as one."""
    if is_parameter(name):
        return None
    if name in loader or at_any_cost or (project.is_stored(name) and _is_cheap(project, name)):
        return loader.whole(name)
    return None


def with_all_columns(project: Project, name: str) -> Any:
    """A local file of which the catalog loads only some columns. None for any other dataset."""
    entry = project.entry(name)
    options = entry.get("load_args") or {}
    if _CHOOSING.isdisjoint(options) or "filepath" not in entry or not _is_cheap(project, name):
        return None
    # A position means another column once all are read.
    left_out = {*_CHOOSING, "index_col", "chunksize"}
    config: dict[str, Any] = {
        key: entry[key] for key in ("type", "filepath", "fs_args", "versioned") if key in entry
    }
    config["load_args"] = {key: value for key, value in options.items() if key not in left_out}
    try:
        with no_logs():
            return AbstractDataset.from_config(name, config).load()
    except DatasetError:
        raise DataError(f"{name} cannot be loaded with all its columns.") from None


def picked_names(function: Any) -> set[str]:
    """Those in `table["name"]`, `table.name` and `table.pop("name")`, in the team's own code."""
    found = set()
    functions = [each for each in NodeCode.of(function).objects if isinstance(each, FunctionType)]
    packages = [each.__module__.partition(".")[0] for each in functions]
    own = (
        each for each, package in zip(functions, packages, strict=True) if package == packages[0]
    )
    for code in (code for each in own for code in nested_code(each.__code__)):
        for first, second in pairwise(dis.get_instructions(code)):
            if first.opname == "LOAD_CONST" and _is_subscript(second):
                found.add(first.argval)
            popped = first.argval == "pop" and second.opname == "LOAD_CONST"
            if popped or (first.opname.startswith("LOAD_FAST") and second.opname == "LOAD_ATTR"):
                found.add(second.argval)
    return {name for name in found if isinstance(name, str)}


def _is_subscript(instruction: dis.Instruction) -> bool:
    """Python 3.14 spells it as an operator."""
    operator = (instruction.opname, instruction.argrepr) == ("BINARY_OP", "[]")
    return operator or instruction.opname == "BINARY_SUBSCR"


def _is_cheap(project: Project, name: str) -> bool:
    """Whether it is small and local, and of a type that loads with no service."""
    entry = project.entry(name)
    kind, path = str(entry.get("type")), str(entry.get("filepath") or entry.get("path") or "://")
    if "://" in path or not any(each in kind for each in _READABLE):
        return False
    try:
        stored = project.location(name)
        return bool(stored.fs.du(stored.path) <= _MAX_BYTES)
    except Exception:
        # Loading it then says what is wrong.
        return True


def _in_parts(loader: Loader, name: str, entry: Mapping[str, Any], data: Any) -> Any:
    """The inverse of `Loader.whole`."""
    if not isinstance(data, pd.DataFrame | pd.Series):
        return data
    if str(entry.get("type")).endswith("PartitionedDataset"):
        return {min(loader[name]): lambda: data}
    return iter([data]) if (entry.get("load_args") or {}).get("chunksize") else data


def _step(project: Project, loader: Loader, node: Node, outputs: list[str]) -> Step:
    def run(given: Mapping[str, Any]) -> dict[str, Any]:
        parameters = {
            name: copy.deepcopy(loader[name]) for name in node.inputs if is_parameter(name)
        }
        parts = {name: _in_parts(loader, name, entries[name], given[name]) for name in inputs}
        # A transcoded dataset is saved under one name, and loaded under another.
        made = {name.split("@")[0]: data for name, data in node.run(parameters | parts).items()}
        return {name: made[name.split("@")[0]] for name in outputs}

    inputs = tuple(name for name in node.inputs if not is_parameter(name))
    entries = {name: project.entry(name) for name in inputs}
    refusal = _refusal(loader, node)
    return Step(_name(node), inputs, tuple(outputs), run, refusal, _texts(loader, node))


def _texts(loader: Loader, node: Node) -> tuple[str, ...]:
    found = NodeCode.of(node.func).texts
    for name in filter(is_parameter, node.inputs):
        # Running the node then says that the parameter is missing.
        with suppress(PrivacyError):
            found += _texts_in(loader[name])
    return tuple(dict.fromkeys(found))


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [text for each in parts for text in _texts_in(each)]
    return [value] if isinstance(value, str) else []


def _name(node: Node) -> str:
    """Kedro's own name for a node that was given none ends in a hash, or lists its datasets."""
    return node.name if node._name else str(node._func_name)


def _refusal(loader: Loader, node: Node) -> str | None:
    code = NodeCode.of(node.func)
    if str(getattr(node.func, "__module__", "")).startswith("kedro_privacy."):
        return "is one of kedro-privacy's own"
    predictors = any(isinstance(each, type) and hasattr(each, "predict") for each in code.objects)
    selects = "fit_transform" in code.names and predictors
    if loader.trainers.model_made_by(node) or code.fits_model or selects or code.names & _TRAINING:
        return "trains a model"
    if saving := sorted(filter(_SAVING.fullmatch, code.names)):
        return f"may save something, with `{saving[0]}`"
    if inspect.isgeneratorfunction(node.func):
        return "yields chunks"
    return None
