"""Everything that users' programs may rely on. A line of interface.txt must never change or go."""

import inspect
import re
import typing
from pathlib import Path

import click
from pydantic import BaseModel

import kedro_privacy
from kedro_privacy.contracts.rules import Rules
from kedro_privacy.evidence.policy import Policy
from kedro_privacy.federated.hosts.kit import Federation
from kedro_privacy.federated.hosts.site_config import SiteConfig
from kedro_privacy.plugin import cli, datasets, pipelines

PINNED = Path(__file__).with_name("interface.txt")
RESULTS = (
    kedro_privacy.Minimization,
    kedro_privacy.Guarantee,
    kedro_privacy.Draw,
    kedro_privacy.AuditReport,
    kedro_privacy.PreprocessingReport,
    kedro_privacy.RobustnessCurve,
    kedro_privacy.PortraitReport,
    kedro_privacy.Interval,
    kedro_privacy.Risk,
)


def arguments(name, function):
    yield name
    given = inspect.signature(function).parameters.values()
    for place, each in enumerate(p for p in given if p.name != "self"):
        where = "keyword" if each.kind is each.KEYWORD_ONLY else place
        default = "" if each.default is each.empty else f"={each.default!r}"
        yield f"{name}({where}: {each.name}{default})"


def members(thing):
    name = thing.__name__
    # Users are handed results, and do not make them.
    made_by_us = (BaseModel, BaseException, kedro_privacy.Assessment, *RESULTS)
    if not (inspect.isclass(thing) and issubclass(thing, made_by_us)):
        yield from arguments(name, thing.__init__ if issubclass(type(thing), type) else thing)
    else:
        yield name
    yield from (
        f"{name}.{each}" for each in re.findall(r"^ *([a-z_]+_) : ", thing.__doc__ or "", re.M)
    )
    ours = (k for k in getattr(thing, "__mro__", ()) if k.__module__.startswith("kedro_privacy"))
    for kind in ours:
        for key, value in vars(kind).items():
            function = inspect.unwrap(getattr(value, "__func__", value))
            internal = key.startswith(("_", "set_", "model_")) and key != "set_budget"
            if internal or f"{name}.{key}" in ("Numeric.span", "Date.span", "Guarantee.spend"):
                continue
            if isinstance(value, property):
                yield f"{name}.{key}"
            elif inspect.isfunction(function):
                yield from arguments(f"{name}.{key}", getattr(thing, key))


def keys(place, annotation):
    if typing.get_origin(annotation) is None and hasattr(annotation, "model_fields"):
        for name, field in annotation.model_fields.items():
            default = field.default if isinstance(field.default, bool | float | int | str) else ""
            yield f"{place}.{field.alias or name} {default}".strip()
            yield from keys(f"{place}.{field.alias or name}", field.annotation)
    for inner in typing.get_args(annotation):
        yield from keys(place, inner)


def flags(place, command):
    yield place
    for each in command.params:
        default = each.default if type(each.default) in (int, float, str) else ""
        yield f"{place} {' '.join(each.opts)} {default}".strip()
    for name, inner in command.commands.items() if isinstance(command, click.Group) else ():
        yield from flags(f"{place} {name}", inner)


def interface():
    for module in (kedro_privacy, pipelines, datasets):
        for name in module.__all__:
            yield from members(getattr(module, name))
    for result in RESULTS:
        yield from (line.split()[0] for line in keys(result.__name__, result))
    for place, kind in {
        "policy": Policy,
        "contract": Rules,
        "site": SiteConfig,
        "kits": Federation,
    }.items():
        yield from keys(place, kind)
    yield from flags("kedro privacy", cli.privacy)
    yield from flags("kedro-privacy", cli.standalone)


def test_the_interface_is_the_pinned_one():
    now, pinned = set(interface()), set(PINNED.read_text().splitlines())
    assert not pinned - now, "Users' programs would break."
    assert not now - pinned, "If this is meant to be public for good, add it to interface.txt."
