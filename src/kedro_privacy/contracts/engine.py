"""Running expectations through Great Expectations, and letting only counts out."""

import logging
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import pandas as pd

from kedro_privacy.contracts.comparing import comparable
from kedro_privacy.contracts.results import Breach
from kedro_privacy.contracts.rules import Expectation
from kedro_privacy.tables.misreads import spelling_problem
from kedro_privacy.tables.reading import RUN_TOGETHER, Lookup

_LOCK = threading.Lock()
"""Warning filters and log levels belong to the process, so one thread changes them at a time."""
_ABOUT_MISSING = ("_null", "_to_exist")
"""Expectations with these endings mean something even on a column with no values."""


def run_expectations(expectations: Sequence[Expectation], table: pd.DataFrame) -> list[Breach]:
    if not expectations:
        return []
    plain, restated, columns = {}, {}, {}
    results: dict[int, Any] = {}
    with _quiet():
        for position, expectation in enumerate(expectations):
            if found := comparable(expectation, table):
                restated[position], columns[expectation.kwargs["column"]] = found
            else:
                plain[position] = expectation
        if plain:
            results |= _validate(plain, table)
        if restated:
            # Apart, so that a suite's other expectations see the table's own types.
            converted = table.copy(deep=False)
            for name, column in columns.items():
                converted[name] = column
            results |= _validate(restated, converted)
    breaches = []
    for position, expectation in enumerate(expectations):
        if breach := _breach(expectation, results.get(position), table):
            breaches.append(breach)
    return breaches


@contextmanager
def _quiet() -> Iterator[None]:
    """Its logs and warnings can quote cells."""
    logger = logging.getLogger("great_expectations")
    with _LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        level = logger.level
        logger.setLevel(logging.CRITICAL + 1)
        try:
            yield
        finally:
            logger.setLevel(level)


def _validate(expectations: Mapping[int, Expectation], table: pd.DataFrame) -> dict[int, Any]:
    from great_expectations.core.batch import Batch
    from great_expectations.execution_engine import PandasExecutionEngine
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
    from great_expectations.validator.validator import Validator

    # No data context is made: that would replace the user's own, and may send analytics. The
    # validator asks its context only whether to draw progress bars.
    no_bars = SimpleNamespace(progress_bars={"globally": False})
    validator = Validator(PandasExecutionEngine(), data_context=no_bars, batches=[Batch(table)])
    results = {}
    configurations = []
    for position, (kind, kwargs) in expectations.items():
        try:
            configuration = ExpectationConfiguration(kind, dict(kwargs), meta={"at": position})
            configuration.to_domain_obj()
        except Exception:
            continue
        configurations.append(configuration)
    options = {"catch_exceptions": True, "result_format": "BASIC"}
    for result in validator.graph_validate(configurations, options):
        results[result.expectation_config.meta["at"]] = result
    return results


def _breach(expectation: Expectation, result: Any, table: pd.DataFrame) -> Breach | None:
    name = expectation.kwargs.get("column")
    column = table[name] if isinstance(name, str) and name in table.columns else None
    counts = result.result if result is not None else {}
    rows, cause = counts.get("unexpected_count"), None
    if result is None:
        cause = "Great Expectations does not know this expectation, or refuses its arguments"
    elif name is not None and column is None:
        cause = "the column is not there"
    elif result.success:
        unread = counts.get("element_count") == counts.get("missing_count", 0)
        blank = column is not None and column.isna().all()
        if expectation.type.endswith(_ABOUT_MISSING) or not (unread or blank):
            return None
        cause = "it ran on nothing, as no row has a value to check"
    elif column is not None and _runs_together(expectation, column):
        cause = RUN_TOGETHER.rstrip(".")
    elif column is not None and (problem := spelling_problem(column, expectation.kwargs)):
        cause = problem
    elif _raised(result):
        cause = "it could not be evaluated on values of this type"
    return Breach(
        expectation=expectation.type,
        column=None if name is None else str(name),
        rows=None if rows is None else int(rows),
        cause=cause,
    )


def _runs_together(expectation: Expectation, column: pd.Series) -> bool:
    texts = [each for each in expectation.kwargs.get("value_set") or () if isinstance(each, str)]
    return bool(texts) and Lookup([texts]).runs_together(column.dropna().astype(str).unique())


def _raised(result: Any) -> bool:
    return bool(result.exception_info and result.exception_info.get("raised_exception", True))
