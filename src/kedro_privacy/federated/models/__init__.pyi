from .learner import Learner as Learner
