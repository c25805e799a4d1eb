"""What an attack reached."""

from typing import Literal

from kedro_privacy.core.results import Frozen, Interval

RiskName = Literal["identification", "singling_out"]


class Risk(Frozen):
    """One attack on one view of a table."""

    reached: Interval
    baseline: float
    """What the attack reaches with no columns at all."""
    attack: str
    rows: int
