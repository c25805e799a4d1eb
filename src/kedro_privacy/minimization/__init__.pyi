from .minimizer import FeatureMinimizer as FeatureMinimizer
from .optimizer import Optimizer as Optimizer
from .problem import Problem as Problem
from .results import Minimization as Minimization
from .shortcut import feature_minimize as feature_minimize
from .spec import CollectionSpec as CollectionSpec
