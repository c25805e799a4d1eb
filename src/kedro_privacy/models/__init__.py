"""The user's model: how to predict with it, and how to fit it again on other rows and columns.

Start at `ModelAdapter`, through which alone that model is run.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
