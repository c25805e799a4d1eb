"""Attacks that measure how far a table exposes the people in it.

Start at `ATTACKS`, which lists them. Each takes a `TableTarget`, a `ModelTarget` or a
`StoredTarget`, and gives a `Risk`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
