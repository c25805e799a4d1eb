"""Pipeline factories. Each reads the model's entry in the policy for the names of its inputs."""

import re
from dataclasses import dataclass
from typing import Any

from kedro.pipeline import Node, Pipeline

from kedro_privacy.core.errors import ConfigError
from kedro_privacy.evidence.policy import ModelPolicy, load_policy
from kedro_privacy.plugin.layout import dataset_name, policy_path, project_root

__all__ = [
    "audit_pipeline",
    "gate_pipeline",
    "ldp_release_pipeline",
    "minimization_pipeline",
    "portrait_pipeline",
]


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


def ldp_release_pipeline(model: str) -> Pipeline:
    """Make each noised table that the model's `releases` in the policy name.

    A table is drawn and paid for once, and reused while its source and settings stand.
    """
    releases = _policy(model).releases
    if not releases:
        raise ConfigError(f"models.{model} has no `releases` in the policy. Add one.")
    return Pipeline(
        Node(
            _Step("noise", model, (terms.source,), (name,)),
            [dataset_name(model, "project"), terms.source],
            name,
            name=re.sub(r"[^\w-]", "_", name),
            namespace=_namespace("privacy_release", model),
        )
        for name, terms in releases.items()
    )


def audit_pipeline(model: str) -> Pipeline:
    """Audit the accuracy and fairness of `model` on its test rows, as its policy says.

    It writes ``audit_report.html`` and, under privacy, ``audit_release.json`` for an auditor. An
    unchanged model and data reuse their draw, which the gate then judges.
    """
    names = _data_names(model)
    node = Node(
        _Step("validate", model, names, ()),
        [dataset_name(model, "project"), model, *names],
        dataset_name(model, "audit"),
        name="audit",
        namespace=_namespace("privacy_audit", model),
    )
    return Pipeline([node])


def gate_pipeline(model: str, *, n_jobs: int | None = None) -> Pipeline:
    """Write the evidence on `model`, then release it if the policy lets it through.

    The evidence and reports go to ``data/08_reporting/privacy/<model>/`` either way. The released
    copy is the dataset ``<model>_privacy_release``; a blocked model ends the run with an error.
    """
    names = tuple(dict.fromkeys([*_data_names(model), *_policy(model).releases]))
    namespace = _namespace("privacy_gate", model)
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


def portrait_pipeline(
    name: str, *, table: str, batch: str | None = None, output: str | None = None
) -> Pipeline:
    """Train a federated portrait, gate it and, given a batch, score customers with it.

    Parameters
    ----------
    name : str
        Its name under `portraits` in the policy, and of its dataset. The parameter of that name
        holds the arguments of `FederatedPortrait`, and each party's dataset under `tables` and
        `batches`.
    table : str
        The leader's own dataset, so that training comes after the node that makes it.
    batch, output : str, default=None
        The leader's customers to score, and a name for their portraits.
    """
    if (batch is None) != (output is None):
        raise ConfigError("Give portrait_pipeline both `batch` and `output`, or neither.")
    project, released = dataset_name(name, "project"), dataset_name(name, "release")
    steps = [
        ("train", [project, f"params:{name}", table], name, table),
        ("release", [project, name], released, None),
    ]
    if batch and output:
        steps.append(("score", [project, f"params:{name}", released, batch], output, batch))
    namespace = _namespace("privacy_portrait", name)
    return Pipeline(
        Node(_PortraitStep(step, name, own), inputs, made, name=step, namespace=namespace)
        for step, inputs, made, own in steps
    )


def _data_names(model: str) -> tuple[str, ...]:
    return _policy(model).datasets


def _policy(model: str) -> ModelPolicy:
    return load_policy(policy_path(project_root())).of(model)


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

    def __call__(self, project: Any, *inputs: Any) -> Any:
        """The last inputs are the datasets in `names`. The step is handed the first."""
        from kedro_privacy.plugin import nodes
        from kedro_privacy.plugin.auditing import Audit

        given = dict(zip(self.names, inputs[-len(self.names) :], strict=True))
        audit = Audit(project, self.model, given)
        return getattr(nodes, self.step)(audit, inputs[0], *self.options)


@dataclass(frozen=True)
class _PortraitStep:
    step: str
    name: str
    table: str | None
    """The dataset that comes as the last input, if one does."""

    @property
    def __name__(self) -> str:
        return self.step

    def __call__(self, *inputs: Any) -> Any:
        from kedro_privacy.plugin import portraits

        if self.table:
            inputs = (*inputs[:-1], {self.table: inputs[-1]})
        return getattr(portraits, self.step)(self.name, *inputs)
