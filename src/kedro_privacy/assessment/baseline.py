"""The baseline: a model's score before any minimising, which its first audit supplies."""

from pathlib import Path

from kedro_privacy.core.documents import read_tree
from kedro_privacy.core.files import write_atomically
from kedro_privacy.evidence.record import Evidence
from kedro_privacy.evidence.verdict import judge


def first_baseline(evidence: Evidence) -> float | None:
    """The baseline for a policy that has none. None too where the score may be inflated."""
    record = evidence.predicate
    inflated = any(check.id in ("training", "inputs") for check in evidence.blockers)
    if record.policy.baseline is not None or inflated:
        return None
    return record.measured.study.baseline


def with_baseline(evidence: Evidence, baseline: float) -> Evidence:
    """The evidence under a policy that has gained its first baseline. No measurement changes."""
    record = evidence.predicate
    policy = record.policy.model_copy(update={"baseline": baseline})
    fingerprint = record.measured.fingerprint.model_copy(update={"policy": policy.digest()})
    measured = record.measured.model_copy(update={"fingerprint": fingerprint, "baseline": baseline})
    return judge(evidence.name, measured, policy, changes=record.changes)


def add_baseline(path: Path, model: str, baseline: float, scoring: str) -> bool:
    """Add one line to the model's entry, leaving the rest as typed. False where that is unsafe."""
    root = read_tree(path)
    models = next(value for key, value in root.value if key.value == "models") if root else None
    keys = [pair for pair in getattr(models, "value", ()) if pair[0].value.strip() == model]
    if not keys or keys[0][1].flow_style or keys[0][1].start_mark.line < keys[0][0].start_mark.line:
        return False
    own = {key.value: key.start_mark for key, _ in keys[0][1].value}
    if "baseline" in own:
        return False
    place = own.get("threshold") or next(iter(own.values()))
    try:
        lines = path.read_bytes().decode().splitlines(keepends=True)
        ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
        line = f"{' ' * place.column}baseline: {baseline!r}  # {scoring}, before any minimising"
        lines.insert(place.line, line + ending)
        write_atomically(path, "".join(lines))
    except (OSError, UnicodeError):
        return False
    return True
