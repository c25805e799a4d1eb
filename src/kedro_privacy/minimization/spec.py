"""The collection spec: what to collect of each person, and no more."""

import os
import warnings
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import yaml
from pydantic import Field, model_validator
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from kedro_privacy.contracts.contract import DataContract
from kedro_privacy.core.documents import Document, read_data, validated
from kedro_privacy.core.errors import DataError, PrivacyWarning, listed
from kedro_privacy.core.files import write_atomically
from kedro_privacy.minimization.plan import CollectionPlan
from kedro_privacy.tables.coarsening import COARSENED_ATTR, doubts
from kedro_privacy.tables.domains import Categorical, Numeric
from kedro_privacy.tables.labeled_data import as_frame, column_names, refuse_infinite
from kedro_privacy.tables.levels import Coarsening, Groups, Ranges
from kedro_privacy.tables.schema import Schema


class _Column(Document):
    ranges: Ranges | None = None
    categories: Groups | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> "_Column":
        if self.ranges and self.categories:
            raise ValueError("give ranges or categories, not both")
        return self


class _File(Document):
    model_config = Document.model_config | {"str_strip_whitespace": False}

    version: Literal[1] = 1
    columns: dict[str, _Column] = Field(min_length=1)


class CollectionSpec(TransformerMixin, BaseEstimator):
    """The columns to keep, and their ranges or groups: a transformer that needs no fitting.

    Get one from a fitted minimiser's `spec_`, or from `CollectionSpec.load`.

    Parameters
    ----------
    columns : mapping
        For each kept column its ranges or groups, or None to keep it exactly.
    """

    def __init__(self, columns: Mapping[str, Coarsening | None]) -> None:
        self.columns = columns

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "CollectionSpec":
        """Read a spec that `save` wrote, or that someone has edited."""
        file = validated(_File, read_data(Path(path)), Path(path))
        return cls({name: each.ranges or each.categories for name, each in file.columns.items()})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the spec as YAML."""
        columns = {
            name: {}
            if rule is None
            else {
                "ranges" if isinstance(rule, Ranges) else "categories": rule.model_dump(mode="json")
            }
            for name, rule in self.columns.items()
        }
        text = yaml.safe_dump(
            {"version": 1, "columns": columns},
            sort_keys=False,
            default_flow_style=None,
            allow_unicode=True,
        )
        write_atomically(
            Path(path), "# A column with no ranges or categories is kept exactly.\n" + text
        )

    def to_contract(self) -> DataContract:
        """The contract that a table holds these columns, these values, and nothing else."""
        columns = {
            name: {"missing": True, "values": None if rule is None else list(rule.outputs)}
            for name, rule in self.columns.items()
        }
        return DataContract(rules={"columns": columns, "other_columns": False, "from_data": True})

    def to_schema(self) -> Schema:
        """The coarsened columns as a schema for noise: a draft, since the data chose the values."""
        schema = Schema()
        for name, rule in self.columns.items():
            if isinstance(rule, Groups):
                buckets = {group[0]: group[1:] for group in rule.groups}
                schema[name] = Categorical(buckets, other=rule.other, draft=True)
            elif rule is not None and rule.cuts:
                schema[name] = Numeric(rule.values[0], rule.values[-1], draft=True)
            elif rule is not None:
                schema[name] = Categorical(rule.values, draft=True)
        return schema

    def fit(self, X: Any = None, y: Any = None) -> "CollectionSpec":
        """Learn nothing."""
        return self

    def transform(self, X: Any) -> Any:
        """The spec's columns of `X`, coarsened. It warns where categories seem to be misread."""
        labels = column_names(header(X))
        positions = pd.Index(labels).get_indexer(list(self.columns))
        if absent := [name for name, at in zip(self.columns, positions, strict=True) if at < 0]:
            raise DataError(f"X lacks {listed(absent)}, which the spec keeps. Add them.")
        return coarsened(self, X, positions)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the kept columns."""
        return np.asarray(list(self.columns), dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return True


def header(X: Any) -> pd.DataFrame:
    """A frame with the columns of `X`, for which a sparse matrix is not made dense."""
    return pd.DataFrame(columns=range(X.shape[1])) if sparse.issparse(X) else as_frame(X)


def coarsened(spec: CollectionSpec, X: Any, positions: np.ndarray) -> Any:
    """The spec's columns, found in `X` at `positions`, in the form that `X` has."""
    rules = {j: rule for j, rule in enumerate(spec.columns.values()) if rule}
    if not sparse.issparse(X):
        exact = as_frame(X).iloc[:, positions]
        coarse = _coarsened(exact, rules)
        if not isinstance(X, pd.DataFrame):
            return coarse.to_numpy(copy=True)
        coarse = coarse.copy()
        # An audit must know if a sensitive column's groups were merged.
        if merged := [j for j in rules if coarse.iloc[:, j].nunique() < exact.iloc[:, j].nunique()]:
            names = [*X.attrs.get(COARSENED_ATTR, ()), *coarse.columns[merged].tolist()]
            coarse.attrs = {**deepcopy(X.attrs), COARSENED_ATTR: list(dict.fromkeys(names))}
        return coarse
    kept = X.tocsr()[:, positions].tocsc()
    columns = [kept[:, [j]] for j in range(len(positions))]
    for j, column in enumerate(columns):
        if j in rules or np.isinf(column.data).any():
            dense = pd.DataFrame(column.toarray(), columns=[positions[j]])
            columns[j] = sparse.csc_matrix(_coarsened(dense, {0: rules[j]} if j in rules else {}))
    return type(X.tocsr())(sparse.hstack(columns))


def _coarsened(kept: pd.DataFrame, rules: Mapping[int, Coarsening]) -> pd.DataFrame:
    refuse_infinite(kept)
    coarse = CollectionPlan(tuple(range(kept.shape[1])), tuple(rules.items())).coarsen(kept)
    for j, rule in rules.items():
        for doubt in doubts(kept.iloc[:, j], rule):
            # The caller is above `coarsened`, `transform` and scikit-learn's wrapper of that.
            warnings.warn(doubt, PrivacyWarning, stacklevel=5)
    return coarse
