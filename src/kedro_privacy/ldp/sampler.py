"""The imbalanced-learn step."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.ldp.intake import assembled, columns_named, intake
from kedro_privacy.ldp.ledger import PrivacyLedger, charge, checked_ledger
from kedro_privacy.ldp.people import checked_cap, shuffled_rows
from kedro_privacy.ldp.recipe import UPSTREAM, TableMechanism, declared, warn
from kedro_privacy.ldp.secure_random import SecureRandom
from kedro_privacy.tables.alignment import aligned, check_same_order, index_of
from kedro_privacy.tables.domains import Categorical, Numeric
from kedro_privacy.tables.labeled_data import person_codes
from kedro_privacy.tables.polars_tables import is_polars, polars_names, to_polars

_LABEL = "the label"


class LDPSampler(BaseEstimator):
    """Noise the training rows and their labels, and shuffle them. Prediction is left alone.

    It is a step for `imblearn.pipeline.Pipeline`, which runs samplers only while fitting.

    Parameters
    ----------
    schema, epsilon, delta, mechanism, clip, passthrough, ledger, insecure_seed
        As for `LDPPerturber`. Epsilon is the total for a row and its label.
    label_schema : Categorical, Numeric or "passthrough"
        The label's domain. It is required: "passthrough" releases labels with no noise.
    split : "even" or mapping, default="even"
        How the columns share epsilon.
    label_share : float, default=1
        The label's share, where an even split gives each column 1.
    max_rows : int, default=None
        With `subjects`, how many rows of each person are kept, at random; by default 1.

    Attributes
    ----------
    guarantee_ : Guarantee
        What one `fit_resample` promises. Print it.

    Examples
    --------
    >>> from kedro_privacy import Categorical, Numeric
    >>> sampler = LDPSampler(Numeric(0, 1), epsilon=4, label_schema=Categorical([0, 1]))
    >>> X, y = sampler.fit_resample([[0.1], [0.9], [0.8]], [0, 1, 1])
    >>> X.shape, set(y) <= {0, 1}
    ((3, 1), True)
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"subjects": True}
    __metadata_request__fit_resample: ClassVar[dict[str, bool]] = {"subjects": True}

    def __init__(
        self,
        schema: Any,
        epsilon: float,
        *,
        label_schema: Categorical | Numeric | str | None = None,
        delta: float = 0.0,
        mechanism: str = "piecewise",
        split: str | Mapping[Hashable, float] = "even",
        label_share: float = 1.0,
        clip: bool = False,
        passthrough: Sequence[Hashable] = (),
        max_rows: int | None = None,
        ledger: PrivacyLedger | None = None,
        insecure_seed: int | None = None,
    ) -> None:
        self.schema = schema
        self.epsilon = epsilon
        self.label_schema = label_schema
        self.delta = delta
        self.mechanism = mechanism
        self.split = split
        self.label_share = label_share
        self.clip = clip
        self.passthrough = passthrough
        self.max_rows = max_rows
        self.ledger = ledger
        self.insecure_seed = insecure_seed

    def fit(self, X: Any, y: Any = None, subjects: Any = None) -> "LDPSampler":
        """Check the settings against the columns of `X`. This spends nothing.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_features)
            The training rows.
        y : array-like, default=None
            Ignored.
        subjects : array-like of shape (n_rows,), default=None
            Whose row each is.

        Returns
        -------
        LDPSampler
            This sampler, with its `guarantee_`.
        """
        self._recipe(X, subjects)
        return self

    def fit_resample(self, X: Any, y: Any, subjects: Any = None) -> tuple[Any, Any]:
        """Noise and shuffle the rows and their labels, and charge the ledger if there is one.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_features)
            The training rows.
        y : array-like of shape (n_rows,)
            Their labels.
        subjects : array-like of shape (n_rows,), default=None
            Whose row each is. At most `max_rows` of each person are then kept.

        Returns
        -------
        X_noised : DataFrame or array
            The rows, in a new order and with a new index.
        y_noised : Series, DataFrame or array
            Their labels, in that order.
        """
        recipe, table = self._recipe(X, subjects)
        index, labels = index_of(X), list(table.columns)
        table = table.assign(**{_LABEL: aligned(y, "y", len(table), index)})
        people = None
        if subjects is not None:
            people = person_codes(aligned(subjects, "subjects", len(table), index))
        check_same_order(len(table), y=y, subjects=subjects)
        generator = SecureRandom(self.insecure_seed)
        rows = shuffled_rows(len(table), people, self.guarantee_.max_rows, generator)
        noised, faults = recipe.perturb(table, generator, rows)
        rest = table.drop(columns=list(noised)).take(rows).reset_index(drop=True)
        features = assembled(rest, noised, labels, like=X)
        target = np.asarray(noised[_LABEL] if _LABEL in noised else rest[_LABEL])
        warn(*faults)
        charge(self.ledger, self.guarantee_, f"LDPSampler on {len(rows):,} rows")
        if is_polars(y):
            column = to_polars(pd.DataFrame(target, columns=polars_names(y)))
            return features, column.to_series() if hasattr(y, "dtype") else column
        if isinstance(y, pd.DataFrame):
            return features, pd.DataFrame(target, columns=y.columns)
        return features, pd.Series(target, name=y.name) if isinstance(y, pd.Series) else target

    def _recipe(self, X: Any, subjects: Any) -> tuple[TableMechanism, pd.DataFrame]:
        table, named = intake(X)
        checked_ledger(self.ledger)
        passed = columns_named(table, self.passthrough, "passthrough")
        domains, label = declared(self.schema, table, passed, named), self.label_schema
        if _LABEL in table.columns:
            raise ConfigError(f"X has a column called {_LABEL!r}. Rename it.")
        if self.split == "sample":
            raise ConfigError('With split="sample" no row would have both features and a label.')
        split = dict.fromkeys(domains, 1.0) if self.split == "even" else self.split
        if label == "passthrough":
            passed.append(_LABEL)
        elif isinstance(label, Categorical | Numeric) and not label.missing:
            domains[_LABEL] = label
            split = {**split, _LABEL: self.label_share} if isinstance(split, Mapping) else split
        else:
            raise ConfigError(
                "label_schema must declare the label, with no missing values, such as "
                'Categorical([0, 1]). Or set it to "passthrough" to leave labels without noise.'
            )
        recipe = TableMechanism.of(
            domains,
            self.epsilon,
            delta=self.delta,
            mechanism=self.mechanism,
            split=split,
            clip=bool(self.clip),
            max_rows=checked_cap(self.max_rows, subjects is not None, "subjects"),
            passthrough=tuple(map(str, passed)),
            insecure=self.insecure_seed is not None,
            excludes=("the rows that the model later scores or predicts for", UPSTREAM),
        )
        self.guarantee_, self.n_features_in_ = recipe.guarantee, table.shape[1]
        return recipe, table
