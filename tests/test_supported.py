"""The manual's table of projects, models and stores names tests that exist."""

import ast
import re
from pathlib import Path

import more_kinds  # noqa: F401  It adds to KINDS.
from kinds import KINDS

TESTS = Path(__file__).parent
PAGE = (TESTS.parent / "docs/supported.md").read_text()


def exists(file, function, case):
    nodes = list(ast.walk(ast.parse((TESTS / file).read_text())))
    functions = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    tables = [node for node in nodes if isinstance(node, ast.Dict)]
    cases = {getattr(key, "value", None) for table in tables for key in table.keys}
    return function in functions and (not case or case in cases)


def test_each_test_that_is_named_exists():
    named = re.findall(r"`([\w/]+\.py)::(\w+)(?:\[(.+?)\])?`", PAGE)
    assert len(named) == PAGE.count("::") > 0
    assert [each for each in named if not exists(*each)] == []
    file, function, _ = next(each for each in named if each[2])
    assert not exists(file, function, "no such case") and not exists(file, "test_nothing", "")


def test_each_kind_of_model_is_listed():
    rows = re.findall(r"^\|.*\|(.*)\|$", PAGE.partition("## Models")[2], re.M)
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == set(KINDS)
