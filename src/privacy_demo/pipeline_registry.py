"""The project's pipelines: its own, and the two that kedro-privacy adds."""

from kedro.pipeline import Pipeline

from kedro_privacy.plugin.pipelines import gate_pipeline, minimization_pipeline
from privacy_demo.pipelines import exercises


def register_pipelines() -> dict[str, Pipeline]:
    minimization = minimization_pipeline(
        "classifier",
        estimator="estimator",
        train_output="X_train_minimized",
        test_output="X_test_minimized",
        n_jobs=-1,
    )
    gate = gate_pipeline("classifier")
    return {"__default__": exercises.create_pipeline() + minimization + gate, "gate": gate}
