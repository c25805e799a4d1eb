"""Following what the model and the audit read back through the team's steps, to the first tables."""

import copy
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from kedro_privacy.assessment.fields.experiment import MAX_ROWS, effects
from kedro_privacy.assessment.fields.guard import UntraceableError, guarded
from kedro_privacy.assessment.fields.probes import Table
from kedro_privacy.assessment.fields.trial import Column
from kedro_privacy.assessment.source import ModelSource, Step
from kedro_privacy.core.errors import ConfigError, PrivacyError, did_you_mean
from kedro_privacy.evidence.fields import FieldsPolicy, Role


class Use(NamedTuple):
    role: Role
    feature: str | None = None


class _OutOfTimeError(Exception):
    pass


class Tracer:
    """Give it the uses of the last tables' columns, and `trace` adds those of the earlier ones."""

    def __init__(self, source: ModelSource, policy: FieldsPolicy, datasets: Iterable[str]) -> None:
        self._source, self._policy = source, policy
        self._last = list(dict.fromkeys(datasets))
        self._steps = source.lineage(self._last)
        self._makers = {name: step for step in self._steps for name in step.outputs}
        self._data = {name: source.load(name) for name in self._last}
        self._tables: dict[str, Table | None] = {}
        self._explained: set[str] = set()
        self._seconds = 0.0
        self.uses: dict[Column, set[Use]] = defaultdict(set)
        self.gaps: list[str] = []
        """A sentence on each thing that could not be traced."""
        self._require_known_names()

    def trace(self) -> dict[str, Table]:
        """The first tables: those that no step makes, or only one that could not be traced."""
        for step in reversed(self._steps):
            self._trace_step(step)
        inputs = (name for step in self._steps for name in step.inputs)
        first = {}
        for name in dict.fromkeys([*inputs, *self._last]):
            if name not in self._explained and (table := self.table(name)) is not None:
                first[name] = table
        return first

    def table(self, name: str) -> Table | None:
        if name not in self._tables:
            self._tables[name] = Table.of(self._get(name))
        return self._tables[name]

    def _trace_step(self, step: Step) -> None:
        made = {name: table for name in step.outputs if (table := self.table(name)) is not None}
        # Whatever is not a table, such as a fitted scaler, is traced with the step that takes it.
        if not made:
            if self._refusal(step) or any(self._get(name) is None for name in step.outputs):
                self._give_up(self._chain(step), self._refusal(step))
            return
        chain = self._chain(step)
        inputs = self._tables_into(chain)
        if missing := [n for each in chain for n in each.inputs if self._get(n) is None]:
            self._give_up(chain, self._refusal(step) or f"needs {missing[0]}")
        elif not inputs:
            if others := [name for each in chain for name in each.inputs]:
                self._give_up(chain, f"takes {others[0]}, which is not one table")
        elif refusal := self._refusal(step):
            self._give_up(chain, refusal)
        else:
            self._experiment(chain, inputs, made)

    def _experiment(
        self, chain: list[Step], inputs: dict[str, Table], made: dict[str, Table]
    ) -> None:
        wanted = {
            dataset: {name for name in table.columns if self.uses.get(Column(dataset, name))}
            for dataset, table in made.items()
        }
        started = time.monotonic()

        def run(tables: Mapping[str, Any]) -> Mapping[str, Any]:
            if self._seconds + time.monotonic() - started > self._policy.max_time:
                raise _OutOfTimeError
            return self._run(chain, tables, made)

        try:
            found = effects(run, inputs, wanted)
        except UntraceableError as error:
            return self._give_up(chain, str(error))
        except _OutOfTimeError:
            return self._give_up(chain, "was not finished within `fields.max_time`")
        finally:
            self._seconds += time.monotonic() - started
        self._explained.update(made)
        for column, effect in found.items():
            self.uses[column].update(map(Use, effect.roles), *(self.uses[c] for c in effect.feeds))
        for name in (name for name, table in inputs.items() if len(table) > MAX_ROWS):
            self._note(f"Only {MAX_ROWS:,} rows of {name} were tried: a rarer use is not seen.")
        return None

    def _run(
        self, chain: list[Step], tables: Mapping[str, Any], stored: Mapping[str, Table]
    ) -> dict[str, Any]:
        made: dict[str, Any] = {}
        with guarded():
            for step in chain:
                # A step may change what it is given. `tables` are copies, but only one of each.
                given = {
                    name: tables[name]
                    if name in tables and step is chain[-1]
                    else _copied({**self._data, **made, **tables}[name])
                    for name in step.inputs
                }
                made |= step.run(given)
            return {name: _named_as(made[name], table) for name, table in stored.items()}

    def _chain(self, step: Step) -> list[Step]:
        """The step, after those that make whatever it takes besides tables."""
        needed, chain = set(step.inputs), [step]
        for earlier in reversed(self._steps[: self._steps.index(step)]):
            others = [name for name in earlier.outputs if name in needed and self.table(name) is None]
            if others and not self._refusal(earlier):
                chain.insert(0, earlier)
                needed.update(earlier.inputs)
            elif others:
                self._give_up([earlier], self._refusal(earlier))
        return chain

    def _tables_into(self, chain: list[Step]) -> dict[str, Table]:
        names = (name for step in chain for name in step.inputs)
        return {name: table for name in names if (table := self.table(name)) is not None}

    def _give_up(self, chain: list[Step], why: str | None) -> None:
        """Whatever these steps are given may be used for anything."""
        for name in (name for step in chain for name in step.inputs):
            if (table := self.table(name)) is not None:
                for column in table.columns:
                    self.uses[Column(name, column)].add(Use("not traced"))
            elif (maker := self._makers.get(name)) and self._is_before(maker, chain[0]):
                self._give_up([maker], None)
        if why and any(step.inputs for step in chain):
            self._note(f"The node {chain[-1].name} was not traced: it {why}.")

    def _is_before(self, one: Step, other: Step) -> bool:
        return self._steps.index(one) < self._steps.index(other)

    def _refusal(self, step: Step) -> str | None:
        return "is under `fields.skip_nodes`" if step.name in self._policy.skip_nodes else step.refusal

    def _get(self, name: str) -> Any:
        """None if it cannot be had."""
        if name not in self._data:
            self._data[name] = None
            try:
                self._data[name] = self._source.as_given(name, name in self._policy.read)
            except PrivacyError:
                self._note(f"{name} could not be loaded, so its fields are not listed.")
                return None
            if self._data[name] is None:
                self._make(name)
        return self._data[name]

    def _make(self, name: str) -> None:
        step = self._makers.get(name)
        if step is None or self._source.is_stored(name):
            self._note(
                f"{name} is large, remote or of an unknown type, so its fields are not listed. To "
                "read it, name it under `fields.read`."
            )
        elif refusal := self._refusal(step):
            self._note(f"{name} is not stored, and the node that makes it {refusal}.")
        elif all(self._get(each) is not None for each in step.inputs):
            given = {each: _copied(self._data[each]) for each in step.inputs}
            try:
                with guarded(side_effects=name in self._policy.read):
                    made = step.run(given)
            except UntraceableError as error:
                self._note(
                    f"{name} is not stored, and the node that makes it {error}. To let that run "
                    f"once, name {name} under `fields.read`."
                )
                return
            for each, data in made.items():
                if self._data.get(each) is None and not self._source.is_stored(each):
                    self._data[each] = data

    def _note(self, gap: str) -> None:
        if gap not in self.gaps:
            self.gaps.append(gap)

    def _require_known_names(self) -> None:
        """A misspelt node would be run, against the team's wish."""
        known = [step.name for step in self._steps]
        for name in self._policy.skip_nodes:
            if name not in known:
                raise ConfigError(
                    f"models.{self._source.name}.fields.skip_nodes: no node called {name!r} leads "
                    f"to the model.{did_you_mean(name, known)} Correct the name, or remove it."
                )


def _named_as(data: Any, stored: Table) -> Any:
    """A frame. A single column gets the name that it has once it is stored and loaded."""
    table = Table.of(data)
    if table is None:
        return data
    if table.frame.shape[1] == stored.frame.shape[1] == 1:
        return table.frame.set_axis(stored.frame.columns, axis=1)
    return table.frame


def _copied(data: Any) -> Any:
    try:
        return copy.deepcopy(data)
    except TypeError:
        return data
