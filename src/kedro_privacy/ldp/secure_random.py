"""Random integers from ChaCha20. Floating-point noise would leak through its gaps."""

import os

import numpy as np
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from kedro_privacy.core.errors import ConfigError

_WORD = 2**64


class SecureRandom:
    """One stream under a fresh key. It is made for one draw, and never stored or copied."""

    def __init__(self, insecure_seed: int | None = None) -> None:
        key = os.urandom(32)
        if insecure_seed is not None:
            if isinstance(insecure_seed, bool) or not isinstance(insecure_seed, int | np.integer):
                raise ConfigError("insecure_seed must be None or, in tests, a whole number.")
            digest = hashes.Hash(hashes.SHA256())
            digest.update(str(int(insecure_seed)).encode())
            key = digest.finalize()
        self._stream = Cipher(algorithms.ChaCha20(key, bytes(16)), mode=None).encryptor()

    def words(self, count: int, bits: int = 64) -> np.ndarray:
        return np.frombuffer(self._stream.update(bytes(count * bits // 8)), f"<u{bits // 8}")

    def below(self, bound: int, count: int) -> np.ndarray:
        """Exactly uniform integers from 0 to `bound` - 1, where `bound` is at most 2**62."""
        each = (_WORD - 1) // bound
        draws = (self.words(count) // np.uint64(each)).view(np.int64)
        # The last few words would make small results likelier, so they are drawn again.
        if len(over := np.flatnonzero(draws >= bound) if bound > 1 else ()):
            draws[over] = self.below(bound, len(over))
        return draws if bound > 1 else np.zeros(count, np.int64)

    def permutation(self, count: int) -> np.ndarray:
        while True:
            keys = self.words(count)
            order = np.argsort(keys)
            # A tie would leave two rows in their old order.
            if np.diff(keys[order]).all():
                return order
