"""What an attack reached."""

from kedro_privacy.core.results import Frozen, Interval


class Risk(Frozen):
    """What one attack reached on one view of a table, or on one model.

    Attributes
    ----------
    reached : Interval
        How often the attack succeeds, from 0 to 1.
    baseline : float
        What it reaches with no columns at all.
    attack : str
        The attack, in words.
    rows : int
        How many rows it was scored on.
    """

    reached: Interval
    baseline: float
    attack: str
    rows: int
