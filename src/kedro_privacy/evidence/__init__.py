"""The policy, the checks, and the record that binds them to a stored model.

Start at `Policy` and `Evidence`. `judge` takes measurements to a verdict, and `verify` checks a
stored model against it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
