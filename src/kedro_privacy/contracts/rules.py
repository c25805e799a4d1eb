"""The short form of a contract, and the expectations that it stands for."""

from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, model_validator

from kedro_privacy.core.documents import Document, Name, Names, Number
from kedro_privacy.tables.levels import Category

ColumnType = Literal["number", "integer", "text", "boolean", "datetime"]


class Expectation(NamedTuple):
    """A Great Expectations expectation, by its type and arguments."""

    type: str
    kwargs: dict[str, Any]


class ColumnRules(Document):
    model_config = ConfigDict(coerce_numbers_to_str=False, str_strip_whitespace=False)

    type: ColumnType | None = None
    min: Number | None = None
    max: Number | None = None
    values: tuple[Category, ...] | None = None
    missing: bool = False
    unique: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> "ColumnRules":
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self

    @property
    def wanted_type(self) -> ColumnType | None:
        bounded = self.min is not None or self.max is not None
        return self.type or ("number" if bounded else None)


class Rules(Document):
    version: Literal[1] = 1
    draft: bool = False
    """A draft blocks the gate until someone has reviewed it and removed this key."""
    from_data: bool = False
    """Whether the values were chosen from private data. As a schema it is then a draft."""
    columns: dict[Name, ColumnRules] = Field(default_factory=dict)
    absent: Names = ()
    other_columns: bool = True
    min_rows: int | None = Field(default=None, ge=1)

    def expectations(self) -> list[Expectation]:
        """All but the types and absences, which Great Expectations cannot check reliably."""
        found = []
        if self.min_rows is not None:
            found.append(
                Expectation("expect_table_row_count_to_be_between", {"min_value": self.min_rows})
            )
        if not self.other_columns:
            exactly = {"column_set": list(self.columns), "exact_match": True}
            found.append(Expectation("expect_table_columns_to_match_set", exactly))
        for name, rules in self.columns.items():
            wanted: dict[str, dict[str, Any]] = {"to_exist": {}}
            if not rules.missing:
                wanted["values_to_not_be_null"] = {}
            if rules.unique:
                wanted["values_to_be_unique"] = {}
            if rules.min is not None or rules.max is not None:
                wanted["values_to_be_between"] = {"min_value": rules.min, "max_value": rules.max}
            if rules.values is not None:
                wanted["values_to_be_in_set"] = {"value_set": list(rules.values)}
            found += [
                Expectation(f"expect_column_{kind}", {"column": name, **arguments})
                for kind, arguments in wanted.items()
            ]
        return found
