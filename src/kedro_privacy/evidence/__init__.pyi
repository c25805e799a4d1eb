from .formats import load_evidence as load_evidence
from .policy import Policy as Policy
from .policy import load_policy as load_policy
from .record import Evidence as Evidence
from .verdict import judge as judge
from .verification import verify as verify
