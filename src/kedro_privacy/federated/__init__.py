"""Models that companies train together, each on its own table.

Start at `FederatedPortrait`. It makes a `Job`, whose steps at each party are in `training`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
