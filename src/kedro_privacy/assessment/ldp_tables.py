"""A model's ledger and noised tables: making them, and accounting for them in the evidence."""

import hashlib
import io
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kedro_privacy.assessment.contracts import holding
from kedro_privacy.assessment.source import ModelSource
from kedro_privacy.contracts.contract import DataContract, check
from kedro_privacy.contracts.results import require
from kedro_privacy.core.digests import digest_rows, digest_value
from kedro_privacy.core.errors import ConfigError, DataError, EvidenceError, PrivacyError
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.evidence.record import BudgetUsage
from kedro_privacy.ldp.archive import cached_release, release_once
from kedro_privacy.ldp.intake import assembled, columns_named
from kedro_privacy.ldp.ledger import PrivacyLedger, account_of
from kedro_privacy.ldp.people import checked_cap, shuffled_rows
from kedro_privacy.ldp.recipe import UPSTREAM, TableMechanism, declared, fault, warn
from kedro_privacy.ldp.results import TableRelease
from kedro_privacy.ldp.secure_random import SecureRandom
from kedro_privacy.tables import reading
from kedro_privacy.tables.domains import Categorical
from kedro_privacy.tables.labeled_data import as_table, person_codes
from kedro_privacy.tables.schema import as_schema, described

_MAX_UNREADABLE = 0.5


def ledger_of(source: ModelSource, policy: ModelPolicy) -> PrivacyLedger:
    """For spending. It is started if it is not there."""
    budget = policy.budget
    assert budget is not None
    return PrivacyLedger(source.root / budget.ledger, budget.epsilon, budget.delta)


def budget_usage(source: ModelSource, policy: ModelPolicy) -> BudgetUsage | None:
    """The ledger and the tables as they are now. Nothing is drawn."""
    if policy.budget is None:
        return None
    if not (path := source.root / policy.budget.ledger).exists():
        problem = f"There is no ledger at {policy.budget.ledger}. Restore it, or run the pipeline."
        return BudgetUsage(account=None, problems=(problem,))
    ledger, tables, problems = PrivacyLedger(path), {}, []
    for name in policy.releases:
        try:
            tables[name] = NoisedTable(source, policy, name).accounted(ledger)
        except PrivacyError as error:
            problems.append(str(error))
    return BudgetUsage(account=account_of(ledger), tables=tables, problems=tuple(problems))


