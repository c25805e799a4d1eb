"""Each feature's distribution under local privacy: a row sends one feature, picked at random."""

from collections.abc import Hashable, Mapping
from fractions import Fraction

import numpy as np
import pandas as pd

from kedro_privacy.ldp.columns import CategoryNoise, ColumnNoise, noise_for
from kedro_privacy.ldp.estimates import chances, inverse
from kedro_privacy.ldp.recipe import fault, warn
from kedro_privacy.ldp.secure_random import SecureRandom
from kedro_privacy.tables.domains import Domain

_MAX_EPSILON = 10
"""More would only make the grid finer than a background needs."""
# Steps of expectation maximisation. Fewer leave a distribution too flat, and more fit its noise.
_ROUNDS = 300


def noised(
    table: pd.DataFrame,
    rows: np.ndarray,
    domains: Mapping[Hashable, Domain],
    epsilon: float,
    generator: SecureRandom,
) -> dict[str, list[int]]:
    """For each feature, how often each output was sent."""
    counts, chosen = {}, generator.below(max(len(domains), 1), len(rows))
    for at, (label, domain) in enumerate(domains.items()):
        noise, column = _noise(domain, epsilon), table[label]
        values, *replaced = noise.read(column)
        sent = noise.sample(values[rows[chosen == at]], generator)
        counts[str(label)] = np.bincount(sent, minlength=noise.gap + 1).tolist()
        if any(replaced):
            warn(fault(column, domain, *replaced))
    return counts


def estimated(
    counts: Mapping[str, list[int]], domains: Mapping[Hashable, Domain], epsilon: float
) -> dict[Hashable, np.ndarray]:
    """For each feature, the shares of its categories or even levels, then of missing."""
    return {
        label: _shares(_noise(domain, epsilon), np.array(counts[str(label)], float))
        for label, domain in domains.items()
    }


def _noise(domain: Domain, epsilon: float) -> ColumnNoise:
    return noise_for(domain, Fraction(min(epsilon, _MAX_EPSILON)))


def _shares(noise: ColumnNoise, counts: np.ndarray) -> np.ndarray:
    if isinstance(noise, CategoryNoise):
        shares = np.maximum(counts @ inverse(noise).weights, 0) + 0.1
    else:
        # Expectation maximisation from a flat start. Stopping early keeps it from fitting noise.
        channel = chances(noise, 1.0)
        shares = np.ones(len(channel))
        for _ in range(_ROUNDS):
            shares = shares * (channel @ (counts / np.maximum(shares @ channel, 1e-300))) + 1e-3
    total = shares.sum()
    if not noise.domain.missing:
        shares = np.append(shares, 0.0)
    return shares / total
