from .errors import PrivacyError as PrivacyError
from .files import write_atomically as write_atomically
from .jobs import JobRunner as JobRunner
from .json_files import JsonFormat as JsonFormat
from .results import Interval as Interval
from .status import Status as Status
