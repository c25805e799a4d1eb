"""Local differential privacy: noise, its accounting, and estimates back from it.

Start at `LDPPerturber`. `recipe` gives each column a mechanism from `channels`, and `PrivacyLedger`
counts what is spent.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
