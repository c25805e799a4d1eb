"""Sentences that every format shares."""

import re

from kedro_privacy.core.errors import listed
from kedro_privacy.evidence.policy import ModelPolicy
from kedro_privacy.evidence.record import Check, Evidence, Measurements
from kedro_privacy.minimization.results import Feature

RISKS = {
    "identification": ("Identification", "naming the person behind a new row"),
    "singling_out": ("Singling out", "finding a row that is like nobody else's"),
}
_SPECIAL = {
    "racial or ethnic origin": "race racial ethnic ethnicity",
    "political opinions": "political politics",
    "religion or beliefs": "religion religious faith",
    "trade union membership": "union",
    "genetic or biometric data": "genetic dna genotype biometric fingerprint",
    "health": "health diagnosis disease disability disabled medication medical pregnant pregnancy "
    "pregnancies glucose insulin blood bmi smoker diabetes",
    "sex life or orientation": "sexual sexuality",
}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Text without the characters that steer a terminal or break XML."""
    return _CONTROL.sub("\ufffd", str(text))


def words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def special_category(name: str) -> str | None:
    """The category of GDPR Art. 9 that a column's name hints at."""
    return next(
        (kind for kind, hints in _SPECIAL.items() if words(name) & set(hints.split())), None
    )


def marks(feature: Feature, policy: ModelPolicy) -> list[str]:
    found = ["sensitive (declared)"] * (feature.name in policy.sensitive)
    if feature.name in policy.declared.special_categories:
        found.append("special category, Art. 9 (declared)")
    elif kind := special_category(feature.name):
        found.append(f"name suggests Art. 9: {kind}")
    return found


def verdict(evidence: Evidence) -> str:
    waived = sum(check.waiver is not None for check in evidence.predicate.checks)
    if evidence.blockers:
        return f"Blocked by {len(evidence.blockers)} of {len(evidence.predicate.checks)} checks"
    return "Passes the team's policy" + f", with {waived} waived" * bool(waived)


def reason(check: Check) -> str:
    if check.waiver is None:
        return check.reason
    waiver = check.waiver
    return f"{check.reason} Waived by {waiver.approver} until {waiver.expires}: {waiver.reason}"


def figures(measured: Measurements) -> list[tuple[str, str, str, str]]:
    """Rows of a name, the figure with all features, with the kept ones, and with none."""
    result = measured.study.result
    if not (result.before and result.after):
        return []
    trivial = f"{result.trivial_score.estimate:.3f}" if result.trivial_score else "not assessed"
    rows = [
        ("Features", str(len(measured.study.features)), str(len(result.kept)), "0"),
        (f"Score ({result.scoring})", str(result.before.score), str(result.after.score), trivial),
    ]
    for name, before in result.before.risks.items():
        after = result.after.risks[name]
        rows.append(
            (RISKS[name][0], str(before.reached), str(after.reached), f"{after.baseline:.3f}")
        )
    return rows


def headings(measured: Measurements) -> tuple[str, str, str, str]:
    if measured.minimized:
        return "", "Before: all features", "After: the stored model's", "Trivial"
    return "", "Now: the stored model's", "After the advice", "Trivial"


def advice(measured: Measurements, most: int = 12) -> str:
    result = measured.study.result
    if not (result.loss and result.before and result.after):
        return "No advice can be given: nothing could be measured."
    if not result.dropped:
        return "Keep every feature: no smaller set was found to hold the threshold."
    before, after = (view.risks[result.objective].reached for view in (result.before, result.after))
    effect = (
        f"{result.loss:.1%} of the score, against a threshold of {result.threshold:.1%}. "
        f"{RISKS[result.objective][0]}: {before.estimate:.3f} before, {after.estimate:.3f} after."
    )
    if measured.minimized:
        return f"Minimising kept {listed(result.kept, most)}. That lost {effect}"
    keep, drop = listed(result.kept, most), listed(result.dropped, most)
    return f"Keep {keep}. Drop {drop}. That loses {effect}"


def not_tested(measured: Measurements) -> list[str]:
    view = measured.stored_view
    absent = [
        title.lower() for name, (title, _) in RISKS.items() if not view or name not in view.risks
    ]
    return [
        *absent,
        "linking records",
        "inferring sensitive attributes",
        "membership inference",
        "fairness",
        "whether the declarations are true or lawful",
    ]


def notes(measured: Measurements) -> list[str]:
    return [*measured.study.result.notes, *measured.study.notes, *measured.notes]
