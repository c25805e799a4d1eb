"""imbalanced-learn lags behind the newest scikit-learn. Without it, a test that calls it skips."""

import pytest


def _lazy(module, name):
    return lambda *args, **options: getattr(pytest.importorskip(module), name)(*args, **options)


SMOTE = _lazy("imblearn.over_sampling", "SMOTE")
Pipeline = _lazy("imblearn.pipeline", "Pipeline")
make_pipeline = _lazy("imblearn.pipeline", "make_pipeline")
