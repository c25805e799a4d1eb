"""Taking in features, labels and ids once, and preparing them for models.

Start at `LabeledData`, which holds X, y and ids. `partition` splits its rows, and a `Schema`
declares what columns may hold.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
