"""The scikit-learn estimator: both sides of an audit in one."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kedro_privacy.audit.drawing import Drawing
from kedro_privacy.audit.limits import checked_limits
from kedro_privacy.audit.review import audit_release
from kedro_privacy.audit.subject import Audited
from kedro_privacy.core.errors import ConfigError, DataError
from kedro_privacy.ldp.ledger import PrivacyLedger
from kedro_privacy.tables.refitting import Refitted, classifies, final_step, unfitted
from kedro_privacy.tables.task import aligned, as_frame, form_of, note_columns, person_codes


def _wrapped_has(method: str) -> Callable[["ValidationAuditor"], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class ValidationAuditor(MetaEstimatorMixin, BaseEstimator):
    """Fit a model, and audit it on people whom it was not trained on. It predicts as that does.

    Wrap your whole Pipeline. As a Pipeline's last step it covers only its own estimator, since the
    earlier steps have seen the audited rows.

    Parameters
    ----------
    estimator : estimator or Pipeline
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
        """`subjects` keeps each person on one side. `params` go to the estimator's `fit`."""
        limits, table = checked_limits(self.limits), as_frame(X)
        if y is None:
            raise DataError("An audit requires y to be passed, but the target y is None.")
        index = X.index if isinstance(X, pd.DataFrame) else None
        labels = aligned(y, "y", len(table), index)
        if classifies(self.estimator) and labels.dtype.kind == "f" and (labels % 1 > 0).any():
            raise DataError("Unknown label type: y is continuous, so it needs a regressor.")
        given = [X, y, sensitive_features, subjects]
        if self.prefit or type(final_step(self.estimator)).__name__ == "FrozenEstimator":
            model, scope = self.estimator, "It was fitted elsewhere, on rows that were not checked."
        else:
            ids = np.arange(len(table))
            if subjects is not None:
                ids = person_codes(aligned(subjects, "subjects", len(table), index))
            audited = self._held_out(ids, labels)
            if sensitive_features is not None and not _by_row(sensitive_features, ids):
                raise DataError(
                    f"X has {len(ids)} rows, and sensitive_features another number. If a sampler "
                    "comes first, wrap the whole Pipeline in the auditor."
                )
            own = {k: _rows(v, ~audited) if _by_row(v, ids) else v for k, v in params.items()}
            model = unfitted(self.estimator).fit(_rows(X, ~audited), _rows(y, ~audited), **own)
            given = [None if each is None else _rows(each, audited) for each in given]
            scope = "Any step ahead of it has seen the audited rows too, and is not covered."
        subject = Audited(
            Refitted(model, form_of(X)),
            self.pos_label,
            self.decision_threshold,
            None,
            self.label_schema,
        )
        known = self.epsilon is None or self.schema is not None or self.probes is not None
        release = Drawing(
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
        ).fresh(self.ledger)
        note = f"This audit covers only its own estimator, {subject.name}. {scope}"
        self.release_ = release.model_copy(update={"notes": (*release.notes, note)})
        self.estimator_, self.report_ = model, audit_release(self.release_, limits)
        note_columns(self, table)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The audited model's predictions."""
        check_is_fitted(self)
        if (cut := self.release_.decision_threshold) is not None:
            return self.classes_[(self.predict_proba(X)[:, 1] >= cut).astype(int)]
        return self.estimator_.predict(X)

    @available_if(_wrapped_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The audited model's probabilities."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(_wrapped_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The audited model's decision function."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The audited model's score; with a decision threshold, its accuracy there."""
        check_is_fitted(self)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if self.release_.decision_threshold is None:
            return float(self.estimator_.score(X, y, **weights))
        return float(accuracy_score(y, self.predict(X), **weights))

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.estimator_.classes_)

    @property
    def _estimator_type(self) -> str:
        return "classifier" if classifies(self.estimator) else "regressor"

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


def _by_row(values: Any, ids: np.ndarray) -> bool:
    if isinstance(values, dict):
        return all(_by_row(each, ids) for each in values.values())
    return not isinstance(values, str) and np.shape(values)[:1] == ids.shape


def _rows(values: Any, mask: np.ndarray) -> Any:
    if sparse.issparse(values):
        return values.tocsr()[mask]
    values = pd.DataFrame(values) if isinstance(values, dict) else values
    values = values.to_pandas() if hasattr(values, "to_pandas") else values
    if isinstance(values, pd.Series | pd.DataFrame):
        return values.iloc[mask]
    mixed = isinstance(values, list) and np.asarray(values).dtype.kind in "US"
    return np.asarray(values, object if mixed else None)[mask]
