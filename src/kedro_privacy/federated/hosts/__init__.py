"""The runtime between hosts: kits, each site's configuration, and the adapter to NVFlare.

Start at `Kit` and `SiteConfig`, which are what a site holds. `SiteWorker` runs a job there.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
