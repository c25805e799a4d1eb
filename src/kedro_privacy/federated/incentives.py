"""Each party's share of the result."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from kedro_privacy.federated.results import Contribution

Coalition = tuple[str, ...]


def coalitions(parties: Sequence[str]) -> Iterator[Coalition]:
    for size in range(len(parties) + 1):
        yield from combinations(parties, size)


def shapley(parties: Sequence[str], worth: Callable[[Coalition], float]) -> list[float]:
    """Exact, over every coalition."""
    values = dict.fromkeys(parties, 0.0)
    for members in coalitions(parties):
        for name in members:
            added = worth(members) - worth(tuple(each for each in members if each != name))
            values[name] += added / len(parties) / math.comb(len(parties) - 1, len(members) - 1)
    return list(values.values())


def contributions(
    values: Sequence[float], volumes: Sequence[float], qualities: Sequence[float]
) -> list[Contribution]:
    """Volume and quality only scale the Shapley value, so much useless data earns nothing."""
    earned = np.clip(values, 0, None) * volumes * qualities
    return [
        Contribution(shapley=value, volume=volume, quality=quality, share=own / (earned.sum() or 1))
        for value, volume, quality, own in zip(values, volumes, qualities, earned, strict=True)
    ]
