"""From a model and its data to evidence. It knows its surroundings only as a `ModelSource`.

Start at `api.assess`, which hands a source to `ModelAssessment`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
