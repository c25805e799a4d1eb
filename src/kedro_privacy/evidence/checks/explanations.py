"""`explanation.<feature>`: the explanations bear out what the team knows of a feature."""

import re
from collections.abc import Iterator

from kedro_privacy.audit.results import POOR_FIT, Explanations
from kedro_privacy.core.errors import did_you_mean, listed
from kedro_privacy.core.status import Status
from kedro_privacy.evidence.checks.case import Case
from kedro_privacy.evidence.policy_sections import Expectation
from kedro_privacy.evidence.record import FairnessResult
from kedro_privacy.evidence.statement import Check

_EFFECTS = {
    "raises": "A higher value raises",
    "lowers": "A higher value lowers",
    "mixed": "A higher value first moves one way, then the other,",
    "none": "A higher value is not shown to move",
}


def check_explanations(case: Case) -> Iterator[Check]:
    found = case.measured.validation or FairnessResult()
    report = found.report
    for feature, expected in case.policy.audit.expect.items():
        if report and report.explanations:
            status, reason = _explained(report.explanations, feature, expected, found.columns)
        else:
            status, reason = Status.ERROR, found.problem or "There are no explanations to check."
        yield Check(id=f"explanation.{feature}", status=status, reason=reason)


def _explained(
    found: Explanations, name: str, expected: Expectation, columns: tuple[str, ...]
) -> tuple[Status, str]:
    feature = next((each for each in found.features if each.feature == name), None)
    if feature is None and name not in columns:
        return Status.ERROR, f"The test rows have no such column.{did_you_mean(name, columns)}"
    made = re.compile(rf"(^|[\W_]){re.escape(name)}([\W_]|$)", re.I)
    if feature is None and (kin := [f.feature for f in found.features if made.search(f.feature)]):
        reason = f"The model reads {listed(kin)}, which may be made from it. State it of those."
        return Status.INCONCLUSIVE, reason
    if feature is None:
        absent = expected.effect is None and expected.in_top is None
        reason = "The model does not read it. Other features may still stand in for it."
        return Status.PASS if absent else Status.FAIL, reason
    parts: list[tuple[Status, str]] = []
    if expected.effect and feature.effect is None:
        parts.append((Status.ERROR, "An effect needs a number, and one class that counts."))
    elif expected.effect and feature.effect:
        unclear = Status.INCONCLUSIVE if feature.effect == "none" else Status.FAIL
        status = Status.PASS if feature.effect == expected.effect else unclear
        parts.append((status, f"{_EFFECTS[feature.effect]} {found.target}, on average."))
    best, worst = feature.ranks
    ranks = f"{best} to {worst}" if worst > best else str(best)
    place = f"It ranks {ranks} in {found.draws} draws"
    for top, wanted in ((expected.in_top, True), (expected.not_in_top, False)):
        if top is not None:
            inside = {best <= top, worst <= top}
            status = Status.PASS if inside == {wanted} else Status.FAIL
            doubt = ""
            if feature.blurred:
                doubt += " Many of its values are rare, which LIME cannot weigh."
            if feature.shap is not None:
                second = 1 + sum((each.shap or 0) > feature.shap for each in found.features)
                if (second <= top) not in inside:
                    doubt += f" SHAP ranks it {second}."
            if len(inside) > 1 or found.fit < POOR_FIT or doubt:
                status = Status.INCONCLUSIVE
            wish = f"{'in' if wanted else 'outside'} the top {top}"
            parts.append(
                (status, f"{place}, at a local fit of {found.fit:.2f}; expected {wish}.{doubt}")
            )
    order = (Status.ERROR, Status.FAIL, Status.INCONCLUSIVE, Status.PASS)
    return min((status for status, _ in parts), key=order.index), " ".join(t for _, t in parts)
