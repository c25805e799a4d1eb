"""Noise on what a partner adds to a score.

The label holder knows the whole model. From an exact score it could look up the partners' values.
"""

import hashlib

import numpy as np

BLUR = 0.01
"""The most that one partner moves a score, in units of probability.

A rule of thumb: more hides the partners' values better, and makes the scores less exact. The
disclosures and the docs quote it.
"""


def secret_of(binned: np.ndarray, seed: int) -> str:
    """The same for the same table and seed, and unknown to whoever lacks the table."""
    return hashlib.sha256(f"{seed}:".encode() + binned.tobytes()).hexdigest()


def blur(secret: str, keys: np.ndarray, classes: int) -> np.ndarray:
    """By customer and class. It is fixed for each, so asking again cannot average it away."""
    streams = (hashlib.shake_128(f"{secret}:{key}".encode()).digest(4 * classes) for key in keys)
    draws = np.frombuffer(b"".join(streams), "<i4").reshape(len(keys), classes)
    return draws * (BLUR / 2**31)
