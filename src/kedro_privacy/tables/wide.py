"""Wide tables of mostly zeros, which would not fit in memory if they were made dense."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

WIDE = 300
"""A table with more columns stays sparse. Any narrower view of it is dense.

Dense columns are faster to work on, and take memory for every zero.
"""
# A sparse matrix stores an index beside each value and is slower, so it must be mostly zeros.
_MAX_DENSITY = 0.2


def from_sparse(X: Any) -> pd.DataFrame:
    """Bits and small counts take a byte each."""
    X = X.tocsr()
    if np.array_equal(X.data, small := X.data.astype(np.uint8)):
        X = sparse.csr_matrix((small, X.indices, X.indptr), X.shape)
    if X.shape[1] <= WIDE:
        return pd.DataFrame(X.toarray(order="F"), copy=False)
    X = sparse.csc_matrix(X)
    return _sparse_frame(X[:, j].toarray().ravel() for j in range(X.shape[1]))


def is_sparse(X: pd.DataFrame) -> bool:
    kinds = set(X.dtypes)
    return bool(kinds) and all(isinstance(k, pd.SparseDtype) and k.fill_value == 0 for k in kinds)


def rows_of(X: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    if not is_sparse(X):
        return X.iloc[rows]
    # pandas would search for each row in each column.
    taken = _sparse_frame(column.array.to_dense()[rows] for _, column in X.items())
    return taken.set_axis(X.columns, axis=1).set_axis(X.index[rows])


def dense_if_narrow(X: pd.DataFrame) -> pd.DataFrame:
    return X.sparse.to_dense() if X.shape[1] <= WIDE and is_sparse(X) else X


def as_csr(X: pd.DataFrame) -> Any:
    if is_sparse(X):
        return X.sparse.to_coo().tocsr().astype(float)
    return sparse.csr_matrix(X.to_numpy()).astype(float)


def stacked(blocks: Iterable[np.ndarray], wide: bool, shift: bool = True) -> Any:
    """Blocks of columns as one matrix: a sparse one, if they are many and mostly zero.

    `shift` is for models to which moving a column is no change: its usual value becomes zero.
    """
    if not wide:
        return np.hstack(list(blocks))
    if shift:
        blocks = (block - np.median(block[:: len(block) // 200 + 1], axis=0) for block in blocks)
    matrix = sparse.hstack([sparse.csc_matrix(block) for block in blocks], "csc", np.float32)
    return matrix.tocsr() if matrix.nnz < _MAX_DENSITY * np.prod(matrix.shape) else matrix.toarray()


def _sparse_frame(columns: Iterable[np.ndarray]) -> pd.DataFrame:
    arrays = (pd.arrays.SparseArray(column, fill_value=column.dtype.type(0)) for column in columns)
    return pd.DataFrame(dict(enumerate(arrays)), copy=False)
