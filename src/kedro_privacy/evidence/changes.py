"""What differs from the evidence before."""

from kedro_privacy.core.errors import listed
from kedro_privacy.evidence.record import Evidence, Measurements


def retired_features(earlier: Evidence | None, used: tuple[str, ...]) -> tuple[str, ...]:
    if earlier is None:
        return ()
    before = earlier.predicate.measured
    return tuple(name for name in (*before.retired, *before.used) if name not in used)


def changes_since(earlier: Evidence | None, now: Measurements) -> tuple[str, ...] | None:
    if earlier is None:
        return None
    before = earlier.predicate.measured
    found = []
    if different := before.fingerprint.differences(now.fingerprint):
        found.append(f"Changed: {', '.join(different)}.")
    if gone := [name for name in before.used if name not in now.used]:
        found.append(f"Features removed: {listed(gone)}.")
    if new := [name for name in now.used if name not in before.used]:
        found.append(f"Features added: {listed(new)}.")
    old_score, new_score = (f"{each.test_score.estimate:.4g}" for each in (before, now))
    if old_score != new_score:
        found.append(f"The test score went from {old_score} to {new_score}.")
    old_baseline, new_baseline = (each.study.baseline for each in (before, now))
    if old_baseline != new_baseline:
        found.append(f"The baseline went from {old_baseline:g} to {new_baseline:g}.")
    day = before.provenance.created.date()
    return (f"The evidence of {day} said: {earlier.predicate.verdict}.", *found)
