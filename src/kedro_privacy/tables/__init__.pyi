from .domains import Categorical as Categorical
from .domains import Date as Date
from .domains import Numeric as Numeric
from .labeled_data import LabeledData as LabeledData
from .schema import Schema as Schema
from .splits import partition as partition
