"""From measurements and a policy to checks and a verdict. Nothing here reads a file or a row."""

from collections.abc import Iterator
from datetime import date, datetime, timezone

from kedro_privacy.core.errors import listed
from kedro_privacy.core.status import Status, status_against
from kedro_privacy.evidence.policy import REQUIRED_DECLARATIONS, Declared, ModelPolicy, Waiver
from kedro_privacy.evidence.record import (
    Artifact,
    Check,
    Evidence,
    Fingerprint,
    Measurements,
    Predicate,
    Spending,
)
from kedro_privacy.evidence.spending import epsilon_check, followed
from kedro_privacy.evidence.terms import is_filled
from kedro_privacy.evidence.validation import validation_checks
from kedro_privacy.minimization.results import MOST_LEVELS, floor_of


def today() -> date:
    return datetime.now(timezone.utc).date()


def judge(
    name: str,
    measured: Measurements,
    policy: ModelPolicy,
    current: Fingerprint,
    changes: tuple[str, ...] | None = None,
) -> Evidence:
    """`policy` is the one that was measured under, and `current` describes the project now."""
    day = today()
    checks = tuple(
        waived(check, policy.waivers, day) for check in _checks(measured, policy, current)
    )
    return Evidence(
        subject=(Artifact(name=name, digest={"sha256": measured.fingerprint.model}),),
        predicate=Predicate(
            verdict="blocked" if any(check.status.blocks for check in checks) else "pass",
            judged_on=day,
            checks=checks,
            changes=changes,
            policy=policy,
            measured=measured,
        ),
    )


def judge_again(evidence: Evidence, current: Fingerprint, now: Spending | None = None) -> Evidence:
    """The recorded verdict is never trusted: waivers expire, projects change, and ledgers grow."""
    record = evidence.predicate
    measured = record.measured
    if now is not None and measured.spending is not None:
        measured = measured.model_copy(update={"spending": followed(measured.spending, now)})
    return judge(evidence.name, measured, record.policy, current, record.changes)


def _checks(measured: Measurements, policy: ModelPolicy, current: Fingerprint) -> Iterator[Check]:
    yield _integrity(measured, policy, current)
    yield declarations(policy.declared)
    yield _utility(measured, policy)
    yield _necessity(measured, policy)
    if policy.coarsen:
        yield _coarsening(measured, policy)
    for dataset in dict.fromkeys([*measured.contracts, *current.contracts, *policy.contracts]):
        result = measured.contracts.get(dataset)
        status, reason = (
            (result.status, str(result)) if result else (Status.ERROR, "It did not run.")
        )
        yield Check(id=f"contract.{dataset}", status=status, reason=reason)
    for risk, limit in policy.limits.items():
        if risk not in policy.metric_limits:
            yield _limit(measured, risk, limit)
    yield from validation_checks(measured, policy)
    if policy.budget:
        yield epsilon_check(measured, policy.budget, policy.audit.redraws)


def _check(name: str, passed: bool, reason: str) -> Check:
    return Check(id=name, status=Status.PASS if passed else Status.FAIL, reason=reason)


def _integrity(measured: Measurements, policy: ModelPolicy, current: Fingerprint) -> Check:
    changed = measured.fingerprint.differences(current)
    if policy.digest() != measured.fingerprint.policy:
        changed.append("the copy of the policy in the evidence")
    if changed:
        reason = f"Stale: {', '.join(changed)} changed. Run `kedro privacy audit` again."
        return _check("integrity", False, reason)
    return _check("integrity", True, "The model, data and policy are those that were measured.")


def declarations(declared: Declared) -> Check:
    blank = [key for key in REQUIRED_DECLARATIONS if not is_filled(getattr(declared, key))]
    if blank:
        return _check("declarations", False, f"Fill in {listed(blank)} under `declared`.")
    return _check("declarations", True, "Controller, purpose, legal basis and retention are given.")


