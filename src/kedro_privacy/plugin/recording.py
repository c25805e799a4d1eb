"""Writing the training record of a model, as `kedro run` trains it."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kedro_privacy.assessment.training_record import describe_inputs, save_record
from kedro_privacy.plugin.layout import is_parameter, report_folder
from kedro_privacy.plugin.project import Project


class Recording:
    """Starts before the node runs, since a node may change its inputs. It never stops a run."""

    def __init__(self, root: Path, catalog: Any, model: str, inputs: Mapping[str, Any]) -> None:
        self._project, self._model, self._record = Project(root, catalog), model, None
        try:
            self._record = describe_inputs({n: x for n, x in inputs.items() if not is_parameter(n)})
        except Exception as error:
            self._warn(error)

    def finish(self) -> None:
        """Call this once the model is saved."""
        if self._record is None or not self._project.is_stored(self._model):
            return
        try:
            digest = self._project.location(self._model, just_saved=True).digest()
            folder = report_folder(self._project.root, self._model)
            save_record(self._record.model_copy(update={"model": digest}), folder)
        except Exception as error:
            self._warn(error)

    def _warn(self, error: Exception) -> None:
        logging.getLogger(__name__).warning(
            "No training record was written for %r (%s). An audit will compare it with clones.",
            self._model,
            type(error).__name__,
        )
