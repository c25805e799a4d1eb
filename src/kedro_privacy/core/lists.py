"""Telling a mistyped list from a name that really holds a space or a comma.

YAML reads most mistyped lists as one piece of text. How that text was typed settles some cases,
and only the table that it is about can settle the rest.
"""

import re
import typing
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, Literal

import yaml

LIST_FIX = "Write a list as [a, b], or with each item on its own line after `- `, indented alike"
MIN_WRAP_COLUMN = 72
"""Editors and YAML writers wrap text from here on. An earlier line break was typed on purpose."""

AGAINST_TABLE = object()
"""Annotates a list of names whose reader looks for run-together items in the table itself."""

_SEPARATOR = re.compile(r"[,;|\t\uff0c\uff1b\u3001]")
_BULLETS = "-*\u2022\u2013\u2014"
_PUNCTUATION = _BULLETS + "[]{}()'\"\u2018\u2019\u201c\u201d"

Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Entry:
    """A piece of text in a list or in place of one, and how it was typed."""

    place: Place
    text: str
    position: Literal["bare", "bracketed", "dashed"]
    alone: bool
    holds: Literal["names", "numbers", "other"]
    """What the list is for. Categories are `other`, since any text at all can be one."""
    node: yaml.Node | None
    """None where it came from Python."""

    @property
    def quoted(self) -> bool:
        if self.node is None:
            return self.position != "bare"
        return getattr(self.node, "style", None) in ("'", '"')

    @property
    def doubtful(self) -> bool:
        """Whether nothing in the way that it was typed shows it to be one item."""
        if self.quoted:
            return False
        return self.position != "dashed" or bool(_SEPARATOR.search(self.text))

    @property
    def mistake(self) -> str | None:
        """Why this cannot be taken for one item, with the fix. None if it can."""
        if self.holds == "numbers":
            several = len(words(self.text)) > 1 and "," not in self.text
            return f"these numbers run together. {LIST_FIX}." if several else None
        if self.quoted:
            return None
        if self._broken_early():
            cause = "these lines are read as one item"
        elif self.holds != "names":
            return None
        elif self.position == "bare" and self.text.startswith(tuple(_BULLETS)):
            cause = "this is read as a name that starts with a dash"
        elif self.position != "dashed" and self.alone and _SEPARATOR.search(self.text):
            cause = "this is read as one name"
        else:
            return None
        one = "put it in a list" if self.node is None else "put it in quotes"
        return f"{cause}. {LIST_FIX}. If it is one item, {one}."

    def _broken_early(self) -> bool:
        if self.node is None:
            return False
        start, end = self.node.start_mark, self.node.end_mark
        lines = (start.buffer or "")[start.pointer : end.pointer].strip().splitlines()
        if getattr(self.node, "style", None) in ("|", ">"):
            # The first line holds just the sign.
            return self.position == "bare" and len(lines) > 2
        return len(lines) > 1 and start.column + len(lines[0]) < MIN_WRAP_COLUMN


def entries(kind: Any, data: Any, node: yaml.Node | None, place: Place = ()) -> Iterator[Entry]:
    """All the text of `data` that is in or in place of a list, going by the annotation `kind`."""
    for option in _options(kind):
        origin, arguments = typing.get_origin(option), typing.get_args(option)
        if origin is tuple:
            yield from _in_list(arguments[0], data, node, place, against_table=False)
        elif isinstance(data, Mapping) and (origin is dict or hasattr(option, "model_fields")):
            nodes = _children(node)
            fields = {f.alias or n: f for n, f in getattr(option, "model_fields", {}).items()}
            for key, value in data.items():
                where = (value, nodes.get(key), (*place, key))
                if origin is dict:
                    yield from entries(arguments[1], *where)
                elif key in fields and AGAINST_TABLE in fields[key].metadata:
                    yield from _in_list(str, *where, against_table=True)
                elif key in fields:
                    yield from entries(fields[key].annotation, *where)


def words(text: str) -> tuple[str, ...]:
    """The items that `text` would have, were it a list whose items hold no spaces."""
    parts = _SEPARATOR.sub(" ", text).casefold().split()
    return tuple(word for part in parts if (word := part.strip(_PUNCTUATION)))


def names_within(text: str, names: Iterable[str]) -> tuple[list[str], bool]:
    """Those of `names` that `text` has as whole words, and whether they make up all of it."""
    whole, found = words(text), []
    covered: set[int] = set()
    for name in names:
        part = words(name) if name.strip().casefold() in text.casefold() else ()
        starts = [i for i in range(len(whole)) if part and whole[i : i + len(part)] == part]
        if starts:
            found.append(name)
            covered.update(start + i for start in starts for i in range(len(part)))
    return found, len(covered) == len(whole)


def _in_list(
    item: Any, data: Any, node: yaml.Node | None, place: Place, against_table: bool
) -> Iterator[Entry]:
    holds = "other" if against_table else _holds(item)
    if isinstance(data, str):
        yield Entry(place, data, "bare", True, holds, node)
    elif isinstance(data, list | tuple):
        nodes = _children(node)
        bracketed = getattr(node, "flow_style", True)
        for index, each in enumerate(data):
            inner, where = nodes.get(index), (*place, index)
            if isinstance(each, str):
                position: Any = "bracketed" if bracketed else "dashed"
                yield Entry(where, each, position, len(data) == 1, holds, inner)
            elif isinstance(each, list | tuple | Mapping):
                yield from entries(item, each, inner, where)


def _holds(item: Any) -> Literal["names", "numbers", "other"]:
    options = list(_options(item))
    if all(each is str or typing.get_origin(each) is Literal for each in options):
        return "names"
    return "numbers" if all(each in (int, float) for each in options) else "other"


def _options(kind: Any) -> Iterator[Any]:
    """The plain types that an annotation allows."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        yield from _options(arguments[0])
    elif origin in (typing.Union, UnionType):
        for argument in arguments:
            yield from _options(argument)
    else:
        yield kind


def _children(node: yaml.Node | None) -> dict[Any, yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        yaml.SafeLoader("").flatten_mapping(node)
        return {key.value: value for key, value in node.value}
    return dict(enumerate(node.value)) if isinstance(node, yaml.SequenceNode) else {}
