"""The checks, one to a file. `table` lists them. None reads a file or a row.

Start at `CHECKS`. Each check is given a `Case`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
