"""Accuracy, fairness and explanations, in-house or for someone who never sees the data.

Start at `release_for_audit`, the data holder's side, and then read `audit_release`, the auditor's.
`ValidationAuditor` does both.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
