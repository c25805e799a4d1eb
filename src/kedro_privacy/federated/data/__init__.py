"""From each party's table to rows that a model can take.

Start at `intake`, which reads a table. `alignment` finds the shared customers, and `PartyData` is
what a learner gets.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
