"""The collected fields behind a model's features: their roles, and what kind of data they hold.

Start at `survey.FieldSurvey`. `tracing` follows the graph, and `experiment` one node of it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
