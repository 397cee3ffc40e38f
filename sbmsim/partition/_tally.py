"""Counting a kernel's operations. The count rides in a second word of its random state."""

import numpy as np

from .._base.checks import Array
from .._base.jit import kernel


def counting(state: Array) -> Array:
    """The same stream, with a count of 0 after it."""
    return np.array([state[0], 0], np.uint64)


@kernel
def tally(state: Array, operations: int) -> None:
    if len(state) > 1:
        state[1] += np.uint64(operations)
