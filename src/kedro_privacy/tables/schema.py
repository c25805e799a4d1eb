"""A table's declared domains, and the file that holds them."""

import math
import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import yaml
from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from kedro_privacy.core.documents import Document, Number, read_data, validated
from kedro_privacy.core.errors import ConfigError, DataError
from kedro_privacy.core.files import write_atomically
from kedro_privacy.tables.domains import Categorical, Date, Domain, Numeric, as_bound
from kedro_privacy.tables.labeled_data import as_frame, column_names
from kedro_privacy.tables.levels import MIN_PEOPLE, Category
from kedro_privacy.tables.numeric import holds_numbers, storage_type

_HEADER = "# Where `draft` is set, replace the bounds or values by public ones, then remove it.\n"


class _Column(Document):
    """One column as the file spells it, which must declare exactly one kind of domain."""

    model_config = ConfigDict(coerce_numbers_to_str=False, str_strip_whitespace=False)

    min: Annotated[Any, BeforeValidator(as_bound)] = None
    max: Annotated[Any, BeforeValidator(as_bound)] = None
    values: tuple[Category, ...] | None = None
    buckets: dict[str, tuple[Category, ...]] | None = None
    other: Category | None = None
    cuts: tuple[Number, ...] = ()
    missing: bool = False
    draft: bool = False

    @model_validator(mode="after")
    def _declares_one(self) -> "_Column":
        self.domain()
        return self

    def domain(self) -> Domain:
        given = {key for key in ("min", "max", "values", "buckets") if vars(self)[key] is not None}
        flags: dict[str, Any] = {"missing": self.missing, "draft": self.draft}
        try:
            if given in ({"values"}, {"buckets"}) and not self.cuts:
                return Categorical(self.values or self.buckets or (), other=self.other, **flags)
            if given == {"min", "max"} and self.other is None:
                if isinstance(self.min, str) and self.cuts:
                    raise ValueError("a date takes no `cuts`")
                if isinstance(self.min, str):
                    return Date(self.min, self.max, **flags)
                return Numeric(self.min, self.max, cuts=self.cuts, **flags)
        except ConfigError as error:
            raise ValueError(str(error).rstrip(".")) from None
        raise ValueError("give both `min` and `max`, or else `values` or `buckets`")


class _File(Document):
    model_config = ConfigDict(str_strip_whitespace=False)

    version: Literal[1] = 1
    columns: dict[str, _Column] = Field(min_length=1)


class Schema(dict[Hashable, Domain]):
    """A dict from each column to its `Numeric`, `Date` or `Categorical`, that can be stored.

    A plain dict serves wherever a schema is asked for. `DataContract` and `CollectionSpec` each
    have a `to_schema` method.
    """

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Schema":
        """Read a schema from YAML.

        Parameters
        ----------
        path : str or Path
            A file that `save` wrote, or one typed in that form.

        Returns
        -------
        Schema
            The domain of each column.
        """
        file = validated(_File, read_data(Path(path)), Path(path))
        return cls({name: column.domain() for name, column in file.columns.items()})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the schema as YAML.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        data = {"version": 1, "columns": {str(k): described(v) for k, v in self.items()}}
        text = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True)
        if any(each.draft for each in self.values()):
            text = _HEADER + text
        write_atomically(Path(path), text)

    @classmethod
    def draft(cls, X: Any) -> "Schema":
        """A starting point, read from the data and so marked `draft`: epsilon does not cover it.

        Bounds are rounded and leave out the ten most extreme rows at each end. A category needs
        ten rows.

        Parameters
        ----------
        X : DataFrame or array
            At least 20 rows.

        Returns
        -------
        Schema
            A domain for each column, to be replaced by public bounds and categories.
        """
        frame = as_frame(X)
        if len(frame) < 2 * MIN_PEOPLE:
            raise DataError(f"A schema cannot be drafted from under {2 * MIN_PEOPLE} rows.")
        columns = (column for _, column in frame.items())
        return cls(zip(column_names(frame), map(_drafted, columns), strict=True))


def as_schema(given: Any, argument: str = "schema") -> Schema:
    """From a mapping, a file's path, a contract or a collection spec."""
    if isinstance(given, str | os.PathLike):
        return Schema.load(given)
    if hasattr(given, "to_schema"):
        return given.to_schema()
    wrong = "it is empty" if isinstance(given, Mapping) else f"it is a {type(given).__name__}"
    if isinstance(given, Mapping) and given:
        strays = [name for name, domain in given.items() if not isinstance(domain, Domain)]
        if not strays:
            return Schema(given)
        wrong = f"{strays[0]!r} has a {type(given[strays[0]]).__name__}"
    raise ConfigError(
        f"{argument} must map each column to Numeric(low, high), Date(low, high) or "
        f"Categorical([...]), but {wrong}."
    )


def described(domain: Domain) -> dict[str, Any]:
    """A domain as the plain data of the file."""
    if isinstance(domain, Categorical):
        key = "buckets" if domain.buckets else "values"
        data: dict[str, Any] = {key: domain.buckets or list(domain.categories)}
        data |= {} if domain.other is None else {"other": domain.other}
    elif isinstance(domain, Date):
        data = {"min": str(domain.low), "max": str(domain.high)}
    else:
        data = dict(zip(("min", "max"), map(_plain, domain.span), strict=True))
        data |= {"cuts": list(domain.cuts)} if domain.cuts else {}
    return data | {flag: True for flag in ("missing", "draft") if getattr(domain, flag)}


def _plain(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _drafted(column: pd.Series) -> Domain:
    flags: dict[str, Any] = {"missing": bool(column.isna().sum() >= MIN_PEOPLE), "draft": True}
    if column.dtype.kind == "O" and holds_numbers(column):
        column = pd.to_numeric(column.dropna().astype(object))
    present = column.dropna()
    if column.dtype.kind == "f" and storage_type(column.dtype) == np.float16:
        # Arrow cannot sort them, and rounding the bounds would overflow.
        present = pd.Series(present.to_numpy(float))
    if column.dtype.kind in "iuf":
        present = present[np.isfinite(present)]
    if column.dtype.kind in "iufM" and len(present) >= 2 * MIN_PEOPLE and present.nunique() > 2:
        low, high = present.sort_values().iloc[[MIN_PEOPLE - 1, -MIN_PEOPLE]]
        if column.dtype.kind == "M":
            return Date(f"{low.year:04}-01-01", f"{high.year + 1:04}-01-01", **flags)
        digits = 1 - math.ceil(math.log10(float(high) - float(low) or 1))
        digits += (float(high) - float(low)) * 10**digits < 5
        ends = math.floor(low * 10.0**digits), math.ceil(high * 10.0**digits)
        low, high = (
            round(end / 10.0**digits, digits) for end in (ends[0], ends[1] + (low == high))
        )
        return Numeric(_plain(low), _plain(high), **flags)
    if column.dtype.kind == "b":
        return Categorical([False, True], **flags)
    counts = present.astype(str if column.dtype.kind in "mM" else object).value_counts()
    common = sorted(counts.index[counts >= MIN_PEOPLE], key=str)
    rare = len(common) < len(counts) or not common
    return Categorical(common, other="other" if rare else None, **flags)
