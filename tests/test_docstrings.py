"""The public interface describes its parameters and results, in NumPy style."""

import inspect
import re

import pytest
from pydantic import BaseModel

import kedro_privacy
from kedro_privacy.plugin import pipelines

PENDING = {
    "CollectionSpec.fit",
    "CollectionSpec.get_feature_names_out",
    "CollectionSpec.load",
    "CollectionSpec.save",
    "CollectionSpec.to_contract",
    "CollectionSpec.to_schema",
    "CollectionSpec.transform",
    "DataContract.fit",
    "DataContract.fit_transform",
    "DataContract.to_schema",
    "DataContract.transform",
    "DataContract.validate",
    "FederatedPortrait",
    "FederatedPortrait.save",
    "PortraitReport",
    "ValidationAuditor",
    "audit_pipeline",
    "gate_pipeline",
    "ldp_release_pipeline",
    "minimization_pipeline",
    "portrait_pipeline",
}
"""Not described yet. A name must leave this set once it is."""


def entries(docstring, section):
    """From each name in a section to its description."""
    found = re.search(rf"^{section}\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)", docstring, re.M | re.S)
    items = re.findall(r"^(\S.*)\n?((?: +.*\n?)*)", found[1] if found else "", re.M)
    return {
        name.lstrip("*"): text.strip()
        for line, text in items
        for name in line.partition(" : ")[0].split(", ")
    }


def faults(thing):
    docstring = inspect.cleandoc(thing.__doc__ or "")
    if not docstring:
        return ["no docstring"]
    found = []
    if not inspect.isclass(thing):
        signature = inspect.signature(thing)
        section, names = "Parameters", set(signature.parameters) - {"self", "cls"}
        returns = signature.return_annotation not in (None, "None")
        if returns != bool(entries(docstring, "Returns") or entries(docstring, "Yields")):
            found.append("Returns does not match the signature")
    elif issubclass(thing, BaseModel):
        section, names = "Attributes", set(thing.model_fields)
    elif thing is kedro_privacy.RobustnessCurve:
        section, names = "Attributes", set(inspect.signature(thing).parameters)
    elif issubclass(thing, BaseException | dict | kedro_privacy.Assessment):
        # Users are handed these, or make them as they make any dict.
        return []
    else:
        section, names = "Parameters", set(inspect.signature(thing).parameters)
    described = entries(docstring, section)
    found += [f"{name} is not described" for name in sorted(names) if not described.get(name)]
    return found + [f"{name} does not exist" for name in sorted(set(described) - names)]


def public():
    """Every exported function and class, and the methods that we wrote for those classes."""
    for module in (kedro_privacy, pipelines):
        for name in module.__all__:
            thing = getattr(module, name)
            yield name, thing
            for key, method in inspect.getmembers(thing, inspect.isroutine):
                ours = (getattr(method, "__module__", None) or "").startswith("kedro_privacy")
                if ours and not key.startswith("_"):
                    yield f"{name}.{key}", method


PUBLIC = dict(public())


def test_every_parameter_and_result_is_described():
    found = {name: faults(thing) for name, thing in PUBLIC.items() if name not in PENDING}
    assert {name: each for name, each in found.items() if each} == {}


def test_nothing_that_is_described_stays_pending():
    assert [name for name in PENDING if not faults(PUBLIC[name])] == []


GOOD = """Add.

Parameters
----------
a, b : int
    The terms.

Returns
-------
int
    The sum.
"""


@pytest.mark.parametrize(
    ("docstring", "expected"),
    [
        (GOOD, []),
        (None, ["no docstring"]),
        (GOOD.replace("a, b", "a"), ["b is not described"]),
        (GOOD.replace("a, b", "a, b, c"), ["c does not exist"]),
        (GOOD.replace("    The terms.\n", ""), ["a is not described", "b is not described"]),
        (GOOD.partition("Returns")[0], ["Returns does not match the signature"]),
    ],
)
def test_a_faulty_docstring_is_caught(docstring, expected):
    def add(a, b) -> int:
        return a + b

    add.__doc__ = docstring
    assert faults(add) == expected