class NoisedTable:
    """One entry of the policy's `releases`."""

    def __init__(self, source: ModelSource, policy: ModelPolicy, name: str) -> None:
        self._source, self._policy, self._name = source, policy, name
        self._terms = terms = policy.release(name)
        self._where = f"models.{source.name}.releases.{name}"
        self._table = table = as_table(source.load(terms.source), terms.source).rename(columns=str)
        subject = self._policy.subject
        inherited = subject and subject.column in [*table.columns, *table.index.names]
        self._subject = terms.subject or (subject.column if subject and inherited else None)
        if self._subject in set(table.index.names) - {None, *table.columns}:
            self._table = table.reset_index(self._subject)

    def release(self) -> pd.DataFrame:
        """Contract, cap, noise, shuffle, contract; or the stored release, if its inputs stand."""
        if self._terms.contract:
            contract = DataContract(self._source.root / self._terms.contract)
            require({self._terms.source: check(contract, self._source.load(self._terms.source))})
        data = release_once(
            ledger_of(self._source, self._policy),
            self._recipe.guarantee,
            self._draw,
            purpose=f"The table {self._name}",
            topic=self._topic,
            request=self._request,
        )
        return self._opened(data)

    def accounted(self, ledger: PrivacyLedger) -> TableRelease:
        data = cached_release(ledger, self._request)
        if data is None:
            raise EvidenceError(
                f"No stored release of {self._name} matches today's {self._terms.source} and "
                "settings. Run its pipeline."
            )
        table = self._opened(data)
        if not self._same(table, as_table(self._source.load(self._name), self._name)):
            raise EvidenceError(
                f"The dataset {self._name} is not the release that the ledger paid for. Run its "
                "pipeline, let no other node write it, and store it with no index. A CSV needs "
                "`keep_default_na: false` for a category called None or NA."
            )
        return TableRelease(
            source=self._terms.source,
            rows=len(table),
            mechanism=self._terms.mechanism,
            guarantee=self._recipe.guarantee,
            stored=hashlib.sha256(data).hexdigest(),
        )

    @cached_property
    def _recipe(self) -> TableMechanism:
        terms, table, root = self._terms, self._table, self._source.root
        try:
            ids = columns_named(table, [self._subject] if self._subject else [], "subject")
            dropped = columns_named(table, terms.drop, "drop")
            passed = columns_named(table, terms.passthrough, "passthrough", never=ids)
            schema = (
                root / terms.schema_ if terms.schema_ else DataContract(root / str(terms.contract))
            )
            return TableMechanism.of(
                declared(as_schema(schema), table, [*ids, *dropped, *passed], named=True),
                terms.epsilon,
                delta=terms.delta,
                mechanism=terms.mechanism,
                split=terms.split,
                clip=terms.clip,
                max_rows=checked_cap(terms.max_rows, bool(ids), "`subject`"),
                passthrough=tuple(passed),
                excludes=("the source table, and any model that was trained on it", UPSTREAM),
            )
        except ConfigError as error:
            raise ConfigError(f"{self._where}: {error}") from None

    @cached_property
    def _labels(self) -> list[str]:
        released = {*self._recipe.noises, *self._recipe.guarantee.passthrough}
        return [label for label in self._table.columns if label in released]

    @cached_property
    def _topic(self) -> str:
        return digest_rows(self._table[[*self._labels, *filter(None, [self._subject])]])

    @cached_property
    def _request(self) -> str:
        """Confirming a draft, renaming or reordering changes nothing that was disclosed."""
        recipe = self._recipe
        domains = {
            label: described(noise.domain) | {"draft": None}
            for label, noise in recipe.noises.items()
        }
        settings = self._terms.model_dump(
            include={"epsilon", "delta", "mechanism", "split", "clip"}, exclude_defaults=True
        )
        return digest_value([self._topic, domains, settings, recipe.guarantee.max_rows])

    def _draw(self) -> bytes:
        table, recipe, generator = self._table, self._recipe, SecureRandom()
        self._refuse_misread()
        people = person_codes(table[self._subject]) if self._subject else None
        rows = shuffled_rows(len(table), people, recipe.guarantee.max_rows, generator)
        noised, faults = recipe.perturb(table, generator, rows)
        rest = table[list(recipe.guarantee.passthrough)].take(rows).reset_index(drop=True)
        output = assembled(rest, noised, self._labels, like=table)
        require({self._name: check(self._output_contract(), output)})
        warn(*faults)
        return output.to_parquet(index=False)

    def _refuse_misread(self) -> None:
        """Budget that was spent on a misread column cannot be had back."""
        require({self._terms.source: check(holding(self._table), self._table)})
        for label, noise in self._recipe.noises.items():
            column = self._table[label]
            _, _, unknown, outside = noise.read(column)
            if isinstance(noise.domain, Categorical) and column.count():
                # `other` is for the rest, and all of a column is no rest.
                matched = (reading.matches(column, noise.domain) >= 0).any()
                unknown = unknown if matched else column.count()
            if unknown + outside > _MAX_UNREADABLE * column.count():
                raise DataError(
                    f"Most of a column does not fit the schema, so nothing was spent. "
                    f"{fault(column, noise.domain, 0, unknown, outside)}"
                )

    def _output_contract(self) -> DataContract:
        """Just these columns, and in each only what its mechanism can output."""
        columns: dict[str, dict[str, Any]] = {label: {"missing": True} for label in self._labels}
        for label, noise in self._recipe.noises.items():
            rules = columns[str(label)] = {"missing": noise.domain.missing or self._recipe.sampled}
            possible = pd.Series(noise.values(np.arange(noise.gap), gaps=False))
            if possible.dtype.kind != "M":
                rules["values"] = list(dict.fromkeys(possible.tolist()))
        return DataContract(rules={"columns": columns, "other_columns": False})

    def _opened(self, data: bytes) -> pd.DataFrame:
        table = pd.read_parquet(io.BytesIO(data))[self._labels]
        for label, noise in self._recipe.noises.items():
            # Parquet keeps neither categories that are not text, nor seconds.
            kind = noise.values(np.zeros(1, int), self._recipe.sampled).dtype
            table[label] = table[label].astype(kind)
        return table

    def _same(self, ours: pd.DataFrame, theirs: pd.DataFrame) -> bool:
        """Whatever types and digits the catalog's format has kept."""
        if list(map(str, theirs.columns)) != self._labels or len(ours) != len(theirs):
            return False
        theirs = theirs.set_axis(self._labels, axis=1)
        pairs = (
            [self._comparable(label, table[label]) for table in (ours, theirs)]
            for label in self._labels
        )
        return theirs.index.equals(pd.RangeIndex(len(ours))) and all(
            np.allclose(a, b, rtol=1e-6, atol=1e-6, equal_nan=True) for a, b in pairs
        )

    def _comparable(self, label: str, column: pd.Series) -> np.ndarray:
        if (noise := self._recipe.noises.get(label)) is None:
            # Formats spell values differently, but keep which rows are alike.
            return pd.factorize(column.round(6) if column.dtype.kind == "f" else column)[0]
        if isinstance(noise.domain, Categorical):
            return reading.matches(column, noise.domain)
        low, high = noise.domain.span
        return (reading.numbers_in(column, noise.domain) - low) / (high - low)
