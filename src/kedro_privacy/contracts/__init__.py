"""Data contracts, checked by Great Expectations.

Start at `DataContract`. `rules` is its file, and `engine` runs it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
