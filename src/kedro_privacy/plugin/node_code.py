"""What can be read off a node's function without running it."""

import dis
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any

_SEARCHING = {"cross_val_score", "cross_val_predict", "cross_validate", "learning_curve"}
"""These fit models, though the code that calls them never says `fit`."""
_FITTING = {"fit", "partial_fit", "fit_predict", "train", *_SEARCHING}
_TRANSFORMING = {"transform", "fit_transform", "fit_resample"}
_PICKING = {"train_test_split", "sample", "resample", "fit_resample"}
_SAVING = {"log_model", "save_model", "register_model", "pickle", "joblib"}
_BOOSTER_LIBRARIES = ("xgboost", "lightgbm", "catboost")


@dataclass
class NodeCode:
    """What a function mentions, with the functions and classes of its own package that it uses."""

    names: set[str] = field(default_factory=set)
    numbers: list[float] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    """In the order of the code. Names of columns are among them."""
    compared: list[float] = field(default_factory=list)
    """The numbers that it compares something with, as in `chances >= 0.3`."""
    objects: list[Any] = field(default_factory=list)

    @classmethod
    def of(cls, function: Any) -> "NodeCode":
        found = cls()
        while isinstance(function, partial):
            function = function.func
        function = inspect.unwrap(function)
        # Our own nodes would lead through all of this package, and tell nothing of the team's code.
        if _package(function) != "kedro_privacy":
            found._visit(function, _package(function))
        return found

    @property
    def fits(self) -> bool:
        boosts = any(_package(each) in _BOOSTER_LIBRARIES for each in self.objects)
        return bool(self.names & _FITTING) or (boosts and "cv" in self.names)

    @property
    def predicts(self) -> bool:
        return bool(self.names & {"predict", "predict_proba", "decision_function"})

    @property
    def resamples(self) -> bool:
        return "fit_resample" in self.names

    @property
    def picks_rows(self) -> bool:
        return bool(self.names & _PICKING)

    @property
    def saves(self) -> bool:
        return bool(self.names & _SAVING)

    @property
    def fits_model(self) -> bool:
        """Whether it fits something, and that is not plainly just a scaler or an encoder."""
        predictors = any(
            hasattr(each, "predict") or _package(each) in _BOOSTER_LIBRARIES
            for each in self.objects
        )
        transformers = self.names & _TRANSFORMING or any(
            hasattr(each, "transform") for each in self.objects if isinstance(each, type)
        )
        return self.fits and bool(predictors or self.names & _SEARCHING or not transformers)

    def _visit(self, thing: Any, package: str) -> None:
        if any(thing is each for each in self.objects):
            return
        if isinstance(thing, dict | list | tuple):
            for each in thing.values() if isinstance(thing, dict) else thing:
                if not isinstance(each, dict | list | tuple | str | float | int):
                    self._visit(each, package)
            return
        self.objects.append(thing)
        if _package(thing) != package or isinstance(thing, ModuleType):
            return
        thing = inspect.unwrap(getattr(thing, "__func__", thing))
        if isinstance(thing, FunctionType):
            self._visit_function(thing, package)
        else:
            kind = thing if isinstance(thing, type) else type(thing)
            for method in vars(kind).values():
                if isinstance(method, FunctionType | staticmethod | classmethod):
                    self._visit(method, package)

    def _visit_function(self, function: FunctionType, package: str) -> None:
        codes = list(nested_code(function.__code__))
        names = dict.fromkeys(name for code in codes for name in code.co_names)
        self.names.update(names)
        constants = [each for code in codes for each in code.co_consts]
        constants += function.__defaults__ or ()
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        for cell in function.__closure__ or ():
            # A variable of the enclosing function may never have been set.
            with suppress(ValueError):
                used.append(cell.cell_contents)
        self.numbers += [each for each in (*constants, *used) if type(each) in (int, float)]
        for each in (*constants, *used):
            items = each if isinstance(each, list | tuple) else [each]
            self.texts += [item for item in items if isinstance(item, str)]
        self.compared += [each for code in codes for each in _compared(code, function.__globals__)]
        # A module is used as `module.name`, or imported inside the function.
        modules = [each for each in used if isinstance(each, ModuleType)]
        modules += [sys.modules[name] for name in names if name in sys.modules]
        used += [vars(module)[name] for module in modules for name in names if name in vars(module)]
        for each in used:
            self._visit(each, package)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _compared(code: CodeType, constants: dict[str, Any]) -> Iterator[float]:
    for first, second in pairwise(dis.get_instructions(code)):
        value = constants.get(first.argval) if first.opname == "LOAD_GLOBAL" else first.argval
        if second.opname == "COMPARE_OP" and isinstance(value, float):
            yield value


def _package(thing: Any) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    return str(name).partition(".")[0]
