"""The scikit-learn estimator: both sides of an audit in one."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kedro_privacy.audit import fit_params
from kedro_privacy.audit.audited_model import AuditedModel
from kedro_privacy.audit.limits import checked_limits
from kedro_privacy.audit.release_builder import ReleaseBuilder
from kedro_privacy.audit.review import audit_release
from kedro_privacy.core.errors import ConfigError, DataError
from kedro_privacy.ldp.ledger import PrivacyLedger
from kedro_privacy.models.boosters import as_estimator
from kedro_privacy.models.cloning import has_prefitted_parts, unfitted
from kedro_privacy.models.fitting import fit_keyword
from kedro_privacy.models.inspection import classifies, final_step, is_frozen
from kedro_privacy.models.mitigators import requires_groups
from kedro_privacy.tables.alignment import (
    aligned,
    aligned_table,
    check_same_order,
    index_of,
    is_per_row,
    take_rows,
)
from kedro_privacy.tables.labeled_data import as_frame, note_columns, person_codes


def _wrapped_has(method: str) -> Callable[["ValidationAuditor"], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class ValidationAuditor(MetaEstimatorMixin, BaseEstimator):
    """Fit a model, and audit it on people whom it was not trained on. It predicts as that does.

    Wrap your whole Pipeline. As a Pipeline's last step it covers only its own estimator, since the
    earlier steps have seen the audited rows.

    Parameters
    ----------
    estimator : estimator or Pipeline
        The model to fit and audit.
    limits : mapping, default=None
        As for `audit_release`. Breaking one sets `report_.verdict`, and raises nothing.
    epsilon : float, default=None
        None audits exactly, for use in-house.
    prefit : bool, default=False
        Whether `estimator` is fitted already, on other people. All rows then go to the audit.
    audit_size : float, default=0.25
        The share of people held out. The model is not refitted on them: it is the one audited.
    explain : bool, default=True
        Whether to add LIME. Under privacy that also needs `schema`.
    random_state : int or RandomState, default=None
        Seeds who is held out, and never the noise.
    sensitive_schema, trust, pos_label, decision_threshold, label_schema, schema, probes, \
