"""Checking at deployment that a file is the model that passed. Nothing is unpickled."""

import re
from pathlib import Path

from fsspec.implementations.local import LocalFileSystem

from kedro_privacy.core.digests import digest_stored
from kedro_privacy.core.errors import EvidenceError
from kedro_privacy.evidence.checks import judge_again
from kedro_privacy.evidence.portraits import PortraitEvidence, judge_portrait
from kedro_privacy.evidence.record import Evidence, Statement, load_statement

_KEDRO_VERSION = re.compile(r"\d{4}-\d\d-\d\dT\d\d\.\d\d\.\d\d\.\d{3}Z")


def newest_version(path: Path) -> Path:
    """What Kedro would load, if `path` is a versioned dataset's folder; otherwise `path`."""
    versions = sorted(each for each in path.glob("*") if (each / path.name).exists())
    if any(_KEDRO_VERSION.fullmatch(each.name) for each in versions):
        return versions[-1] / path.name
    return path


def verify(model: Path, evidence_path: Path) -> Statement:
    """The evidence, judged as of today. It raises unless it is about this very model."""
    evidence = load_statement(evidence_path, Evidence, PortraitEvidence)
    record, fresh = evidence.predicate, evidence
    if isinstance(evidence, Evidence):
        _require(model, {evidence.subject[0].digest["sha256"], record.measured.fingerprint.model})
        fresh = judge_again(evidence, record.measured.fingerprint)
    else:
        from kedro_privacy.federated import parts

        folder, digest = model if model.is_dir() else model.parent, evidence.subject[0].digest
        _require(folder / parts.MANIFEST, {digest["sha256"]})
        manifest, held = parts.load(folder)
        paths = [parts.part_path(folder, manifest.job.run, party) for party in held]
        if not held or model not in (folder, folder / parts.MANIFEST, *paths):
            raise EvidenceError(f"{model} is not, and does not hold, a part of this portrait.")
        report = manifest.report
        fresh = judge_portrait(evidence.name, digest["sha256"], report, record.policy)
    # Only the gate can see the project, so its finding that the evidence is stale stands.
    return evidence if evidence.blockers and not fresh.blockers else fresh


def _require(model: Path, digests: set[str]) -> None:
    try:
        digest = digest_stored(LocalFileSystem(), model.resolve().as_posix())
    except OSError:
        raise EvidenceError(f"There is no model to read at {model}.") from None
    if digests != {digest}:
        raise EvidenceError(
            f"{model} is not the model that the evidence is about: its SHA-256 is {digest}, "
            f"and the evidence has {min(digests - {digest})}."
        )
