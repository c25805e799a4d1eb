"""Errors, statuses, intervals, digests and files: what every other package stands on.

The modules stand alone. Read `errors` and `results` first, since nearly everything uses them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
