from .kit import Federation as Federation
from .kit import Kit as Kit
from .site_config import SiteConfig as SiteConfig
from .site_worker import SiteWorker as SiteWorker
