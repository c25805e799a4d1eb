from .survey import FieldSurvey as FieldSurvey
