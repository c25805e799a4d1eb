"""Finding a model's splits: the graph and the names propose, and the data decides."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

from kedro_privacy.assessment.bundles import model_at, models_in, printable_keys, transformers_in
from kedro_privacy.assessment.split_search import find_split
from kedro_privacy.assessment.stored_model import StoredModel
from kedro_privacy.assessment.trials import Entry, Outcome, Trials
from kedro_privacy.core.errors import PrivacyError, listed
from kedro_privacy.evidence.special_categories import words
from kedro_privacy.models.inspection import classifies, is_model
from kedro_privacy.plugin.column_search import find_columns
from kedro_privacy.plugin.draft import Draft, Guess, name_words
from kedro_privacy.plugin.loader import Loader
from kedro_privacy.plugin.node_code import NodeCode
from kedro_privacy.plugin.project import Project, is_parameter
from kedro_privacy.plugin.scores import suited_score
from kedro_privacy.plugin.subject_search import id_rank
from kedro_privacy.plugin.threshold_search import find_thresholds
from kedro_privacy.plugin.trainers import SKIPPED_ROWS, consumers, data_inputs
from kedro_privacy.tables.labeled_data import as_table

_LABEL_WORDS = {"y", "label", "labels", "target", "targets"}
_TRAIN_WORDS = {"train", "training"}
_TEST_WORDS = {"test", "holdout"}
_VALIDATION_WORDS = {"val", "valid", "validation", "eval", "dev"}
_HELD_OUT_WORDS = _TEST_WORDS | _VALIDATION_WORDS
_WEIGHT_WORDS = {"w", "weight", "weights"}
_PREDICTION_WORDS = {"pred", "preds", "predicted", "prediction", "predictions", "proba", "hat"}
_CHOSEN_WORDS = {"model", "best", "final", "champion"}
_SPLIT_WORDS = {"test", "train", "split", "seed", "random", "val", "validation"}
_MAX_LABELS = 30
"""Columns that are tried as the label. Each try runs the model."""
_MAX_TRAINING_TABLES = 3
"""A trainer is given training, validation and test rows at most. Each try fits clones."""
_MAX_FITTED_ROWS = 200_000
"""On more, one clone may take minutes, which is for an audit to spend and not for a draft."""


def draft(project: Project, loader: Loader, name: str, stored: Any) -> Draft:
    """`stored` is what the model's dataset holds, or None if that cannot be loaded yet."""
    search = _Search(project, loader, name, stored)
    search.guess_by_names()
    if stored is not None:
        search.confirm()
    if search.packed and search.found.certainty == "not confirmed":
        search.found.note(
            f"{listed(search.packed)} holds several tables, and a policy names only whole "
            "datasets. Return each split as an output of its own."
        )
    find_columns(project, loader, search.found)
    return search.found


