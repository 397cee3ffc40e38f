"""Argument checks, each with one message."""

import numbers
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

Array = NDArray[Any]

MAX_ITEMS = 2**31 - 1  # items are indexed with 32 bits


def whole(name: str, value: Any, least: int = 1) -> int:
    """`value` as an int. Whole floats, such as 1e5, are accepted."""
    number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (number and float(value).is_integer() and value >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def probability(name: str, value: Any) -> float:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
        raise ValueError(f"{name} must be a probability in [0, 1], not {value!r}")
    return float(value)


def class_count(r: Any, n: int) -> int:
    r = whole("r", r)
    if r > n:
        raise ValueError(f"r = {r} classes cannot be made of n = {n} items")
    return r


def one_of(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}: choose from {', '.join(choices)}")


def mixture_weights(weights: Any, count: int) -> Array:
    """One finite weight for each of `count` annotators; None is uniform."""
    if weights is None:
        return np.ones(count) / count
    try:
        array = np.asarray(weights, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"weights must be a sequence of numbers, not {weights!r}") from None
    if array.shape != (count,):
        raise ValueError(f"weights need one number for each of {count} annotators: got {weights!r}")
    if not np.isfinite(array).all():
        raise ValueError(f"weights must be finite, with no NaN: got {array.tolist()}")
    return array


def fits_in_memory(size: float, what: str, remedy: str) -> None:
    """Refuse, before allocating, work that needs more bytes than the machine has."""
    total = psutil.virtual_memory().total
    if size > total:
        raise MemoryError(
            f"{what} would need about {size / 2**30:,.0f} GiB, and this machine has "
            f"{total / 2**30:,.0f} GiB of memory: {remedy}"
        )
