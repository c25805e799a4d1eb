"""The shapes that measurements share."""

import re

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """An immutable result that survives a round trip through strict JSON."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_inf_nan="strings", protected_namespaces=()
    )


class Interval(Frozen):
    """An estimate and its 95% interval. An end that the rows cannot bound is infinite.

    Attributes
    ----------
    estimate : float
        The value measured. NaN where it is undefined.
    low, high : float
        The ends of the interval.
    """

    estimate: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        if self.estimate != self.estimate:
            return f"undefined ({self.low:{spec}} to {self.high:{spec}})"
        if self.high - self.low == float("inf"):
            return f"{self.estimate:{spec}} (too few rows for an interval)"
        text = f"{self.estimate:{spec}} ({self.low:{spec}} to {self.high:{spec}})"
        return re.sub(r"-(?=0\.0+[% )])", "", text)

    def __str__(self) -> str:
        return format(self)
