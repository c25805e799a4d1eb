"""Which rows made a model: what was written down as it was trained, and what an audit found."""

from typing import Literal

from kedro_privacy.core.results import Frozen


class TrainingRecord(Frozen):
    """`training.json`, written when the node that trains a model has saved it."""

    version: Literal[1] = 1
    model: str
    """The digest of the bytes that were saved."""
    tables: dict[str, tuple[str, ...]]
    """For each table that the node was given, the digest of each of its columns."""
    other_inputs: tuple[str, ...] = ()
    """Datasets that are neither tables nor parameters. Rows may have come in through them."""


RecordFinding = Literal["absent", "training rows only", "other inputs too", "changed", "swapped"]
CloneFinding = Literal["identical", "alike", "unlike", "saw the test rows"]


class Training(Frozen):
    """What the `training` check is decided on."""

    record: RecordFinding
    changed: tuple[str, ...] = ()
    """The datasets that are no longer what the trainer was given."""
    clones: CloneFinding
    """How the stored model compares with clones that were fitted on the policy's rows."""
    stored_score: float
    clone_score: float
    """Their mean score on the test rows."""
    scores_differ: bool
    """Whether the two are shown to lie too far apart for clones to stand for the model."""
    repeated_rows: float
    """The share of test rows that are copies of training rows; 0 if chance explains them."""
    known_people: float = 0.0
    """The share of test rows whose person, with the one label they have, is a training row's."""
    stores_rows: bool
    """Whether the fitted model keeps training rows inside it."""
    split_confirmed: bool | None = None
    """Whether clones bear out the policy's `split`. None where nothing rests on one."""
