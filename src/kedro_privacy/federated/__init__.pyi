from .job import Job as Job
from .portrait import FederatedPortrait as FederatedPortrait
from .results import PortraitReport as PortraitReport