def _utility(measured: Measurements, policy: ModelPolicy) -> Check:
    baseline = measured.baseline if policy.baseline is None else policy.baseline
    if baseline is None:
        reason = "The policy has no baseline to compare with."
        return Check(id="utility", status=Status.NOT_APPLICABLE, reason=reason)
    floor, score = floor_of(baseline, policy.threshold), measured.test_score
    held = score.estimate >= floor - 1e-9 * abs(floor)
    return _check(
        "utility",
        held,
        f"The stored model's test {measured.study.result.scoring} is {score:.4g}, "
        f"{'not ' * held}under the floor of {floor:.4g} (baseline {baseline:.4g}, less "
        f"{policy.threshold:.1%})."
        + " These rows could veto the choice of features." * measured.minimized
        + " Restore features, or improve the model." * (not held),
    )


def _necessity(measured: Measurements, policy: ModelPolicy) -> Check:
    if measured.study.result.loss is None:
        reason = "There are too few training rows to tell which features are needed."
        return Check(id="necessity", status=Status.INCONCLUSIVE, reason=reason)
    used = [feature for feature in measured.study.features if feature.name in measured.used]
    open_ = [feature for feature in used if not policy.justifies(feature.name)]
    removable = [feature.name for feature in open_ if feature.finding == "removable"]
    undetermined = [feature.name for feature in open_ if feature.finding == "undetermined"]
    fix = "Take them out of the model, or give each a reason under `justifications`."
    if removable:
        return _check("necessity", False, f"Shown to be removable: {listed(removable)}. {fix}")
    if undetermined and policy.strict:
        reason = f"The policy is strict, and these are undetermined: {listed(undetermined)}. {fix}"
        return Check(id="necessity", status=Status.INCONCLUSIVE, reason=reason)
    advised = [feature.name for feature in open_ if not feature.kept]
    needed = len(open_) - len(undetermined)
    return _check(
        "necessity",
        True,
        f"No feature is shown to be removable and lacks a justification. Of {len(used)}: {needed} "
        f"needed, {len(used) - len(open_)} justified, {len(undetermined)} undetermined."
        + f" Advised to go, but not shown to be removable: {listed(advised)}."
        * bool(advised),
    )


def _coarsening(measured: Measurements, policy: ModelPolicy) -> Check:
    study = measured.study
    if study.result.loss is None:
        reason = "There are too few training rows to tell which features can be coarsened."
        return Check(id="coarsening", status=Status.INCONCLUSIVE, reason=reason)
    advice = study.coarse or study.result
    if not advice.coarsened:
        return _check("coarsening", True, "No coarsening was found to hold the threshold.")
    advised = (*advice.coarsened, *advice.dropped)
    exact = [
        n for n in advised if measured.used.get(n, 0) > MOST_LEVELS and not policy.justifies(n)
    ]
    if exact:
        fix = "Apply collection_spec.yml, or give each a reason under `justifications`."
        return _check("coarsening", False, f"Exact values are not needed of {listed(exact)}. {fix}")
    return _check(
        "coarsening",
        True,
        f"Each feature advised to be coarsened has at most {MOST_LEVELS} values, or a "
        "justification.",
    )


def _limit(measured: Measurements, name: str, limit: float) -> Check:
    if name not in measured.risks:
        needs = {"singling_out": "", "membership": " in both splits"}.get(
            name, ", a `subject`, and several rows a person"
        )
        needs = (
            ", and that column with two common values" if name.startswith("inference.") else needs
        )
        reason = f"It could not be measured. It needs enough rows{needs}."
        return Check(id=f"limit.{name}", status=Status.ERROR, reason=reason)
    reached = measured.risks[name].reached
    status = status_against(reached, limit)
    relation = {Status.PASS: "within", Status.FAIL: "over"}.get(status, "which may be over")
    reason = f"The attack reached {reached}, {relation} the limit of {limit:g}."
    return Check(id=f"limit.{name}", status=status, reason=reason)


def waived(check: Check, given: tuple[Waiver, ...], day: date) -> Check:
    waivers = [waiver for waiver in given if waiver.check == check.id]
    if not (waivers and check.status.blocks):
        return check
    waiver = max(waivers, key=lambda each: each.expires)
    if waiver.expires < day:
        reason = f"{check.reason} Its waiver expired on {waiver.expires}."
        return check.model_copy(update={"reason": reason})
    return check.model_copy(update={"status": Status.WAIVED, "waiver": waiver})
