"""Which datasets hold which of the columns of interest."""

from collections.abc import Collection, Sequence

import pandas as pd

from kedro_privacy.assessment.source import ModelSource
from kedro_privacy.core.errors import PrivacyError
from kedro_privacy.evidence.record import Stage
from kedro_privacy.tables.polars_tables import is_polars, polars_names


def trace(
    source: ModelSource, splits: Sequence[str], columns: Collection[str]
) -> tuple[Stage, ...]:
    """Only known names are recorded: a misread or pivoted table may have people for a header."""
    upstream = [name for name in source.upstream([*splits, source.name]) if name != source.name]
    stages = []
    for name in dict.fromkeys([*upstream, *source.other_tables()]):
        stage = Stage(dataset=name, stored=source.is_stored(name), upstream=name in upstream)
        try:
            data = source.peek_stored(name)
        except PrivacyError:
            data = None
        if is_polars(data):
            data = pd.DataFrame(columns=polars_names(data))
        if isinstance(data, pd.DataFrame | pd.Series):
            table = pd.DataFrame(data)
            present = {str(label) for label in (*table.columns, *table.index.names)}
            holds = tuple(column for column in columns if column in present)
            stage = stage.model_copy(update={"columns": table.shape[1], "holds": holds})
        if stage.columns is not None or stage.stored:
            stages.append(stage)
    return tuple(stages)
