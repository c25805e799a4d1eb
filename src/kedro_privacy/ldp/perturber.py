"""The scikit-learn transformer."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from kedro_privacy.core.errors import DataError, listed
from kedro_privacy.ldp import estimates
from kedro_privacy.ldp.intake import assembled, columns_named, intake
from kedro_privacy.ldp.ledger import PrivacyLedger, charge, checked_ledger
from kedro_privacy.ldp.people import checked_cap
from kedro_privacy.ldp.recipe import UPSTREAM, TableMechanism, declared, warn
from kedro_privacy.ldp.secure_random import SecureRandom
from kedro_privacy.tables.domains import Domain
from kedro_privacy.tables.labeled_data import names_in, note_columns, person_codes
from kedro_privacy.tables.polars_tables import collected
from kedro_privacy.tables.schema import as_schema


class LDPPerturber(TransformerMixin, BaseEstimator):
    """Give each row of a table local differential privacy.

    `fit` notes the columns' names, and learns nothing from their values. Every `transform` draws
    new noise, and is a new disclosure. To noise training rows only, use `LDPSampler`.

    Parameters
    ----------
    schema : mapping, path, DataContract or CollectionSpec
        Each column's `Numeric`, `Date` or `Categorical`; or one of those for all columns. It may
        declare columns that X lacks. An array's columns follow its order.
    epsilon : float
        The total for a row.
    delta : float, default=0
        The total for a row. Only the Gaussian mechanism takes one.
    mechanism : {"piecewise", "laplace", "gaussian"}, default="piecewise"
        For numbers and dates. Categories get randomised response.
    split : "even", "sample" or mapping, default="even"
        How columns share epsilon: evenly; all of it for one random column of each row, with the
        others missing; or in proportion to the mapping's values.
    clip : bool, default=False
        Whether to move noised numbers into their bounds. That biases them.
    passthrough : sequence of str or int, default=()
        Columns that get no noise. Whole rows then have no guarantee.
    subject_column : str or int, default=None
        The column that says whose row it is. It is never output.
    max_rows : int, default=None
        The most rows that a person may have; 1 with `subject_column`. More are refused.
    ledger : PrivacyLedger, default=None
        Charged at each `transform`, before it returns.
    insecure_seed : int, default=None
        For tests only: whoever knows it can remove the noise.

    Attributes
    ----------
    guarantee_ : Guarantee
        What one `transform` promises. Print it.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import pandas as pd
    >>> from kedro_privacy import Categorical, Numeric
    >>> X = pd.DataFrame({"age": [30, 50] * 50_000, "sex": ["Female", "Male"] * 50_000})
    >>> schema = {"age": Numeric(17, 90), "sex": Categorical(["Female", "Male"])}
    >>> perturber = LDPPerturber(schema, epsilon=4)
    >>> noised = perturber.fit_transform(X)
    >>> round(perturber.estimate_means(noised).loc["age", "estimate"], -1).item()
    40.0
    """

    _required_parameters = ("schema", "epsilon")

    def __init__(
        self,
        schema: Any,
        epsilon: float,
        *,
        delta: float = 0.0,
        mechanism: str = "piecewise",
        split: str | Mapping[Hashable, float] = "even",
        clip: bool = False,
        passthrough: Sequence[Hashable] = (),
        subject_column: Hashable = None,
        max_rows: int | None = None,
        ledger: PrivacyLedger | None = None,
        insecure_seed: int | None = None,
    ) -> None:
        self.schema = schema
        self.epsilon = epsilon
        self.delta = delta
        self.mechanism = mechanism
        self.split = split
        self.clip = clip
        self.passthrough = passthrough
        self.subject_column = subject_column
        self.max_rows = max_rows
        self.ledger = ledger
        self.insecure_seed = insecure_seed

    def fit(self, X: Any, y: Any = None) -> "LDPPerturber":
        """Match the columns of `X` to the schema. This spends nothing.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_features)
            The table. Nothing is learned from its values.
        y : None
            Ignored.

        Returns
        -------
        LDPPerturber
            This perturber, fitted.
        """
        table, named = intake(X)
        checked_ledger(self.ledger)
        ids = [] if self.subject_column is None else [self.subject_column]
        subject = columns_named(table, ids, "subject_column")
        passed = columns_named(table, self.passthrough, "passthrough", never=subject)
        self._recipe = TableMechanism.of(
            declared(self.schema, table, [*subject, *passed], named),
            self.epsilon,
            delta=self.delta,
            mechanism=self.mechanism,
            split=self.split,
            clip=bool(self.clip),
            max_rows=checked_cap(self.max_rows, bool(subject), "subject_column"),
            passthrough=tuple(map(str, passed)),
            insecure=self.insecure_seed is not None,
            excludes=("the rows' order and index", UPSTREAM),
        )
        self._labels, self._subject = list(table.columns), subject
        self._seed, self._settings = self.insecure_seed, self._settings_now()
        self.guarantee_ = self._recipe.guarantee
        note_columns(self, table)
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """`fit`, then `transform`. A LazyFrame is collected once for both."""
        return super().fit_transform(collected(X), y, **fit_params)

    def transform(self, X: Any) -> Any:
        """Add fresh noise to `X`, and charge the ledger if there is one.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_features)
            Rows with the columns given to `fit`.

        Returns
        -------
        DataFrame or array
            The noised rows, in their order and with their index, less `subject_column`.
        """
        check_is_fitted(self)
        if self._settings != self._settings_now():
            raise DataError("The settings changed after fit. Fit again, which spends nothing.")
        table = self._as_fitted(X, self._labels)
        for label in self._subject:
            if np.bincount(person_codes(table[label])).max() > (cap := self.guarantee_.max_rows):
                raise DataError(
                    f"Someone has more than max_rows={cap} row(s), and would get less privacy than "
                    "stated. Raise max_rows, or keep that many rows a person first. Ids that spell "
                    "the same whole number, with or without leading zeros, count as one person."
                )
        noised, faults = self._recipe.perturb(table, SecureRandom(self._seed))
        output = assembled(table, noised, self._outputs, like=X)
        warn(*faults)
        charge(self.ledger, self.guarantee_, f"LDPPerturber on {len(table):,} rows")
        return output

    def estimate_means(self, noised: Any) -> pd.DataFrame:
        """Estimate the true mean of each number or date. This spends nothing.

        Parameters
        ----------
        noised : DataFrame or array
            A table that was noised with these settings.

        Returns
        -------
        DataFrame
            A row for each column: `estimate`, and the `low` and `high` of its 95% interval.
        """
        table = self._noised(noised)
        return estimates.means(self._recipe, table)

    def estimate_frequencies(self, noised: Any, columns: Any) -> pd.DataFrame:
        """Estimate the true share of each value of a column, or of each combination of several.

        A number is shared between the two nearest of up to eight points, by its distance.

        Parameters
        ----------
        noised : DataFrame or array
            A table that was noised with these settings.
        columns : str, int or a sequence of them
            The column, or the columns to cross.

        Returns
        -------
        DataFrame
            A row for each value: `estimate`, which is unbiased and so may be negative, and the
            `low` and `high` of its 95% interval.
        """
        table = self._noised(noised)
        return estimates.frequencies(self._recipe, table, columns_named(table, columns, "columns"))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output's columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the columns given to `fit`. By default those seen there, or x0, x1 and so
            on.

        Returns
        -------
        ndarray of str
            Those names, less `subject_column`.
        """
        check_is_fitted(self)
        return names_in(self, input_features)[[each not in self._subject for each in self._labels]]

    @property
    def _outputs(self) -> list[Hashable]:
        return [label for label in self._labels if label not in self._subject]

    def _settings_now(self) -> list[Any]:
        """Noise under an old epsilon or seed would not be what the parameters say."""
        scalars = (self.epsilon, self.delta, self.mechanism, self.max_rows, self.insecure_seed)
        rest = (self.schema, self.split, self.passthrough, self.subject_column)
        return [*scalars, self.clip, *map(repr, rest)]

    def _noised(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        known = () if isinstance(self.schema, Domain) else as_schema(self.schema)
        if len(known) > len(self._labels) and not self._recipe.sampled:
            warn(
                f"The schema has {len(known)} columns, and epsilon is taken to be shared among the "
                f"{len(self._recipe.noises)} that were fitted. If the table had more when it was "
                "noised, these estimates are wrong: fit on all its columns."
            )
        return self._as_fitted(X, self._outputs)

    def _as_fitted(self, X: Any, labels: Sequence[Hashable]) -> pd.DataFrame:
        table, named = intake(X)
        if named and hasattr(self, "feature_names_in_"):
            if odd := set(table.columns) ^ set(labels):
                raise DataError(
                    f"X must have the columns that were fitted, and differs in "
                    f"{listed(sorted(map(str, odd)))}. Fit again, which spends nothing."
                )
            return table
        if table.shape[1] != len(labels):
            raise DataError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(labels)} features as input."
            )
        return table if set(table.columns) == set(labels) else table.set_axis(labels, axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.insecure_seed is None
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The same tags, for scikit-learn 1.5."""
        random = self.insecure_seed is None
        return {"allow_nan": True, "non_deterministic": random, "X_types": ["2darray", "string"]}
