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
    details : tuple of str
        Sentences on what lies behind the figure, such as the features that carry it.
    """

    reached: Interval
    baseline: float
    attack: str
    rows: int
    details: tuple[str, ...] = ()


class Remedy(Frozen):
    """What a clone with one parameter changed would give. It is not about the stored model."""

    setting: str
    tried: int
    """How many settings were compared."""
    score: Interval
    risks: dict[str, Risk]
