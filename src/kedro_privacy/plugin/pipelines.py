"""Pipeline factories. Each reads the model's entry in the policy for the names of its inputs."""

from dataclasses import dataclass
from typing import Any

from kedro.pipeline import Node, Pipeline

from kedro_privacy.evidence.policy import load_policy
from kedro_privacy.plugin.layout import dataset_name, policy_path, project_root

__all__ = ["gate_pipeline", "minimization_pipeline"]


def minimization_pipeline(
    model: str, *, estimator: str, train_output: str, test_output: str, n_jobs: int | None = None
) -> Pipeline:
    """Minimise the policy's `train.X` and `test.X`, for your own node to train `model` on.

    Parameters
    ----------
    model : str
        The model's name in the policy.
    estimator : str
        The dataset that holds the unfitted estimator which you will train.
    train_output, test_output : str
        Names for the two minimised tables. They hold the kept features, and no id.
    n_jobs : int, default=None
        Workers. The result does not depend on it.
    """
    node = Node(
        _Step("minimize", model, _data_names(model), (train_output, test_output, n_jobs)),
        [dataset_name(model, "project"), estimator, *_data_names(model)],
        [train_output, test_output, dataset_name(model, "study")],
        name="minimize",
        namespace=_namespace("privacy_minimization", model),
    )
    return Pipeline([node])


def gate_pipeline(model: str, *, n_jobs: int | None = None) -> Pipeline:
    """Write the evidence on `model`, then release it if the policy lets it through.

    The evidence and reports go to ``data/08_reporting/privacy/<model>/`` either way. The released
    copy is the dataset ``<model>_privacy_release``; a blocked model ends the run with an error.
    """
    names, namespace = _data_names(model), _namespace("privacy_gate", model)
    project, evidence = dataset_name(model, "project"), dataset_name(model, "evidence")
    return Pipeline(
        [
            Node(
                _Step("measure", model, names, (n_jobs,)),
                [project, model, *names],
                evidence,
                name="measure",
                namespace=namespace,
            ),
            Node(
                _Step("release", model, names, ()),
                [project, evidence, *names],
                dataset_name(model, "release"),
                name="release",
                namespace=namespace,
            ),
        ]
    )


def _data_names(model: str) -> tuple[str, ...]:
    return load_policy(policy_path(project_root())).of(model).datasets


def _namespace(prefix: str, model: str) -> str:
    return f"{prefix}.{model.replace('@', '_')}"


@dataclass(frozen=True)
class _Step:
    """A node's function. It pickles, and imports scikit-learn only when it runs."""

    step: str
    model: str
    names: tuple[str, ...]
    options: tuple[Any, ...]

    @property
    def __name__(self) -> str:
        return self.step

    def __call__(self, project: Any, first: Any, *data: Any) -> Any:
        from kedro_privacy.plugin import nodes
        from kedro_privacy.plugin.auditing import Audit

        audit = Audit(project, self.model, dict(zip(self.names, data, strict=True)))
        return getattr(nodes, self.step)(audit, first, *self.options)
