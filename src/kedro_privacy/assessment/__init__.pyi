from .api import assess as assess
from .model_assessment import ModelAssessment as ModelAssessment
from .result import Assessment as Assessment
from .source import ModelSource as ModelSource