class _Search:
    """The tables around one model, and the ways in which they could be its splits."""

    def __init__(self, project: Project, loader: Loader, name: str, stored: Any) -> None:
        self._project, self._loader, self._stored = project, loader, stored
        self.found, self._trials = Draft(name), Trials(name, stored, loader.whole)
        lineage = loader.trainers.lineage(name)
        # Splits that travel in a dict have no names. They can be made again from their table.
        packed = [each for node in lineage for each in data_inputs(node) if self._is_packed(each)]
        self._lineage = [*filter(None, map(project.producer, packed)), *lineage]
        self.packed = packed
        users = consumers(project, name)
        # Labels may meet the model's predictions only in a later node.
        later = [
            node for user in users for each in user.outputs for node in consumers(project, each)
        ]
        fed = (each for node in self._lineage for each in data_inputs(node))
        self._fed = self._tables(fed, needed=True)
        self._scored = self._tables(
            each
            for node in (*users, *later)
            for each in data_inputs(node)
            if name not in project.upstream([each])
        )
        makers = [*filter(None, map(project.producer, self._fed)), *self._lineage]
        beside = self._tables(each for node in makers for each in node.outputs)
        # A trainer that splits may return the splits.
        self._returned = [
            each
            for each in beside
            if project.producer(each) in lineage
            and each not in self._fed
            and not name_words(each) & _HELD_OUT_WORDS
        ]
        self._all = list(dict.fromkeys([*self._fed, *self._scored, *beside]))
        self._obstacles: list[str] = []

    def guess_by_names(self) -> None:
        found, fed = self.found, self._fed
        if any(name_words(each) & _TRAIN_WORDS for each in fed):
            fed = [each for each in fed if name_words(each) & _TRAIN_WORDS]
        rest = [each for each in self._all if each not in fed]
        if any(name_words(each) & _TEST_WORDS for each in rest):
            rest = [each for each in rest if name_words(each) & _TEST_WORDS]
        found.train_X, found.train_y = self._by_names(fed, _TRAIN_WORDS)
        found.test_X, found.test_y = self._by_names(rest, _TEST_WORDS)
        if found.train_X.value in found.tables and not (
            found.train_y.value or found.train_y.others
        ):
            found.train_y, found.test_y = Guess(found.train_X.value), Guess(found.test_X.value)
            columns = map(str, found.tables[found.train_X.value or ""].columns)
            found.target = Guess.among((n for n in columns if not id_rank(n)), _LABEL_WORDS)

    def confirm(self) -> None:
        """Replace the guess with what the model can read and its clones bear out."""
        found, keys = self.found, self._keys()
        if not keys:
            return
        self._model = StoredModel.unwrap(found.model, model_at(found.model, self._stored, keys[0]))
        estimator = self._model.estimator
        found.scoring = suited_score(estimator)
        found.thresholds = find_thresholds(self._project, found.model, self._stored, estimator)
        trained = [
            entry
            for names in (self._fed, self._returned)
            for X in self._features(names)
            if (entry := self._as_training(X, names, keys))
        ]
        if not trained:
            found.reason += " The model could not be run on any table that its trainer is given."
            for obstacle in self._obstacles[:1]:
                found.note(obstacle)
            return
        trained.sort(key=lambda entry: not name_words(entry["train"]["X"]) & _TRAIN_WORDS)
        whole = next((each for each in trained if each["train"]["X"] in self._fed), trained[0])
        self._obstacles.clear()
        tests = {entry["train"]["X"]: self._as_test(entry) for entry in trained}
        paired = [each[0] for each in tests.values() if each][:_MAX_TRAINING_TABLES]
        try:
            outcome = self._best(whole, paired)
        except PrivacyError as error:
            outcome = Outcome((paired or trained)[0], "not confirmed", "No clone could be fitted.")
            found.note(error)
        self._adopt(outcome, [each["test"]["X"] for each in tests[outcome.entry["train"]["X"]]])

    def _best(self, whole: Entry, paired: list[Entry]) -> Outcome:
        trials, table = self._trials, whole["train"]["X"]
        if len(self.found.tables[table]) > _MAX_FITTED_ROWS:
            reason = "The model reads these tables. They are large, so only an audit fits clones."
            return Outcome((paired or [whole])[0], "not confirmed", reason)
        entries = [each for entry in paired for each in self._weighted(entry)]
        entries += [entry | {"refit_on_all_rows": True} for entry in paired[:1]]
        for entry in entries:
            with suppress(PrivacyError):
                if trials.is_identical(entry):
                    return trials.outcome(entry)
        first = trials.outcome(entries[0]) if entries else None
        if first is not None and first.certainty == "likely" and not first.fault:
            return first
        if not ((paired or self.found.test_X.value) and name_words(table) & _TRAIN_WORDS):
            inner = find_split(trials, self._weighted(whole), self._numbers())
            if inner is not None and not (paired and "refit_on_all_rows" in inner.entry):
                return inner
        if first is None:
            return Outcome(whole, "not confirmed", "No test rows were found for the model.")
        for entry in entries[1:]:
            with suppress(PrivacyError):
                # Most models are much like one that was fitted on some rows more.
                plausible = first.fault or "refit_on_all_rows" not in entry
                if plausible and (outcome := trials.outcome(entry)).certainty == "likely":
                    return outcome
        return first

    def _adopt(self, outcome: Outcome, tests: list[str]) -> None:
        found, entry = self.found, dict(outcome.entry)
        found.certainty, found.reason = outcome.certainty, outcome.reason
        train, test = entry.pop("train"), entry.pop("test")
        found.train_X, found.train_y = Guess(train["X"]), Guess(train["y"])
        found.target = Guess(entry.pop("label")) if "label" in entry else None
        found.settings = {key: value for key, value in entry.items() if value and key != "subject"}
        if outcome.fault:
            found.note(f"The `training` check would block. {outcome.fault}")
        if outcome.certainty != "confirmed" and "sample_weight" in found.settings:
            found.note("`sample_weight` is a guess. Remove it if the training code gives none.")
        is_exact = outcome.certainty == "confirmed" or train == test
        if not is_exact and self._loader.trainers.may_skip_rows(found.model):
            found.note(f"Its training code {SKIPPED_ROWS}")
        if train != test or "split" in entry:
            others = [] if "split" in entry else [each for each in tests if each != test["X"]]
            found.test_X, found.test_y = Guess(test["X"], others), Guess(test["y"])
        elif found.test_X.value or found.test_X.others or self._obstacles:
            # The test table that the names suggest could not be loaded, or is not fit for use.
            if found.test_X.value in found.tables:
                found.test_X = Guess(None, [found.test_X.value, *found.test_X.others])
            for obstacle in self._obstacles[:1]:
                found.note(obstacle)
        else:
            found.test_X, found.test_y = Guess(train["X"]), Guess(train["y"])
            found.settings["split"] = Guess()
            found.note(
                f"No split of {train['X']} that was tried matches the model. How does the training "
                "node split it? Write that as `split: {test_size: 0.2, random_state: 42}`. If it "
                "fits on every row, choose any split and set `refit_on_all_rows: true`. A model "
                "with no seed may need one before its split can be confirmed."
            )

    def _tables(self, names: Iterable[str], needed: bool = False) -> list[str]:
        """Those that are tables, and those that cannot be loaded and may be splits."""
        kept, found = [], self.found
        for name in dict.fromkeys(names):
            if "_privacy_" in name or self._loader.trainers.is_model(name):
                continue
            try:
                data = self._loader.whole(name)
                if name not in found.tables and _is_table(data):
                    found.tables[name] = as_table(data, name)
            except PrivacyError as error:
                if needed or name_words(name) & _HELD_OUT_WORDS:
                    found.note(error)
                    kept.append(name)
                continue
            if name in found.tables:
                kept.append(name)
        return kept

    def _is_packed(self, name: str) -> bool:
        with suppress(PrivacyError):
            return not self._loader.trainers.is_model(name) and _holds_tables(
                self._loader.whole(name)
            )
        return False

    def _is_label(self, name: str) -> bool:
        table, parts = self.found.tables.get(name), name_words(name)
        if table is not None and table.shape[1] == 1:
            return "x" not in parts and not self._is_text_input(name)
        return bool(parts & _LABEL_WORDS) and "x" not in parts

    def _is_text_input(self, name: str) -> bool:
        column = self.found.tables[name].iloc[:, 0]
        return column.dtype.kind == "O" and column.astype(str).nunique() > len(column) / 2

    def _features(self, names: Iterable[str]) -> list[str]:
        return [each for each in names if each in self.found.tables and not self._is_label(each)]

    def _labels(self, names: Iterable[str], X: str | None) -> list[str]:
        tables = self.found.tables
        return [
            each
            for each in names
            if self._is_label(each)
            and not name_words(each) & (_WEIGHT_WORDS | _PREDICTION_WORDS)
            and (each not in tables or X not in tables or len(tables[each]) == len(tables[X or ""]))
        ]

    def _by_names(self, names: list[str], hints: set[str]) -> tuple[Guess, Guess]:
        X = Guess.among((each for each in names if not self._is_label(each)), hints)
        return X, Guess.among(self._labels(names, X.value), hints)

    def _keys(self) -> list[list[str]]:
        """The values that `key` may have: the model alone, or after a scaler that is beside it."""
        inside = [key for key, model in models_in(self._stored).items() if is_model(model)]
        if inside == [""]:
            return [[]]
        hinted = [key for key in inside if words(key) and words(key) <= _CHOSEN_WORDS]
        chosen = inside if len(inside) == 1 else hinted
        if len(chosen) != 1:
            self.found.settings["key"] = Guess(None, printable_keys(self._stored))
            self.found.note(f"It holds {len(inside)} models. Which one ships? Set `key` to it.")
            return []
        if len(inside) > 1:
            self.found.note(f"It holds {len(inside)} models, and only the one at `key` is drafted.")
        self.found.settings["key"] = chosen
        return [chosen, *([step, *chosen] for step in transformers_in(self._stored))]

    def _as_training(self, X: str, names: list[str], keys: list[list[str]]) -> Entry | None:
        """The labels and the key with which the model best predicts this table."""
        options: list[Entry] = [{"train": {"X": X, "y": y}} for y in self._labels(names, X)]
        if not options:
            columns = [n for n in self.found.tables[X].columns[::-1] if isinstance(n, str)]
            unread = [n for n in columns if n not in (self._model.feature_names or ())]
            unread.sort(key=lambda name: not words(name) & _LABEL_WORDS)
            ids = [
                {"subject": {"column": n}} for n in sorted(unread, key=id_rank)[-1:] if id_rank(n)
            ]
            options = [
                {"train": {"X": X, "y": X}, "label": label} | subject
                for label in [name for name in unread if not id_rank(name)][:_MAX_LABELS]
                for subject in ({}, *ids)
            ]
        entries = (
            each | {"test": each["train"], "key": key} | chosen
            for each, key, chosen in product(options, keys, [{}, *self._selections(X)])
            if each.get("label") not in chosen.get("columns", ())
        )
        return next(iter(self._by_misfit(entries)), None)

    def _selections(self, X: str) -> list[Entry]:
        """For a model with no names, the lists of columns in the trainer's code and parameters."""
        if self._model.feature_names is not None:
            return []
        count = getattr(self._model.estimator, "n_features_in_", 0)
        lists = [NodeCode.of(node.func).texts for node in self._lineage]
        lists += [value for _, value in self._parameters() if isinstance(value, list)]
        known, found = list(self.found.tables[X].columns), []
        for texts in lists:
            names = list(dict.fromkeys(t for t in texts if isinstance(t, str) and t in known))
            # Code names the label too, before or after the features, or names what it drops.
            for each in (names, names[:-1], names[1:], [n for n in known if n not in names]):
                if names and len(each) == count and each != known and each not in found:
                    found.append(each)
        return [{"columns": each} for each in found]

    def _as_test(self, entry: Entry) -> list[Entry]:
        """The entry with each table that may hold its test rows, the likeliest first."""
        train, found = entry["train"], []
        for X in self._features(self._all):
            parts = name_words(X)
            if train["X"] == X or (parts & _TRAIN_WORDS and not parts & _TEST_WORDS):
                continue
            labels = [X] if "label" in entry else self._labels(self._all, X)
            labels = [y for y in labels if y != train["y"]]
            # A model's output fits better than any labels do, whatever it is called.
            labels = [y for y in labels if not self._comes_of_model(y)] or labels
            found += self._by_misfit(entry | {"test": {"X": X, "y": y}} for y in labels)[:1]
        maker = self._project.producer(train["X"])

        def rank(option: Entry) -> tuple[bool, ...]:
            X = option["test"]["X"]
            hinted = (name_words(X) & hints for hints in (_TEST_WORDS, _VALIDATION_WORDS))
            return (*map(bool, hinted), self._project.producer(X) == maker, X in self._scored)

        return sorted(found, key=rank, reverse=True)

    def _comes_of_model(self, name: str) -> bool:
        makers = filter(None, map(self._project.producer, self._project.upstream([name])))
        return any(map(self._loader.trainers.model_made_by, makers))

    def _by_misfit(self, entries: Iterable[Entry]) -> list[Entry]:
        """Those that the model can read, with the one that it predicts best first.

        Test labels that it gets right without exception are likelier its own predictions.
        """
        scored = []
        for entry in entries:
            try:
                misfit = self._trials.misfit(entry)
                echoed = entry["train"] != entry["test"] and self._trials.is_echo(entry)
                scored.append(((echoed, misfit), entry))
            except PrivacyError as error:
                self._obstacles.append(str(error))
        return [entry for _, entry in sorted(scored, key=lambda pair: pair[0])]

    def _weighted(self, entry: Entry) -> list[Entry]:
        """The entry, then the same with each kind of weights that the trainer may have used."""
        X, read = self.found.tables[entry["train"]["X"]], self._model.feature_names
        kinds: list[Any] = [{"train": n} for n in self._fed if name_words(n) & _WEIGHT_WORDS]
        kinds += [
            {"column": n} for n in X if words(str(n)) & _WEIGHT_WORDS and n not in (read or X)
        ]
        kinds += ["balanced"] if classifies(self._model.estimator) else []
        return [entry, *(entry | {"sample_weight": kind} for kind in kinds)]

    def _numbers(self) -> list[float]:
        """Those in the trainer's parameters and code, with the likeliest seeds and sizes first."""
        named = [(name, value) for name, value in self._parameters() if type(value) in (int, float)]
        hinted = [value for name, value in named if words(name) & _SPLIT_WORDS]
        in_code = [each for node in self._lineage for each in NodeCode.of(node.func).numbers]
        return [*hinted, *in_code, *(value for _, value in named)]

    def _parameters(self) -> Iterator[tuple[str, Any]]:
        for name in (each for node in self._lineage for each in node.inputs if is_parameter(each)):
            with suppress(PrivacyError):
                yield from _leaves(name, self._loader[name])


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(str(key), inner)
    else:
        yield name, value


def _is_table(data: Any) -> bool:
    """A lazy Polars table has no shape until it is collected."""
    return len(getattr(data, "shape", ())) in (1, 2) or hasattr(data, "collect_schema")


def _holds_tables(data: Any) -> bool:
    inner = data.values() if isinstance(data, Mapping) else data
    return isinstance(data, Mapping | tuple | list) and any(
        _is_table(each) or _holds_tables(each) for each in inner
    )
