"""What an attack reached."""

from kedro_privacy.core.results import Frozen, Interval


class Risk(Frozen):
    """One attack on one view of a table."""

    reached: Interval
    baseline: float
    """What the attack reaches with no columns at all."""
    attack: str
    rows: int
