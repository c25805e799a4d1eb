"""A view of a table: what the minimiser chooses, and what `transform` applies."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Plan:
    columns: tuple[int, ...]
    """Positions of the kept columns, in table order."""

    @classmethod
    def everything(cls, X: pd.DataFrame) -> "Plan":
        return cls(tuple(range(X.shape[1])))

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.iloc[:, list(self.columns)]

    def without(self, columns: set[int]) -> "Plan":
        return Plan(tuple(column for column in self.columns if column not in columns))

    def including(self, columns: set[int]) -> "Plan":
        return Plan(tuple(sorted({*self.columns, *columns})))
