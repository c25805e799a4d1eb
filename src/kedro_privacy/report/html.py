"""The evidence as one self-contained, printable page."""

import re
from functools import partial
from itertools import count
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from kedro_privacy.audit.results import AuditReport
from kedro_privacy.evidence.cautions import cautions, not_tested
from kedro_privacy.evidence.policy_sections import is_filled
from kedro_privacy.evidence.portraits import PortraitEvidence
from kedro_privacy.evidence.record import Evidence
from kedro_privacy.evidence.waivers import waiver_state
from kedro_privacy.minimization.results import Feature
from kedro_privacy.report import plots, wording
from kedro_privacy.risk.attacks import risk_names, risk_title

# Features and groups listed, so that the page stays printable. The evidence holds all of them.
MAX_ROWS = 500
MAX_GROUPS = 60
# The templates number the sections that every report has, and these follow them.
_FIRST_OPTIONAL_SECTION = 9


def html(evidence: Evidence) -> str:
    record = evidence.predicate
    measured = record.measured
    features = _in_reading_order(measured.study.features)
    return _page(
        "report.html",
        evidence=evidence,
        record=record,
        policy=record.policy,
        measured=measured,
        result=measured.study.result,
        cautions=cautions(record),
        not_tested=not_tested(record),
        waivers=[(each, waiver_state(each, record)) for each in record.policy.waivers],
        risk_titles={name: risk_title(name) for name in risk_names(record.policy.sensitive)},
        features=features[:MAX_ROWS],
        unlisted=len(features[MAX_ROWS:]),
        unwanted={*measured.study.result.dropped, *measured.retired},
        section=partial(next, count(_FIRST_OPTIONAL_SECTION)),
        overview_plot=plots.before_and_after(measured),
        feature_plot=plots.features(measured),
    )


def audit_html(report: AuditReport) -> str:
    return _page("review.html", audit=report)


def portrait_html(evidence: PortraitEvidence) -> str:
    record = evidence.predicate
    return _page("portrait.html", evidence=evidence, record=record, report=record.report)


def _page(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("kedro_privacy.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["as"] = format
    environment.tests["filled"] = is_filled
    shared = {"wording": wording, "plots": plots, "most_groups": MAX_GROUPS}
    return wording.printable(environment.get_template(template).render(**shared, **values))


def embedded(evidence: Evidence) -> str:
    """The page for a viewer that reads it as Markdown first, as Kedro-Viz does."""
    page = " ".join(html(evidence).split())
    style = page[page.index("<style>") : page.index("</head>")]
    body = page[page.index("<main") : page.index("</body>")]
    # Escapes and entities are undone before that reading, so the marks become full-width twins.
    plain = re.sub(r"[_*`~\[\]\\]", lambda mark: chr(ord(mark[0]) + 0xFEE0), body)
    return f"<div>{style}{plain}</div>"


def _in_reading_order(features: tuple[Feature, ...]) -> list[Feature]:
    """The most needed first, each followed by those that are interchangeable with it."""
    ranked = sorted(features, key=lambda f: (not f.kept, -f.loss.estimate if f.loss else 0))
    rank = {feature.name: position for position, feature in enumerate(ranked)}
    return sorted(ranked, key=lambda f: min(rank.get(n, len(rank)) for n in (f.name, *f.like)))
