"""Taking in features, labels and ids: checked once here, and trusted from then on."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from kedro_privacy.core.errors import CellTypeError, ConfigError, DataError, did_you_mean, listed
from kedro_privacy.tables.alignment import aligned
from kedro_privacy.tables.copies import originals
from kedro_privacy.tables.misreads import label_problem, number_problem, refuse_misread
from kedro_privacy.tables.polars_tables import from_polars, is_polars, to_polars
from kedro_privacy.tables.samplers import refuse_invented_people
from kedro_privacy.tables.wide import as_csr, dense_if_narrow, from_sparse, rows_of

Form = Literal["frame", "array", "sparse", "polars"]
# An exponent needs its plus sign, as floats are printed, so that a hexadecimal id stays text.
# The limits on digits are far above any id's, and keep its whole number quick to work out.
_NUMBER = re.compile(r"[+-]?[0-9]{1,100}(\.[0-9]*)?([eE]\+[0-9]{1,2})?")


@dataclass(frozen=True)
class LabeledData:
    """Rows to learn from. Ids are replaced by codes, so nothing downstream can print one."""

    X: pd.DataFrame
    y: np.ndarray
    people: np.ndarray | None
    classify: bool
    names: tuple[str, ...]
    weights: np.ndarray | None = None
    groups: pd.DataFrame | None = None
    """The sensitive columns, for a model that must be told each row's group."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "LabeledData":
        return replace(
            self,
            X=rows_of(self.X, rows),
            y=self.y[rows],
            people=None if self.people is None else self.people[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups.iloc[rows],
        )

    @cached_property
    def originals(self) -> np.ndarray:
        """For each row, the position of the first row that it is a copy of, or else its own."""
        return originals([*(each for _, each in self.X.items()), pd.Series(self.y)], self.people)

    def weighted(self, weights: Any, index: pd.Index | None = None) -> "LabeledData":
        """With these sample weights, checked against the rows."""
        if weights is None:
            return self
        found = aligned(weights, "sample_weight", len(self), index)
        if found.dtype.kind not in "biuf" or not (np.isfinite(found) & (found >= 0)).all():
            raise DataError("sample_weight must hold a finite number, 0 or more, for each row.")
        if not found.any():
            raise DataError("Every sample weight is zero. At least one must be above zero.")
        return replace(self, weights=found.astype(float))

    def labels(self) -> np.ndarray:
        """Class codes, or the target as floats."""
        return pd.factorize(self.y, sort=True)[0] if self.classify else self.y.astype(float)


@dataclass(frozen=True)
class RowSubset:
    """Some rows of a table. They are copied only when used, and a worker is sent no others."""

    whole: LabeledData
    rows: np.ndarray

    @classmethod
    def all_of(cls, data: LabeledData) -> "RowSubset":
        return cls(data, np.arange(len(data)))

    def load(self, columns: Sequence[int] | None = None) -> LabeledData:
        whole = self.whole
        if columns is not None and len(columns) < whole.X.shape[1]:
            names = tuple(whole.names[j] for j in columns)
            whole = replace(whole, X=whole.X.iloc[:, list(columns)], names=names)
        part = whole.take(self.rows)
        return replace(part, X=dense_if_narrow(part.X))

    def __reduce__(self) -> tuple[Any, ...]:
        return RowSubset.all_of, (self.load(),)


def column_names(X: pd.DataFrame) -> tuple[str, ...]:
    """Names as scikit-learn gives them: the table's own if all are text, else x0, x1 and so on."""
    if all(isinstance(label, str) for label in X.columns):
        return tuple(X.columns)
    return tuple(f"x{position}" for position in range(X.shape[1]))


def names_in(fitted: Any, given: Any) -> np.ndarray:
    """The input names for `get_feature_names_out`, checked as scikit-learn checks them."""
    known, count = getattr(fitted, "feature_names_in_", None), fitted.n_features_in_
    if given is None:
        given = [f"x{j}" for j in range(count)] if known is None else known
    elif known is not None and not np.array_equal(known, given):
        raise ConfigError("input_features is not equal to feature_names_in_.")
    elif len(given) != count:
        raise ConfigError(
            f"input_features should have length equal to number of features ({count}), got "
            f"{len(given)}."
        )
    return np.asarray(given, dtype=object)


def note_columns(fitted: Any, X: pd.DataFrame) -> None:
    """Set `n_features_in_` and, where all names are text, `feature_names_in_`."""
    fitted.n_features_in_ = X.shape[1]
    vars(fitted).pop("feature_names_in_", None)
    if all(isinstance(label, str) for label in X.columns):
        fitted.feature_names_in_ = np.asarray(X.columns, dtype=object)


def form_of(X: Any) -> Form:
    if is_polars(X):
        return "polars"
    named = isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas")
    return "frame" if named else "sparse" if sparse.issparse(X) else "array"


def in_form(X: pd.DataFrame, form: Form) -> Any:
    """A copy of our table, in the form that the user's code gave or takes."""
    if form == "frame":
        return X.copy()
    if form == "polars":
        return to_polars(X)
    if form == "sparse":
        return as_csr(X)
    array = X.to_numpy(copy=True)
    if array.dtype == object and all(kind.kind in "biuf" for kind in X.dtypes):
        # Nullable numbers would hold pd.NA, which no estimator reads as missing.
        return X.to_numpy(float, na_value=np.nan) if pd.isna(array).any() else array
    return array


def as_frame(X: Any, name: str = "X") -> pd.DataFrame:
    """A table with unique column labels, sharing memory with its source where it can."""
    if sparse.issparse(X):
        return from_sparse(X)
    if isinstance(X, Iterator):
        raise DataError(
            f"{name} comes in chunks, and reading them here would leave none for the next step. "
            "Remove `chunksize` from its load_args in the catalog, or pass one chunk at a time."
        )
    if not isinstance(X, pd.DataFrame):
        if is_polars(X) and not _is_column(X):
            return from_polars(X)
        if hasattr(X, "to_pandas"):
            return as_frame(X.to_pandas(), name)
        array = np.asarray(X)
        if array.ndim == 1 and len(array) and types.infer_dtype(array) == "string":
            # Documents, for a model that starts with a text vectoriser.
            return X.to_frame() if isinstance(X, pd.Series) else pd.DataFrame(array)
        if array.dtype.kind in "US" and isinstance(X, list):
            array = np.asarray(X, dtype=object)
        if array.ndim != 2:
            raise DataError(
                f"{name} must be a table, but has {array.ndim} dimension(s). Reshape your data "
                "to one row a record and one column a feature."
            )
        return pd.DataFrame(array, copy=False).infer_objects()
    if X.columns.has_duplicates:
        repeated = X.columns[X.columns.duplicated()].unique()
        raise DataError(
            f"{name} has duplicate column names: {listed(repeated)}. Rename or drop the copies."
        )
    return X


def as_table(data: Any, name: str = "The data") -> pd.DataFrame:
    """Like `as_frame`, but it takes partitions too, and one column as a Series or a flat array."""
    if is_partitioned(data):
        return _joined_partitions(data, name)
    if is_polars(data):
        return from_polars(data)
    if isinstance(data, pd.Series):
        return data.to_frame()
    if isinstance(data, np.ndarray | list) and np.ndim(data) == 1:
        return pd.DataFrame(pd.Series(data))
    return as_frame(data, name)


def is_partitioned(data: Any) -> bool:
    """Whether it is a dict of tables or of functions that load them, and not one of columns."""
    if not isinstance(data, Mapping) or sparse.issparse(data):
        return False
    return all(callable(part) or _is_table(part) for part in data.values())


def _is_table(data: Any) -> bool:
    return (is_polars(data) and not _is_column(data)) or len(getattr(data, "shape", ())) == 2


def _is_column(data: Any) -> bool:
    return len(getattr(data, "shape", ())) == 1


def _joined_partitions(partitions: Mapping[Any, Any], name: str) -> pd.DataFrame:
    """The rows in the order of the keys, as Kedro loads them. A key may be an id: none is shown."""
    if not partitions:
        raise DataError(
            f"{name} has no partitions. An IncrementalDataset gives none until new ones arrive."
        )
    tables = [_partition(partitions[key], name) for key in sorted(partitions, key=str)]
    # Joining would fill a lost column with missing values, and forget an index's name.
    layouts = [(set(table.columns), table.index.names) for table in tables]
    if odd := sum(layout != layouts[0] for layout in layouts):
        # The columns are not named: in a file without a header they are somebody's row.
        raise DataError(
            f"{name} has {len(tables):,} partitions, and {odd:,} of them have other columns than "
            "the first. Give them all the same header and index."
        )
    # A file with only a header has no types to contribute.
    tables = [table for table in tables if len(table)] or tables[:1]
    numbered = all(
        t.index.names == [None] and t.index.equals(pd.RangeIndex(len(t))) for t in tables
    )
    return pd.concat(tables, ignore_index=numbered)


def _partition(part: Any, name: str) -> pd.DataFrame:
    try:
        data = part() if callable(part) else part
    except Exception as error:
        raise DataError(
            f"{name} has a partition that cannot be loaded. It failed with {type(error).__name__}, "
            "whose message may quote data and is left out. Load each partition to read it."
        ) from None
    return as_table(data, name)


def locate(X: pd.DataFrame, wanted: Sequence[Hashable], argument: str) -> list[int]:
    """Positions of the columns that an argument names, by label or by position."""
    labels: dict[Hashable, int] = {position: position for position in range(X.shape[1])}
    labels |= {name: position for position, name in enumerate(column_names(X))}
    labels |= {label: position for position, label in enumerate(X.columns)}
    for column in wanted:
        if column not in labels:
            refuse_misread(X, "X")
            raise ConfigError(
                f"{argument} names {column!r}, which is not a column of X."
                f"{did_you_mean(column, X.columns)} It has {X.shape[1]} columns."
            )
    return [labels[column] for column in wanted]


def labeled_data(
    X: Any, y: Any, *, classify: bool, subjects: Any = None, subject_column: Hashable = None
) -> LabeledData:
    """Check the user's inputs against each other, and take the id out of the features."""
    frame = as_frame(X)
    index = frame.index if isinstance(X, pd.DataFrame) else None
    names = dict(zip(frame.columns, column_names(frame), strict=True))
    if subject_column is not None:
        if subjects is not None:
            raise ConfigError("Both subject_column and subjects were given. Give only one.")
        column = frame.columns[locate(frame, [subject_column], "subject_column")[0]]
        subjects, frame = frame[column], frame.drop(columns=[column])
    _check_cells(frame)
    labels = _labels(y, len(frame), index, classify)
    people = None
    if subjects is not None:
        ids = aligned(subjects, "subjects", len(frame), index)
        if subject_column is not None and classify:
            refuse_invented_people(frame, labels, ids)
        people = person_codes(ids)
    return LabeledData(frame, labels, people, classify, tuple(names[label] for label in frame))


def person_codes(ids: np.ndarray) -> np.ndarray:
    """One code a person, in order of first appearance.

    1, 1.0, "1", " 1" and "001" are one person. Files that were joined or read differently spell an
    id in such ways, and taking one person for two would double their rows under a cap.
    """
    codes, distinct = pd.factorize(ids)
    if (codes < 0).any():
        raise DataError(
            f"The subject id is missing in {(codes < 0).sum()} row(s). Fill it in, or drop "
            "those rows: risk cannot be measured for rows that belong to nobody."
        )
    if distinct.dtype.kind in "biufmM":
        return codes
    return pd.factorize(np.array([_spelling(each) for each in distinct], object))[0][codes]


def _spelling(subject: Any) -> str:
    """Whole numbers never pass through a float, which would merge large ids that differ."""
    if isinstance(subject, float | np.floating) and float(subject).is_integer():
        return str(int(subject))
    text = str(subject).strip()
    if _NUMBER.fullmatch(text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    return text


def refuse_empty(X: pd.DataFrame) -> pd.DataFrame:
    if not len(X):
        raise DataError("X is empty: it has 0 rows. Check the step that produced it.")
    if not X.shape[1]:
        raise DataError(
            f"X is empty: it has 0 feature(s) (shape={X.shape}) while a minimum of 1 is "
            "required. Pass the columns that the model learns from."
        )
    return X


def _check_cells(X: pd.DataFrame) -> None:
    for label, column in refuse_empty(X).items():
        if types.is_complex_dtype(column):
            raise DataError(f"Complex data not supported: split {label!r} into two real columns.")
        if types.is_object_dtype(column) and not all(map(types.is_scalar, column)):
            raise CellTypeError(
                f"Column {label!r} holds lists or other objects, but each cell of the argument "
                "must be a string, a boolean or a number. Expand it into columns."
            )
    refuse_infinite(X)


def refuse_infinite(X: pd.DataFrame) -> None:
    infinite = [
        label
        for label, column in X.items()
        if (column.dtype.kind == "f" and np.isinf(column.to_numpy(float, na_value=np.nan)).any())
        or (column.dtype == object and column.isin([np.inf, -np.inf]).any())
    ]
    if infinite:
        raise DataError(
            f"X has infinite values in {listed(infinite)}. Clip them, or make them missing "
            "with X.replace([np.inf, -np.inf], np.nan)."
        )


def _labels(y: Any, rows: int, index: pd.Index | None, classify: bool) -> np.ndarray:
    if y is None:
        raise DataError("Minimising requires y to be passed, but the target y is None.")
    labels = aligned(y, "y", rows, index)
    if missing := pd.isna(labels).sum():
        raise DataError(f"y is missing (NaN) in {missing} row(s). Drop those rows from X and y.")
    if labels.dtype == object:
        labels = pd.Series(labels).infer_objects().to_numpy()
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise DataError("y has infinite values. Clip them, or drop those rows from X and y.")
    if labels.dtype == object and types.infer_dtype(labels).startswith("mixed"):
        raise DataError("y mixes text and numbers. Give it one type, for one with y.astype(str).")
    if problem := (label_problem if classify else number_problem)(pd.Series(labels)):
        raise DataError(f"y cannot be used as it is: {problem}.")
    if classify and labels.dtype.kind == "f" and (labels % 1).any():
        raise DataError("y is continuous, but the estimator is a classifier. Use a regressor.")
    if not classify and labels.dtype.kind not in "biuf":
        raise DataError(
            "y is not numeric, but the estimator is a regressor. Use a classifier, or convert y "
            "with pd.to_numeric."
        )
    if (labels == labels[0]).all():
        raise DataError(
            f"y has only one class or value in {rows} sample(s), so there is nothing to predict. "
            "Check the filter or split that produced it."
        )
    return labels
