from .attacks import ATTACKS as ATTACKS
from .attacks import Attack as Attack
from .results import Risk as Risk
from .targets import ModelTarget as ModelTarget
from .targets import StoredTarget as StoredTarget
from .targets import TableTarget as TableTarget
