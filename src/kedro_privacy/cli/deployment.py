"""What `verify` does. It loads neither the model nor any library for tables."""

from pathlib import Path

from kedro_privacy.evidence import verification
from kedro_privacy.evidence.record import Evidence
from kedro_privacy.report.terminal import say, show_cautions, show_checks


def verify(model: Path, evidence: Path) -> int:
    chosen = verification.newest_version(model)
    judged = verification.verify(chosen, evidence)
    say(f"{chosen} is the model that the evidence is about.")
    show_checks(judged)
    if isinstance(judged, Evidence):
        show_cautions(judged)
    return judged.exit_code
