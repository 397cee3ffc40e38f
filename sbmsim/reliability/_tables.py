"""Tables that are dense for a few annotators and sparse for a crowd."""

from typing import Any

import numpy as np
from scipy import sparse

from .._base.checks import Array

Table = Any  # a NumPy array or a SciPy sparse array


def table(rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> Table:
    if shape[0] * shape[1] > max(8 * len(values), 10_000):
        return sparse.csr_array((values, (rows, columns)), shape)
    dense = np.zeros(shape)
    dense[rows, columns] = values
    return dense


def side_by_side(*parts: Table) -> Table:
    if any(map(sparse.issparse, parts)):
        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.hstack(parts)


def gram(left: Table, weight: Array | None = None, right: Table | None = None) -> Array:
    """Σ over the rows of weight × leftᵀ right, as a dense array."""
    right = left if right is None else right
    return dense(left.T @ (right if weight is None else right * weight[:, None]))


def dense(values: Table) -> Array:
    return values.toarray() if sparse.issparse(values) else values
