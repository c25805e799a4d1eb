"""The catalog's wrapper that applies a collection spec.

Kedro may build it on any command, so it imports pandas and the spec only to load or save.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError, Version

from kedro_privacy.plugin.layout import project_root

_OUTER_KEYS = ("versioned", "validator")
"""The catalog acts on these only at the top of an entry."""


class CollectionSpecDataset(AbstractDataset[Any, Any]):
    """Wraps a dataset of tables, and applies a collection spec on every load and save.

    A column that is neither in the spec nor in `passthrough` is dropped::

        customers:
          type: kedro_privacy.plugin.datasets.CollectionSpecDataset
          spec: conf/base/collection_spec.yml
          passthrough: [customer_id, churned]
          dataset:
            type: pandas.ParquetDataset
            filepath: data/03_primary/customers.parquet

    Parameters
    ----------
    dataset : dict or AbstractDataset
        The catalog entry to wrap, with its own `credentials`. It holds a pandas or Polars table,
        whole or in partitions or chunks.
    spec : str or Path
        The spec's file. A relative path starts at the project's root.
    passthrough : sequence of str, default=()
        Columns that stay as they are, though the spec does not list them: labels and ids.
    version : Version, default=None
        Kedro sets it where the wrapper has `versioned: true`. It is handed to `dataset`.
    metadata : dict, default=None
        For other plugins.
    """

    def __init__(
        self,
        *,
        dataset: dict[str, Any] | AbstractDataset[Any, Any],
        spec: str | os.PathLike[str],
        passthrough: Sequence[str] = (),
        version: Version | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        if not isinstance(passthrough, list | tuple):
            raise DatasetError("Write `passthrough` as a list, such as [customer_id, churned].")
        self._dataset = _built(dataset, version)
        self._spec = Path(spec) if Path(spec).is_absolute() else project_root() / spec
        self._passthrough = tuple(map(str, passthrough))
        self.metadata = metadata
        # Kedro's runners read these. What is held in memory cannot reach another process.
        self._EPHEMERAL = self._dataset._EPHEMERAL
        self._SINGLE_PROCESS = self._EPHEMERAL or getattr(self._dataset, "_SINGLE_PROCESS", False)

    def load(self) -> Any:
        """Load the wrapped dataset, and apply the spec.

        Returns
        -------
        table, dict or iterator
            The kept columns in the table's own order, in the form that the dataset gives.
        """
        return self._applied(self._dataset.load())

    def save(self, data: Any) -> None:
        """Apply the spec, and save only the result.

        Parameters
        ----------
        data : table or dict
            A pandas or Polars table, or partitions of one. It is not changed.
        """
        self._dataset.save(self._applied(data))

    def confirm(self) -> None:
        """Move the checkpoint of a wrapped `IncrementalDataset`."""
        if not hasattr(self._dataset, "confirm"):
            raise DatasetError(f"The wrapped {type(self._dataset).__name__} cannot be confirmed.")
        self._dataset.confirm()

    def _applied(self, data: Any) -> Any:
        from kedro_privacy.assessment.spec_tables import TableSpec

        return TableSpec.load(self._spec, self._passthrough).apply(data)

    def _exists(self) -> bool:
        return self._dataset.exists()

    def _release(self) -> None:
        self._dataset.release()

    def _describe(self) -> dict[str, Any]:
        return {"spec": str(self._spec), "dataset": self._dataset._describe()}


def _built(dataset: Any, version: Version | None) -> AbstractDataset[Any, Any]:
    if isinstance(dataset, AbstractDataset) and version is None:
        return dataset
    if not (isinstance(dataset, dict) and "type" in dataset):
        raise DatasetError("`dataset` must be a whole catalog entry, with its own `type`.")
    for key in _OUTER_KEYS:
        if dataset.get(key):
            raise DatasetError(
                f"Move `{key}` out of `dataset`, up beside `spec`. Kedro acts on it only there."
            )
    if version is None:
        return AbstractDataset.from_config("dataset", dataset)
    versioned = {**dataset, "versioned": True}
    return AbstractDataset.from_config("dataset", versioned, version.load, version.save)
