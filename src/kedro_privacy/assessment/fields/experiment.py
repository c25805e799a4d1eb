"""Finding, by experiment, what each column of a node's input does to its output.

Columns are shuffled on a sample, many in each run. Those that seem to do nothing are then
scrambled together on all the rows, so that a rare effect is not taken for none.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, count

import numpy as np

from kedro_privacy.assessment.fields import comparing
from kedro_privacy.assessment.fields.guard import UntraceableError
from kedro_privacy.assessment.fields.probes import (
    Probe,
    Table,
    are_stacked,
    bring_new_values,
    fill_blanks,
    move_blanks,
    scramble,
    shuffle_values,
)
from kedro_privacy.assessment.fields.trial import Change, Column, Run, Trial
from kedro_privacy.evidence.fields import Role

SAMPLE_ROWS = 1_000
"""On this many, a run takes about as long as on ten: pandas spends its time on each column."""
_MIN_OUTPUT_ROWS = 60
"""A join of samples that leaves fewer has lost its rows, and shows too little."""


@dataclass
class Effect:
    """What one column of the input does."""

    feeds: set[Column] = field(default_factory=set)
    roles: set[Role] = field(default_factory=set)


def effects(
    run: Run,
    inputs: Mapping[str, Table],
    wanted: Mapping[str, set[str]],
    stored: Mapping[str, Table],
    texts: Sequence[str],
) -> dict[Column, Effect]:
    """`wanted` holds, for each output that leads to the model, the columns of it that do.

    `stored` holds the outputs that the node should make again, and `texts` the strings in its code.
    """
    columns = [Column(dataset, name) for dataset in inputs for name in inputs[dataset].columns]
    whole = _first_trial(run, inputs, wanted, [max(map(len, inputs.values()))])
    sample = whole
    if max(map(len, inputs.values())) > 2 * SAMPLE_ROWS:
        with suppress(UntraceableError):
            sample = _first_trial(run, inputs, wanted, [SAMPLE_ROWS, 10 * SAMPLE_ROWS])
    study = _Study({Column(dataset, name) for dataset in wanted for name in wanted[dataset]})
    if sample.change([], shuffle_values).touches(study.wanted):
        raise UntraceableError("gives another result each time")
    if any(comparing.departs(stored[name], whole.intact[name], wanted[name]) for name in stored):
        raise UntraceableError(
            "makes other values than are stored. Run the pipeline again if its code or parameters "
            "have changed, and seed whatever it draws at random"
        )
    study.survey(sample, columns, shuffle_values)
    study.survey(sample, _with_blanks(sample, columns), move_blanks)
    study.confirm(whole, [each for each in columns if study.is_idle(each)], scramble)
    if whole is not sample:
        idle = [each for each in columns if study.is_idle(each) and not study.found[each].roles]
        study.confirm(whole, _with_blanks(whole, idle), move_blanks)
    blank_filters = [each for each in columns if "blank filter" in study.found[each].roles]
    study.find_filters(sample, blank_filters, fill_blanks)
    idle = [each for each in columns if study.is_idle(each)]
    study.find_filters(sample, idle, partial(bring_new_values, texts))
    for column in columns:
        # One that is blank throughout cannot be disturbed.
        if whole.values(column).isna().all():
            study.give_up(column)
    return study.concluded(inputs, whole.intact)


def further_effects(
    run: Run, inputs: Mapping[str, Table], wanted: set[Column], columns: Sequence[Column]
) -> dict[Column, Effect]:
    """What these columns do to `wanted` on all the rows, where a sample showed nothing."""
    study = _Study(wanted)
    study.confirm(Trial(run, inputs, {each.dataset for each in wanted}), columns, scramble)
    return study.found


def _with_blanks(trial: Trial, columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if trial.values(column).isna().any()]


def _halves(columns: Sequence[Column]) -> tuple[Sequence[Column], Sequence[Column]]:
    return columns[: len(columns) // 2], columns[len(columns) // 2 :]


def _first_trial(
    run: Run, inputs: Mapping[str, Table], wanted: Mapping[str, set[str]], sizes: Sequence[int]
) -> Trial:
    """On the smallest sample from which the node still makes all that is wanted."""
    failure = UntraceableError("gives no rows")
    for tables in (each for size in sizes for each in _samples(inputs, size)):
        try:
            trial = Trial(run, tables, list(wanted))
        except UntraceableError as error:
            failure = error
            continue
        least = 1 if tables is inputs else _MIN_OUTPUT_ROWS
        if any(wanted[name] - table.columns.keys() for name, table in trial.intact.items()):
            failure = UntraceableError("does not make the columns that are stored")
        elif min(map(len, trial.intact.values())) >= least:
            return trial
    raise failure


def _samples(inputs: Mapping[str, Table], size: int) -> Iterator[Mapping[str, Table]]:
    """All tables cut down, and then only the longest, so that a join still finds its partners."""
    long = [name for name, table in inputs.items() if len(table) > size]
    if not long:
        yield inputs
        return
    # Tables of one length, such as X and y, keep the same rows.
    rows: dict[int, np.ndarray] = {}
    for table in (inputs[name] for name in long):
        drawn = np.random.default_rng(0).choice(len(table), size, replace=False)
        telling = table.telling_rows
        rows[len(table)] = np.union1d(rows.get(len(table), drawn), telling)
    cut = {name: inputs[name].take(rows[len(inputs[name])]) for name in long}
    yield {**inputs, **cut}
    if len(long) > 1:
        longest = max(long, key=lambda name: len(inputs[name]))
        yield {**inputs, longest: cut[longest]}


class _Study:
    """What the runs on one node have shown so far."""

    def __init__(self, wanted: set[Column]) -> None:
        self.wanted = wanted
        self.found: dict[Column, Effect] = defaultdict(Effect)
        self._upsetting: set[Column] = set()
        self._unclear: set[Column] = set()

    def is_idle(self, column: Column) -> bool:
        effect = self.found[column]
        return not effect.feeds and effect.roles <= {"blank filter"}

    def give_up(self, column: Column) -> None:
        self.found[column].roles.add("not traced")
        self.found[column].feeds |= {each for each in self.wanted if each.name == column.name}

    def survey(self, trial: Trial, columns: Sequence[Column], probe: Probe) -> None:
        """Columns that move rows would hide what the others do, so they are set apart first."""
        apart = self._examine_where(trial, columns, probe, lambda change: change.upsets_rows)
        calm = [column for column in columns if column not in apart]
        if calm and trial.change(calm, probe).touches(self.wanted):
            for column in self._decode(trial, calm, probe):
                self._record(trial, [column], probe)

    def confirm(self, trial: Trial, idle: Sequence[Column], probe: Probe) -> None:
        self._examine_where(trial, idle, probe, lambda change: change.touches(self.wanted))

    def find_filters(self, trial: Trial, columns: Sequence[Column], probe: Probe) -> None:
        """Those that cost rows under this probe. A node may refuse odd values, which is no use."""
        if not columns:
            return
        outputs = trial.change(columns, probe).outputs
        if outputs and all(len(outputs[name]) >= len(trial.intact[name]) for name in outputs):
            return
        if len(columns) > 1:
            for half in _halves(columns):
                self.find_filters(trial, half, probe)
        elif probe is fill_blanks:
            self.found[columns[0]].roles.add("row filter")
        elif outputs:
            self.found[columns[0]].roles.add("inactive filter")

    def _examine_where(
        self, trial: Trial, columns: Sequence[Column], probe: Probe, shows: Callable[[Change], bool]
    ) -> list[Column]:
        """Halve a group until the columns that show the change are found, and record those."""
        if not columns or not shows(trial.change(columns, probe)):
            return []
        found: list[Column] = []
        if len(columns) > 1:
            for half in _halves(columns):
                found += self._examine_where(trial, half, probe, shows)
        if not found:
            # One column, or several that do it only together.
            self._record(trial, columns, probe)
        return found or list(columns)

    def _decode(self, trial: Trial, columns: Sequence[Column], probe: Probe) -> Sequence[Column]:
        """Record the outputs that have one source, and return the columns to be tried alone.

        Each column is disturbed in its own half of the runs. An output that changes in just those
        runs comes from it alone. So 12 runs tell 900 columns apart.
        """
        runs = next(n for n in count(2) if math.comb(n, n // 2) >= len(columns))
        if runs >= len(columns):
            return columns
        owners = dict(
            zip(map(frozenset, combinations(range(runs), runs // 2)), columns, strict=False)
        )
        seen: dict[Column, set[int]] = defaultdict(set)
        for at in range(runs):
            change = trial.change([each for code, each in owners.items() if at in code], probe)
            if change.upsets_rows:
                return columns
            for output in change.columns & self.wanted:
                seen[output].add(at)
        suspects: set[Column] = set()
        for output, changed_in in seen.items():
            if owner := owners.get(frozenset(changed_in)):
                self.found[owner].feeds.add(output)
            else:
                suspects.update([c for code, c in owners.items() if code <= changed_in] or columns)
        return [column for column in columns if column in suspects]

    def _record(self, trial: Trial, columns: Sequence[Column], probe: Probe) -> None:
        change, blanks = trial.change(columns, probe), probe is move_blanks
        if change.upsets_rows and not blanks:
            self._upsetting.update(columns)
        if not change.touches(self.wanted):
            return
        feeds, moved = _fed(trial, change, {column.name for column in columns})
        role: Role = "blank filter" if blanks else "row filter"
        # A scramble makes ties and new values, on which even a plain `drop_duplicates` acts.
        if moved and probe is scramble and not trial.change(columns, shuffle_values).upsets_rows:
            role = "inactive filter"
        for column in columns:
            effect = self.found[column]
            effect.feeds |= (feeds or set()) & self.wanted
            if moved:
                effect.roles.add(role)
            if feeds is None and not (blanks and moved):
                self._unclear.add(column)
                effect.roles.add("not traced")

    def concluded(
        self, inputs: Mapping[str, Table], outputs: Mapping[str, Table]
    ) -> dict[Column, Effect]:
        """A key changes every column that it fetches, but is not their source."""
        found = {
            each: effect for each, effect in self.found.items() if effect.feeds or effect.roles
        }
        keys = {
            column
            for column, effect in found.items()
            if self._joins(column, inputs) or _groups(column, effect, inputs, outputs)
        }
        unclear = keys | self._unclear
        explained = {out for c, effect in found.items() if c not in unclear for out in effect.feeds}
        named = {column.name for column in unclear}
        orphans = {output for output in self.wanted - explained if output.name not in named}
        for column in unclear:
            effect = found[column]
            namesakes = {output for output in self.wanted if output.name == column.name}
            effect.feeds = namesakes | (
                orphans if column in self._unclear else orphans & effect.feeds
            )
            if column in keys:
                effect.roles = {"join key"}
        return found

    def _joins(self, column: Column, inputs: Mapping[str, Table]) -> bool:
        """Whether it moves rows, as does a column of another table that has the same values."""
        table = inputs[column.dataset]
        return column in self._upsetting and any(
            not are_stacked(table, inputs[other.dataset])
            and comparing.overlap(
                table.columns[column.name], inputs[other.dataset].columns[other.name]
            )
            for other in self._upsetting
        )


def _groups(
    column: Column, effect: Effect, inputs: Mapping[str, Table], outputs: Mapping[str, Table]
) -> bool:
    """Whether an output has a row for each of its values, of which the input has several."""
    values = inputs[column.dataset].columns[column.name]
    return any(
        output.name != column.name
        and (key := outputs[output.dataset].columns.get(column.name)) is not None
        and comparing.is_unique(key)
        and not comparing.is_unique(values)
        and len(key) < len(values)
        for output in effect.feeds
    )


def _fed(trial: Trial, change: Change, disturbed: set[str]) -> tuple[set[Column] | None, bool]:
    """The outputs that changed, or None if that cannot be told; and whether rows moved."""
    if change.outputs is None:
        return None, False
    if not change.upsets_rows:
        return set(change.columns), False
    feeds, moved = set(), False
    for dataset, after in change.outputs.items():
        before = trial.intact[dataset]
        copies = {c.name for c in trial.copies if c.dataset == dataset} - disturbed
        in_place = {column.name for column in change.columns if column.dataset == dataset}
        if comparing.stayed_in_place(before, after) or (
            comparing.same_rows(before, after) and not in_place & copies
        ):
            names: set[str] | None = in_place
        else:
            moved, names = True, comparing.changed_on_common_rows(before, after, sorted(copies))
        if names is None:
            return None, True
        feeds |= {Column(dataset, name) for name in names}
    return feeds, moved
