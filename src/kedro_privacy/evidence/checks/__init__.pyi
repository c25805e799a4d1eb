from .case import Case as Case
from .table import CHECKS as CHECKS
from .table import CheckKind as CheckKind
