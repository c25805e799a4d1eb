"""Secure multi-party computation: encrypted messages, masked sums and Beaver products.

Start at `Team`, whose members talk over a `Link` on any `Transport`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
