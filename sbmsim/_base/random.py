"""Random numbers inside kernels: SplitMix64, whose whole state is one word held in an array."""

import math

import numpy as np

from .checks import Array
from .jit import kernel

Rng = int | np.random.Generator | np.random.SeedSequence | None

GAMMA = np.uint64(0x9E3779B97F4A7C15)


def streams(rng: Rng, count: int = 1) -> Array:
    """The states of `count` independent streams, drawn from a seed or a Generator."""
    return np.random.default_rng(rng).integers(2**64, size=count, dtype=np.uint64)


@kernel
def uniform(state: Array) -> float:
    """A draw from the open interval (0, 1)."""
    z = state[0] + GAMMA
    state[0] = z
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def below(state: Array, bound: int) -> int:
    """A whole number from 0 to bound − 1."""
    return int(uniform(state) * bound)


@kernel
def normal(state: Array) -> float:
    return math.sqrt(-2 * math.log(uniform(state))) * math.cos(2 * math.pi * uniform(state))


@kernel
def first_above(rising: Array, low: int, high: int, value: float) -> int:
    """The first index in [low, high) whose entry exceeds `value`, or else high − 1."""
    high -= 1
    while low < high:
        middle = (low + high) >> 1
        above = rising[middle] > value
        high = middle if above else high
        low = low if above else middle + 1
    return low
