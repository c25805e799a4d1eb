"""The learners. Each runs at every party of a team, which may be a team of one.

Start at `Learner`. `fedavg`, `taylor`, `forest` and `kmeans` each have a `fit`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
