"""What an attack reached."""

from kedro_privacy.core.results import Frozen, Interval

RISKS = ("identification", "most_exposed", "singling_out", "linking", "membership")
"""Besides `inference.<column>`, for each sensitive column."""


class Risk(Frozen):
    """One attack on one view of a table."""

    reached: Interval
    baseline: float
    """What the attack reaches with no columns at all."""
    attack: str
    rows: int
