"""Choosing the least identifying view of a table that keeps the model's score.

Start at `FeatureMinimizer`. It states a `Problem`, `Optimizer` chooses a plan for it, and
`measuring` reports on that plan as a `Minimization`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
