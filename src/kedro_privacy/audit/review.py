"""The auditor's side: from a release, and nothing else, to a report."""

from collections.abc import Mapping

from kedro_privacy.audit.contingency import NoisyContingencyTable
from kedro_privacy.audit.limits import checked_limits, is_gap, judged
from kedro_privacy.audit.metrics import Metrics
from kedro_privacy.audit.planning import PowerAnalysis
from kedro_privacy.audit.release import AuditRelease
from kedro_privacy.audit.results import POOR_FIT, AuditReport, Finding
from kedro_privacy.core.errors import ConfigError, listed
from kedro_privacy.core.intervals import ALPHA
from kedro_privacy.core.results import Interval
from kedro_privacy.core.status import Status


def audit_release(release: AuditRelease, limits: Mapping[str, float] | None = None) -> AuditReport:
    """Estimate a model's accuracy and fairness from a release, and judge them against `limits`.

    Parameters
    ----------
    release : AuditRelease
        From `release_for_audit` or `AuditRelease.load`.
    limits : mapping, default=None
        From a metric's name to its limit: a floor for scores and ratios, and a ceiling for errors
        and differences. Only the cautious end of the interval can pass one.

    Returns
    -------
    AuditReport
        The metrics with their intervals, and a finding for each limit.
    """
    if not isinstance(release, AuditRelease):
        raise ConfigError("Pass an AuditRelease, such as AuditRelease.load(path).")
    # Whoever draws again may keep the draw that they like, so each further one must show more.
    metrics = Metrics(
        NoisyContingencyTable.of(release), ALPHA / (1 + (release.earlier_draws or 0)) ** 2
    )
    overall, layout = {name: metrics[name] for name in metrics.names}, release.layout
    return AuditReport(
        model=release.model,
        model_digest=release.model_digest,
        rows=release.rows,
        guarantee=release.guarantee,
        earlier_draws=release.earlier_draws,
        pos_label=None if layout.positive is None else layout.classes[layout.positive],
        overall=overall,
        groups=metrics.by_group(),
        findings=tuple(
            _finding(metrics, overall, *pair) for pair in checked_limits(limits).items()
        ),
        explanations=release.explanations,
        notes=(*_notes(release), *release.notes),
    )


def _finding(metrics: Metrics, overall: dict[str, Interval], name: str, limit: float) -> Finding:
    columns = [each.name for each in metrics.contingency.layout.attributes]
    known = name.removesuffix(f".{columns[0]}") if len(columns) == 1 else name
    if known not in overall:
        why = f"This audit has {listed(overall, 12)}."
        why = "It needs a sensitive column." if is_gap(name) and not columns else why
        status, reason = Status.ERROR, f"It was not measured. {why}"
    else:
        status, reason = judged(name, overall[known], limit)
    by = known.partition(".")[2]
    guessed = [
        a.name for a in metrics.contingency.layout.attributes if a.guessed and by in ("", a.name)
    ]
    if status is Status.PASS and is_gap(name) and guessed:
        status = Status.INCONCLUSIVE
        reason += (
            f" But that is between quartiles of {listed(guessed)}, which can hide a group. Declare "
            "its `cuts`, or its categories."
        )
    elif status is Status.INCONCLUSIVE:
        reason += " " + PowerAnalysis(metrics.contingency, known, limit, metrics.alpha).advice()
    return Finding(metric=name, limit=limit, status=status, reason=reason)


def _notes(release: AuditRelease) -> list[str]:
    layout, notes = release.layout, []
    if release.earlier_draws:
        notes.append(
            f"This model, or these rows, were released {release.earlier_draws} other time(s), so "
            "the intervals are widened. Ask to see those releases."
        )
    elif release.guarantee and release.earlier_draws is None:
        notes.append("No ledger was used, so nothing shows that this is the only draw.")
    if release.other_audits:
        notes.append(
            f"The ledger also lists {release.other_audits} audit(s) of other models and rows. If "
            "those were earlier tries at this one, ask to see them."
        )
    if layout.positive is not None:
        notes.append(
            f"Being selected means being predicted as {layout.classes[layout.positive]!r}."
        )
    elif layout.classes:
        notes.append("Precision, recall and F1 are means over classes. A gap is the worst class's.")
    if release.decision_threshold is not None:
        notes.append(f"The model decides at a probability of {release.decision_threshold:g}.")
    if release.clustering > 1:
        notes.append(
            f"People have several rows, so intervals count {release.clustering:.3g} rows as one."
        )
    if release.explanations and release.explanations.fit < POOR_FIT:
        notes.append("LIME's local models fit poorly, so its explanations say little.")
    return notes
