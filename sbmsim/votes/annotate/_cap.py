"""Capping the degree of a graph."""

import numpy as np

from ..._base.checks import Array
from ..._base.jit import kernel


@kernel
def within_cap(i: Array, j: Array, order: Array, room: Array) -> Array:
    """Which pairs are kept, if they are taken in this order while both ends have room."""
    kept = np.zeros(len(i), np.bool_)
    for k in order:
        if room[i[k]] and room[j[k]]:
            room[i[k]] -= 1
            room[j[k]] -= 1
            kept[k] = True
    return kept
