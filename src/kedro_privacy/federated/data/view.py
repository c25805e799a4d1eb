"""The other parties' view of a column. Pickled portraits name `Shape` by this module's path."""

from collections.abc import Sequence

from pydantic import Field

from kedro_privacy.core.results import Frozen
from kedro_privacy.federated.data.columns import Column
from kedro_privacy.federated.mpc.histograms import BINS


class Shape(Frozen):
    """All that the other parties know of a column in a vertical job."""

    size: int = Field(ge=1, le=BINS)
    width: int = Field(ge=1, le=BINS)
    ordered: bool


Shapes = dict[str, tuple[Shape, ...]]


def shapes_of(columns: Sequence[Column]) -> tuple[Shape, ...]:
    return tuple(Shape(size=c.size, width=c.width, ordered=c.ordered) for c in columns)
