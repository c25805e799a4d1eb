"""HTML, Markdown and JUnit, drawn from the evidence record alone.

Start at `write_reports`. The pages are in `templates`, and their shared sentences in `wording`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
