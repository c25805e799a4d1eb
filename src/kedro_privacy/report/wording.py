"""Sentences that every format shares."""

import re

from kedro_privacy.core.errors import listed
from kedro_privacy.evidence.field_findings import FieldFinding, field_findings
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.evidence.record import Measurements, Predicate
from kedro_privacy.evidence.special_categories import legal_class
from kedro_privacy.evidence.statement import Check, Statement
from kedro_privacy.federated.results import PortraitReport
from kedro_privacy.ldp.guarantee import meaning as meaning
from kedro_privacy.minimization.results import Minimization
from kedro_privacy.risk.attacks import attack_for, risk_title
from kedro_privacy.risk.results import Risk

_METRICS = {
    "accuracy_score": "Decisions that are right",
    "balanced_accuracy_score": "The same, with each class counting equally",
    "precision_score": "Of those selected, the share that should be",
    "recall_score": "Of those who should be selected, the share that are",
    "f1_score": "Precision and recall in one",
    "selection_rate": "The share that is selected",
    "false_positive_rate": "Of those who should not be selected, the share that are",
    "false_negative_rate": "Of those who should be selected, the share that are not",
    "demographic_parity_difference": "The gap in selection rate",
    "demographic_parity_ratio": "The lowest selection rate over the highest",
    "equal_opportunity_difference": "The gap in recall",
    "equalized_odds_difference": "The larger of the gaps in recall and in false positive rate",
    "accuracy_score_difference": "The gap in accuracy",
    "mean_absolute_error": "The mean size of the error",
    "mean_prediction": "The mean prediction",
    "mean_absolute_error_difference": "The gap in error",
    "mean_prediction_difference": "The gap in mean prediction",
}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Text without the characters that steer a terminal or break XML."""
    return _CONTROL.sub("\ufffd", str(text))


def marks(found: FieldFinding) -> list[str]:
    texts = ["sensitive (declared)"] if found.sensitive else []
    if mark := found.field.mark:
        what = f"{legal_class(mark.kind)}: {mark.kind}"
        if mark.basis == "values":
            texts.append(f"{what}, in {mark.matches:,} of {mark.scanned:,} values scanned")
        else:
            texts.append(f"name suggests {what}" if mark.basis == "name" else f"{what} (declared)")
    return texts


def roles(found: FieldFinding) -> str:
    words = {
        "blank filter": "row filter, through its blanks alone",
        "inactive filter": "row filter, only if its values were others",
    }
    return "; ".join(words.get(role, role) for role in found.field.roles) or "unused"


def is_block(found: FieldFinding, measured: Measurements) -> bool:
    """Whether its features are dummies that stay or go together, and say little one by one."""
    flags = all(measured.used.get(each.name, 3) <= 2 for each in found.features)
    return flags and len({each.kept for each in found.features}) == 1


def idle_fields(record: Predicate, most: int = 12) -> list[str]:
    """A sentence on each kind of field that is collected, and not shown to reach the model."""
    fields = field_findings(record.measured, record.policy)
    sentences = []
    for title, role in (
        ("Collected, and unused by this model", ()),
        ("Unused, but for blanks that drop rows", ("blank filter",)),
        ("Unused today, but other values would drop rows", ("inactive filter",)),
        ("Not traced, so perhaps in use", ("not traced",)),
    ):
        if found := [each for each in fields if each.field.roles == role]:
            found.sort(key=lambda each: each.field.mark is None)
            rest = f" and {len(found) - most} more" if len(found) > most else ""
            sentences.append(f"{title}: {', '.join(map(_with_kind, found[:most]))}{rest}.")
    return sentences


def _with_kind(found: FieldFinding) -> str:
    notes: list[str] = [found.field.mark.kind] if found.field.mark else []
    if found.purpose:
        notes.append("has a stated purpose")
    return f"{found.name!r} ({'; '.join(notes)})" if notes else repr(found.name)


def verdict(evidence: Statement) -> str:
    waived = sum(check.waiver is not None for check in evidence.predicate.checks)
    if evidence.blockers:
        return f"Blocked by {len(evidence.blockers)} of {len(evidence.predicate.checks)} checks"
    if waived:
        return f"Passes the team's policy, with {waived} waived"
    return "Passes the team's policy"


def reason(check: Check) -> str:
    if check.waiver is None:
        return check.reason
    waiver = check.waiver
    return f"{check.reason} Waived by {waiver.approver} until {waiver.expires}: {waiver.reason}"


def check_line(check: Check) -> str:
    return f"  {check.status.value:<14} {check.id}: {' '.join(reason(check).split())}"


def risk_meaning(name: str) -> str:
    attack = attack_for(name)
    return attack.meaning if attack else ""


def risk_sentence(name: str, risk: Risk, policy: ModelPolicy) -> str:
    attack = attack_for(name)
    if attack is None:
        return ""
    reached, column = _out_of_100(risk.reached.estimate), name.partition(".")[2]
    sentence = attack.sentence.format(reached=reached, column=column, k=policy.min_group_size)
    return f"{sentence} The baseline is {_out_of_100(risk.baseline)}."


def _out_of_100(share: float) -> str:
    """Rounding must not turn a few people into nobody, or most into everybody."""
    if 0 < share < 0.01:
        return "under 1"
    return "over 99" if 0.99 < share < 1 else f"{100 * share:.0f}"


def risk_needs(name: str) -> str:
    attack = attack_for(name)
    return attack.needs.replace("`", "") if attack else ""


def metric_words(name: str) -> str:
    metric, _, column = name.partition(".")
    return f"{_METRICS[metric]}, by {column}" if column else _METRICS[metric]


def alone_title(measured: Measurements) -> str:
    """The attack that each feature faces alone."""
    return "Identification" if "identification" in measured.risks else "Singling out"


def figures(measured: Measurements) -> list[tuple[str, ...]]:
    """Each row: a name, then its figure with all features, at each level, and with none."""
    study = measured.study
    results = [each for each in (study.result, study.coarse) if each and each.after]
    before, trivial = study.result.before, study.result.trivial_score
    if before is None:
        return []
    views = [before, *(each.after for each in results if each.after)]
    counts = map(_kept_count, results)
    scores = (str(view.score) for view in views)
    rows = [
        ("Features", str(len(study.features)), *counts, "0"),
        (
            f"Score ({study.result.scoring})",
            *scores,
            f"{trivial.estimate:.3f}" if trivial else "none",
        ),
    ]
    for name, risk in before.risks.items():
        reached = (
            f"{view.risks[name].reached:.2f}" if name in view.risks else "none" for view in views
        )
        if name == "membership" and measured.membership:
            # The clones faced only the simplest attack, whose figure would flatter them.
            risk, at = measured.membership, int(measured.minimized)
            reached = (
                f"{risk.reached:.2f}" if each == at else "not assessed"
                for each in range(len(views))
            )
        rows.append((risk_title(name), *reached, f"{risk.baseline:.2f}"))
    return rows


def _kept_count(result: Minimization) -> str:
    if result.coarsened:
        return f"{len(result.kept)}, {len(result.coarsened)} coarsened"
    return str(len(result.kept))


def headings(measured: Measurements) -> tuple[str, ...]:
    levels = ["Minimised" if measured.minimized else "Dropping"]
    if measured.study.coarse:
        levels.append("Coarsening too")
    return ("Refitted on", "All features", *levels, "Nothing")


def advice(record: Predicate, most: int = 12) -> str:
    study, text = record.measured.study, _advice(record, most)
    if study.result.loss and study.allowance and study.allowance < study.result.threshold:
        text += (
            f" The model has changed since its baseline, so this advice could spend only "
            f"{study.allowance:.2%} of the score."
        )
    return text


def _advice(record: Predicate, most: int) -> str:
    measured = record.measured
    result = measured.study.result
    if result.loss is None:
        return "No advice can be given: nothing could be measured."
    if measured.study.coarse and record.policy.coarsen:
        return f"The policy asks for coarsening. {coarse_advice(record, most)}"
    fields = [each for each in field_findings(measured, record.policy) if each.features]
    if not (result.dropped or result.coarsened):
        return (
            "Keep every field that the model reads: no smaller set was found to hold the threshold."
        )
    keep = listed((each.name for each in fields if each.kept), most)
    if measured.minimized:
        coarse = f", with {len(result.coarsened)} features coarsened" if result.coarsened else ""
        return f"Minimising kept {keep}{coarse}. That lost {_effect(result)}"
    going = [each for each in fields if not each.kept]
    text = f"Keep {keep}."
    if going:
        text += f" Drop {listed((each.name for each in going), most)}."
    gone = {feature.name for each in going for feature in each.features}
    fed = {feature.name for each in fields for feature in each.features}
    if spare := [name for name in result.dropped if name in fed - gone]:
        text += f" Of the kept fields' features, drop {listed(spare, most)}."
    text += f" That loses {_effect(result)}"
    if still := [each.name for each in going if each.other_uses]:
        text += f" Outside the model, the pipeline may still need {listed(still, most)}."
    if justified := [each.name for each in going if each.justification]:
        text += (
            f" The policy justifies keeping {listed(justified, most)}, which these figures leave "
            "out."
        )
    return text


def coarse_advice(record: Predicate, most: int = 12) -> str:
    measured, policy = record.measured, record.policy
    coarse = measured.study.coarse
    if coarse is None:
        return ""
    where = "The ranges are in" if measured.study.spec else "With `coarsen: true`, an audit writes"
    fields = [each for each in field_findings(measured, policy) if each.features]
    keep = [each.name for each in fields if set(each.field.features) & set(coarse.kept)]
    return (
        f"With coarsening: keep {listed(keep, most)}, with {len(coarse.coarsened)} of their "
        f"features only as ranges or groups. That loses {_effect(coarse)} {where} "
        "collection_spec.yml."
    )


def _effect(result: Minimization) -> str:
    assert result.loss and result.before and result.after
    before, after = (view.risks[result.objective].reached for view in (result.before, result.after))
    loss = f"{result.loss:.1%} of the score"
    if result.loss.high - result.loss.low > 2:
        loss = "a share of the score that these rows cannot bound"
    return (
        f"{loss}, against a threshold of {result.threshold:.1%}. "
        f"{risk_title(result.objective)}: {before.estimate:.3f} before, "
        f"{after.estimate:.3f} after."
    )


def guarantees(measured: Measurements) -> list[str]:
    tables = measured.spending.tables if measured.spending else {}
    return [f"{name}: {table.guarantee}" for name, table in tables.items()]


def portrait_scores(report: PortraitReport) -> list[tuple[str, str]]:
    leader = report.parties[0].name
    scores = {
        "Together": report.score,
        f"{leader} alone, on its own customers": report.alone,
        "Gain on those": report.gain,
        "scikit-learn on pooled data": report.pooled,
    }
    return [(name, str(found)) for name, found in scores.items() if found]


def portrait_costs(report: PortraitReport) -> list[tuple[str, ...]]:
    costs = {role: report.spent(role) for role in report.costs}
    return [
        (role, *(f"{x:,.1f}" for x in (c.computing, c.waiting, c.sent / 1e6, c.received / 1e6)))
        for role, c in costs.items()
    ]