max_rows, ledger, insecure_seed
        As for `release_for_audit`. `predict` honours `decision_threshold`.

    Attributes
    ----------
    report_ : AuditReport
    release_ : AuditRelease
        Save it for `kedro-privacy review`, which writes the printable report.
    estimator_ : estimator

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = make_classification(8_000, class_sep=2, random_state=0)
    >>> limits = {"accuracy_score": 0.8, "demographic_parity_difference": 0.15}
    >>> auditor = ValidationAuditor(GaussianNB(), limits=limits, explain=False, random_state=0)
    >>> auditor.fit(X, y, sensitive_features=["a", "b"] * 4_000).report_.verdict
    'pass'
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "sensitive_features": True,
        "subjects": True,
    }

    def __init__(
        self,
        estimator: Any,
        *,
        limits: Mapping[str, float] | None = None,
        epsilon: float | None = None,
        prefit: bool = False,
        audit_size: float = 0.25,
        sensitive_schema: Any = None,
        trust: str = "local",
        pos_label: Any = None,
        decision_threshold: float | None = None,
        label_schema: Any = None,
        explain: bool = True,
        schema: Any = None,
        probes: Any = None,
        max_rows: int | None = None,
        ledger: PrivacyLedger | None = None,
        random_state: Any = None,
        insecure_seed: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.limits = limits
        self.epsilon = epsilon
        self.prefit = prefit
        self.audit_size = audit_size
        self.sensitive_schema = sensitive_schema
        self.trust = trust
        self.pos_label = pos_label
        self.decision_threshold = decision_threshold
        self.label_schema = label_schema
        self.explain = explain
        self.schema = schema
        self.probes = probes
        self.max_rows = max_rows
        self.ledger = ledger
        self.random_state = random_state
        self.insecure_seed = insecure_seed

    def fit(
        self, X: Any, y: Any, sensitive_features: Any = None, *, subjects: Any = None, **params: Any
    ) -> "ValidationAuditor":
        """Fit the estimator, unless it is fitted already, and audit it.

        Parameters
        ----------
        X, y
            The rows and their labels.
        sensitive_features : column or table, default=None
            Whose groups to compare. Here and below, a Series must have the index of `X`.
        subjects : array, default=None
            Whose row each is. It keeps each person on one side.
        **params
            For the estimator's `fit`, such as `sample_weight`. The audit's figures count each row
            once. They are refused where the estimator is fitted already.

        Returns
        -------
        self
        """
        fit_params.refuse_misspelt(
            params, self.estimator, sensitive_features=sensitive_features, subjects=subjects
        )
        limits, table = checked_limits(self.limits), as_frame(X)
        if y is None:
            raise DataError("An audit requires y to be passed, but the target y is None.")
        index = index_of(X)
        labels = aligned(y, "y", len(table), index)
        if classifies(self.estimator) and labels.dtype.kind == "f" and (labels % 1 > 0).any():
            raise DataError("Unknown label type: y is continuous, so it needs a regressor.")
        given = [X, y, sensitive_features, subjects]
        prefit = self.prefit or is_frozen(final_step(self.estimator))
        if prefit:
            fit_params.refuse_unused(params)
            model = as_estimator(self.estimator)
            scope = "It was fitted elsewhere, on rows that were not checked."
        else:
            ids, groups = None, None
            if subjects is not None:
                ids = person_codes(aligned(subjects, "subjects", len(table), index))
            if sensitive_features is not None:
                groups = aligned_table(sensitive_features, "sensitive_features", len(table), index)
            audited = self._held_out(np.arange(len(table)) if ids is None else ids, labels)
            own = fit_params.for_rows(self._routed(params), ~audited, index)
            if groups is not None and requires_groups(final_step(self.estimator), "fit"):
                own[fit_keyword(self.estimator, "sensitive_features")] = groups.iloc[~audited]
            per_row = {key: each for key, each in params.items() if is_per_row(each, len(table))}
            check_same_order(
                len(table), y=y, sensitive_features=sensitive_features, subjects=subjects, **per_row
            )
            target = self._training_labels(y, labels, ~audited)
            model = unfitted(self.estimator, keep_prefitted=True)
            model.fit(take_rows(X, ~audited), target, **own)
            given = [
                None if each is None else take_rows(each, audited)
                for each in (X, labels, groups, ids)
            ]
            scope = "Any step ahead of it has seen the audited rows too, and is not covered."
            if has_prefitted_parts(self.estimator):
                scope += " A part of it was fitted elsewhere, on rows that were not checked."
            if fit_params.has_weights(params):
                scope += f" It was fitted with sample weights. {fit_params.UNWEIGHTED}"
        subject = AuditedModel.of(
            model, X, self.pos_label, self.decision_threshold, self.label_schema
        )
        known = self.epsilon is None or self.schema is not None or self.probes is not None
        release = ReleaseBuilder(
            subject,
            given[0],
            given[1],
            sensitive_features=given[2],
            sensitive_schema=self.sensitive_schema,
            epsilon=self.epsilon,
            trust=self.trust,
            label_schema=self.label_schema,
            explained=bool(self.explain) and known,
            schema=self.schema,
            probes=self.probes,
            subjects=given[3],
            max_rows=self.max_rows,
            insecure_seed=self.insecure_seed,
        ).build(self.ledger)
        note = f"This audit covers only its own estimator, {subject.name}. {scope}"
        if self.epsilon is not None and not prefit:
            # The model's bytes record the table's dtypes, which one audited row can change.
            release = release.model_copy(update={"model_digest": None})
        self.release_ = release.model_copy(update={"notes": (*release.notes, note)})
        self.estimator_, self.report_ = model, audit_release(self.release_, limits)
        note_columns(self, table)
        return self

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """The audited model's predictions.

        Parameters
        ----------
        X : table
            The rows to predict for.
        **params
            For the estimator's `predict`, such as Fairlearn's `sensitive_features`.

        Returns
        -------
        ndarray
        """
        check_is_fitted(self)
        if (cut := self.release_.decision_threshold) is not None:
            return self.classes_[(self.predict_proba(X)[:, 1] >= cut).astype(int)]
        return self.estimator_.predict(X, **params)

    @available_if(_wrapped_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The audited model's probabilities.

        Parameters
        ----------
        X : table
            The rows to predict for.

        Returns
        -------
        ndarray
            A column for each class.
        """
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(_wrapped_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The audited model's decision function.

        Parameters
        ----------
        X : table
            The rows to predict for.

        Returns
        -------
        ndarray
        """
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The audited model's score; with a decision threshold, its accuracy there.

        Parameters
        ----------
        X, y
            The rows and their labels.
        sample_weight : array, default=None
            How much each row counts.

        Returns
        -------
        float
        """
        check_is_fitted(self)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if self.release_.decision_threshold is None:
            return float(self.estimator_.score(X, y, **weights))
        return float(accuracy_score(y, self.predict(X), **weights))

    @property
    def classes_(self) -> np.ndarray:
        """The audited model's classes."""
        return np.asarray(self.estimator_.classes_)

    @property
    def _estimator_type(self) -> str:
        return "classifier" if classifies(self.estimator) else "regressor"

    def get_metadata_routing(self) -> MetadataRouter:
        """Tell scikit-learn that the estimator's requests for `fit` are ours too.

        Returns
        -------
        MetadataRouter
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        fitting = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=fitting)

    def _routed(self, params: dict[str, Any]) -> dict[str, Any]:
        if not (params and get_config()["enable_metadata_routing"]):
            return params
        return dict(process_routing(self, "fit", **params).estimator.fit)

    def _training_labels(self, y: Any, labels: np.ndarray, rows: np.ndarray) -> Any:
        target = take_rows(
            y if isinstance(y, pd.Series | pd.DataFrame | np.ndarray) else labels, rows
        )
        private_classes = self.epsilon is not None and classifies(self.estimator)
        # A release names the classes, and one audited row can turn every 1 into 1.0.
        if private_classes and labels.dtype.kind == "f" and np.isfinite(labels[rows]).all():
            return target.astype(int)
        return target

    def _held_out(self, people: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if not (isinstance(self.audit_size, Real) and 0 < self.audit_size < 1):
            raise ConfigError(f"audit_size={self.audit_size!r} must be a share, such as 0.25.")
        count = int(people.max(initial=-1)) + 1
        chosen = check_random_state(self.random_state).permutation(count) < self.audit_size * count
        # Under privacy, who is audited must not depend on anyone's label.
        if self.epsilon is None and classifies(self.estimator):
            codes = pd.factorize(labels)[0]
            for unlearned in np.setdiff1d(codes, codes[~chosen[people]]):
                chosen[people[np.argmax(codes == unlearned)]] = False
        if chosen.all() or not chosen.any():
            raise DataError(
                f"With {count} sample(s) or people, none can be held out for the audit. Use more."
            )
        return chosen[people]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import get_tags

        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags.required = True
        return tags
