from .adapter import ModelAdapter as ModelAdapter
from .redaction import redact_errors as redact_errors
