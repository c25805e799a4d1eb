from .files import write_audit as write_audit
from .files import write_portrait as write_portrait
from .files import write_reports as write_reports
