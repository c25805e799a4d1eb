"""Writing the evidence and everything that is drawn from it."""

from pathlib import Path

from kedro_privacy.core.files import write_atomically
from kedro_privacy.evidence.record import Evidence
from kedro_privacy.report.html import html
from kedro_privacy.report.text import junit, markdown


def write_reports(evidence: Evidence, folder: Path) -> None:
    # All are rendered before any is written, so a failure cannot leave a mixed set.
    texts = {
        "report.html": html(evidence),
        "summary.md": markdown(evidence),
        "junit.xml": junit(evidence.name, evidence.predicate.checks),
        "evidence.json": evidence.to_json(),
    }
    for name, text in texts.items():
        write_atomically(folder / name, text)
