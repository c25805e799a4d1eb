"""Ranges and groups, as plain data that can be stored and read without pandas."""

from bisect import bisect_right
from itertools import pairwise
from typing import Annotated

from pydantic import (
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    model_validator,
)

from kedro_privacy.core.documents import Document

MIN_PEOPLE = 10
"""No stored or printed value may point at fewer.

It is a usual minimum cell size in disclosure control. A higher one hides more small groups.
"""
Amount = StrictInt | StrictFloat
Category = StrictBool | StrictInt | StrictFloat | StrictStr


class Ranges(Document):
    """A number becomes the value of its range. Each range includes its lower cut."""

    cuts: tuple[Amount, ...]
    values: tuple[Amount, ...]

    @model_validator(mode="after")
    def _consistent(self) -> "Ranges":
        if any(low >= high for low, high in pairwise(self.cuts)):
            raise ValueError("the cuts must rise")
        places = [bisect_right(self.cuts, value) for value in self.values]
        if places != list(range(len(self.cuts) + 1)):
            raise ValueError("give one value more than there are cuts, each inside its own range")
        return self

    @property
    def outputs(self) -> tuple[Category, ...]:
        return self.values


class Groups(Document):
    """A category becomes the first of its group. One that is not listed becomes `other`."""

    model_config = ConfigDict(coerce_numbers_to_str=False, str_strip_whitespace=False)

    groups: tuple[Annotated[tuple[Category, ...], Field(min_length=1)], ...] = Field(min_length=1)
    other: Category

    @model_validator(mode="after")
    def _consistent(self) -> "Groups":
        members = [member for group in self.groups for member in group]
        if len(set(members)) < len(members):
            raise ValueError("a category is in two groups")
        if self.other not in self.outputs:
            raise ValueError("`other` must be the first category of one of the groups")
        return self

    @property
    def outputs(self) -> tuple[Category, ...]:
        return tuple(group[0] for group in self.groups)


Coarsening = Ranges | Groups
