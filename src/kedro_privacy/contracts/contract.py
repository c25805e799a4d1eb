"""`DataContract`: one contract, as a catalog validator, a node and a Pipeline step."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api import types
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin

from kedro_privacy.contracts.engine import run_expectations
from kedro_privacy.contracts.results import Breach, ContractResult
from kedro_privacy.contracts.rules import ColumnType, Expectation, Rules
from kedro_privacy.core.digests import digest_value
from kedro_privacy.core.documents import read_data, validated
from kedro_privacy.core.errors import ConfigError, ContractError, DataError
from kedro_privacy.tables.domains import Categorical, Numeric
from kedro_privacy.tables.misreads import layout_problem, spelling_problem
from kedro_privacy.tables.schema import Schema
from kedro_privacy.tables.task import as_table, note_columns

_KINDS: dict[str, ColumnType] = {
    "boolean": "boolean",
    "string": "text",
    "integer": "number",
    "floating": "number",
    "mixed-integer-float": "number",
    "decimal": "number",
    "date": "datetime",
    "datetime": "datetime",
    "datetime64": "datetime",
}


class DataContract(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Check a table with Great Expectations, and pass it on unchanged.

    A breach raises an error that holds counts and column names, never values. So does an empty
    table or an empty contract. Give exactly one of the three arguments.

    Parameters
    ----------
    path : str or Path, default=None
        A file with the short form, or a Great Expectations suite saved as JSON.
    rules : mapping, default=None
        The short form.
    suite : ExpectationSuite or mapping, default=None
        An existing suite.

    Examples
    --------
    >>> import pandas as pd
    >>> contract = DataContract(rules={"columns": {"age": {"min": 17}}, "absent": ["name"]})
    >>> contract.validate(pd.DataFrame({"age": [34, 51]})).shape
    (2, 1)
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        rules: Mapping[str, Any] | None = None,
        suite: Any = None,
    ) -> None:
        self.path = path
        self.rules = rules
        self.suite = suite

    def validate(self, data: Any) -> Any:
        """Return `data` if it keeps the contract, and raise if not."""
        result = check(self, data)
        if result.breaches or result.not_run or not (result.rows and result.expectations):
            raise ContractError(f"The data contract does not hold. {result}")
        return data

    def __call__(self, data: Any) -> Any:
        """The same as `validate`, so that a contract can be a Kedro node's function."""
        return self.validate(data)

    def fit(self, X: Any, y: Any = None) -> "DataContract":
        """Validate `X`, and note its columns."""
        note_columns(self, as_table(self.validate(X)))
        return self

    def transform(self, X: Any) -> Any:
        """Validate `X`."""
        return self.validate(X)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Validate `X` once, and note its columns."""
        self.fit(X)
        return X

    def to_schema(self) -> Schema:
        """The columns that have `values`, or both `min` and `max`, as a schema for noise."""
        rules, schema = _terms(self)[0], Schema()
        for name, column in rules.columns.items():
            flags: dict[str, Any] = {
                "missing": column.missing,
                "draft": rules.draft or rules.from_data,
            }
            if column.values is not None:
                schema[name] = Categorical(column.values, **flags)
            elif column.type == "boolean":
                schema[name] = Categorical([False, True], **flags)
            elif column.min is not None and column.max is not None:
                schema[name] = Numeric(column.min, column.max, **flags)
        if not schema:
            raise ConfigError(
                "The contract bounds no column. In its short form, give each `values`, or both "
                "`min` and `max`."
            )
        return schema


def check(contract: DataContract, data: Any) -> ContractResult:
    """Run a contract, and count what broke."""
    rules, expectations = _terms(contract)
    try:
        table = as_table(data).rename(columns=str)
    except DataError as error:
        return ContractResult(not_run=str(error))
    typed = {name: kind for name, each in rules.columns.items() if (kind := each.wanted_type)}
    count = len(expectations) + len(typed) + len(rules.absent)
    if not len(table):
        return ContractResult(expectations=count)
    breaches = run_expectations(expectations, table.reset_index(drop=True))
    for name, kind in typed.items():
        if name in table.columns and not _has_type(table[name], kind):
            cause = spelling_problem(table[name]) or f"its type is {table[name].dtype}"
            breaches.append(Breach(expectation=f"type {kind}", column=name, cause=cause))
    # An id is no less present for being the index, or for being spelt in capitals.
    present = {str(name).strip().casefold() for name in (*table.columns, *table.index.names)}
    present -= {name.strip().casefold() for name in rules.columns if name in table.columns}
    breaches += [
        Breach(expectation="absent", column=name, cause="it is still there")
        for name in rules.absent
        if name.casefold() in present or name in table.columns
    ]
    # A misread file would satisfy `absent`, since none of its columns can be found.
    if (breaches or rules.absent) and (problem := layout_problem(table)):
        return ContractResult(rows=len(table), expectations=count, not_run=f"It {problem}")
    return ContractResult(
        rows=len(table), expectations=count, breaches=tuple(breaches), draft=rules.draft
    )


def digest_contract(contract: DataContract) -> str:
    rules, expectations = _terms(contract)
    return digest_value([rules.model_dump(mode="json", exclude_defaults=True), expectations])


def draft_rules(data: Any) -> dict[str, Any]:
    """Types and missingness only: a minimum, a maximum or a category is somebody's value."""
    columns = {}
    for label, column in as_table(data).items():
        kind = {"type": kind} if (kind := _type_of(column)) else {}
        columns[str(label)] = {**kind, "missing": bool(column.isna().any())}
    return {"version": 1, "draft": True, "other_columns": False, "columns": columns}


def _terms(contract: DataContract) -> tuple[Rules, list[Expectation]]:
    given = [each for each in (contract.path, contract.rules, contract.suite) if each is not None]
    if len(given) != 1 or not isinstance(contract.path, str | os.PathLike | None):
        raise ConfigError("Give DataContract a file's path, or one of rules=... and suite=....")
    source: Path | str = "rules" if contract.path is None else Path(contract.path)
    data: Any = read_data(source) if isinstance(source, Path) else given[0]
    if hasattr(data, "to_json_dict"):
        data = data.to_json_dict()
    if contract.suite is None and not (isinstance(data, Mapping) and "expectations" in data):
        rules = validated(Rules, data, source)
        return rules, rules.expectations()
    try:
        return Rules(), [
            Expectation(str(each.get("type") or each["expectation_type"]), dict(each["kwargs"]))
            for each in data["expectations"]
        ]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ConfigError(
            f"{contract.path or 'suite'} is not a Great Expectations suite: it needs a list of "
            "`expectations`, each with a `type` and `kwargs`."
        ) from None


def _type_of(column: pd.Series) -> ColumnType | None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    return _KINDS.get(types.infer_dtype(column.dropna()))


def _has_type(column: pd.Series, wanted: ColumnType) -> bool:
    if column.isna().all():
        return True
    if wanted == "integer":
        return _type_of(column) == "number" and bool((column.dropna().astype(float) % 1 == 0).all())
    return _type_of(column) == wanted
