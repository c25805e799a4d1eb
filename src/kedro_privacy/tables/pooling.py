"""The training and the test rows as one table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kedro_privacy.tables.labeled_data import LabeledData


def joined(train: LabeledData, test: LabeledData) -> LabeledData:
    X = pd.concat([train.X, test.X], ignore_index=True)
    # Two columns with different lists of categories are joined as text.
    categorical = train.X.select_dtypes("category").columns
    X = X.astype(dict.fromkeys(categorical, "category"))
    weights, groups = None, None
    if train.weights is not None:
        usual = np.full(len(test), train.weights.mean())
        weights = np.concatenate([train.weights, usual if test.weights is None else test.weights])
    if train.groups is not None:
        groups = pd.concat([train.groups, test.groups], ignore_index=True)
    y = np.concatenate([train.y, test.y])
    return replace(train, X=X, y=y, people=None, weights=weights, groups=groups)
