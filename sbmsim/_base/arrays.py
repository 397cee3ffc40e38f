"""Allocating and reading large arrays inside kernels."""

import mmap
from typing import Any

import numpy as np
from numba import types

from .checks import Array
from .jit import kernel

_HUGE_PAGES = getattr(mmap, "MADV_HUGEPAGE", 0)  # only Linux has it
_PAGE = 2**21
_CACHED = 2**20  # bytes that stay near enough to need no prefetch
_AHEAD = 128  # entries between a prefetch and its use
AHEAD = np.uint64(_AHEAD)

_madvise = types.ExternalFunction("madvise", types.intc(types.intp, types.intp, types.intc))


@kernel
def large(count: int, dtype: Any) -> Array:
    """`np.empty`, on huge pages as NumPy's own would be and numba's is not.

    Without them, reading a large array at random is mostly spent on translating addresses.
    """
    array = np.empty(count, dtype)
    if _HUGE_PAGES and array.nbytes >= _PAGE:
        first = np.int64(array.ctypes.data)
        _madvise(first - first % mmap.PAGESIZE, array.nbytes, _HUGE_PAGES)
    return array


@kernel
def prefetch_until(array: Array, other: Array) -> Any:
    """The entry of `other` up to which a pass should prefetch from `array`, AHEAD entries early."""
    return np.uint64(max(len(other) - _AHEAD, 0) if array.nbytes > _CACHED else 0)
