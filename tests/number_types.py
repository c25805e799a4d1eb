"""A column of numbers in each of the types that people's tables have."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

DECIMAL = pd.ArrowDtype(pa.decimal128(9, 3))
FRACTIONAL = [
    *("float64", "float32", "float16", "Float32", "Float64", "Sparse[float32]"),
    *("float[pyarrow]", "double[pyarrow]", DECIMAL),
    *("category", "object", Decimal, np.float32, "mixed"),
]
if int(pa.__version__.partition(".")[0]) >= 27:
    # Older versions, such as 17, cannot fill the gaps of such a column.
    FRACTIONAL.append("halffloat[pyarrow]")
WHOLE = ["int8", "uint8", "uint64", "Int8", "UInt16", "int8[pyarrow]", "Sparse[int8]"]


def numbers(texts, kind):
    """`None` is a missing value."""

    def objects(make):
        return pd.Series([each if each is None else make(each) for each in texts], dtype=object)

    if kind is DECIMAL:
        return objects(Decimal).astype(kind)
    if isinstance(kind, type):
        return objects(kind)
    if kind == "mixed":
        return objects(lambda each: Decimal(each) if each == texts[0] else float(each))
    return objects(float).astype(float).astype(kind)
