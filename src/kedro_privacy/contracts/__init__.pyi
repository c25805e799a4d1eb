from .contract import DataContract as DataContract
from .results import ContractResult as ContractResult
from .rules import Rules as Rules
