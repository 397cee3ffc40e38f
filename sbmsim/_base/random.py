"""Random numbers inside kernels, from the SplitMix64 generator.

Its whole state is one 64-bit word, which is held in an array so that a kernel can advance it.

Steele, G. L., Lea, D., Flood, C. H. (2014). Fast splittable pseudorandom number generators.
OOPSLA.
"""

import math

import numpy as np

from .checks import Array
from .jit import kernel

Rng = int | np.random.Generator | np.random.SeedSequence | None

GAMMA = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.float64(1).view(np.uint64)
_ROOT_HALF = np.float64(0.5**0.5).view(np.int64)


def streams(rng: Rng, count: int = 1) -> Array:
    """The states of `count` independent streams, drawn from a seed or a Generator."""
    return np.random.default_rng(rng).integers(2**64, size=count, dtype=np.uint64)


@kernel
def uniform(state: Array) -> float:
    """A draw from the open interval (0, 1)."""
    state[0] += GAMMA
    return _draw(state[0])


@kernel
def _draw(z: np.uint64) -> float:
    """Scramble a state into a number in (0, 1)."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    # The top 52 bits become the fraction of a number in [1, 2). Unlike a cast, this vectorises.
    fraction = (z ^ (z >> np.uint64(31))) >> np.uint64(12)
    return np.uint64(fraction | _ONE).view(np.float64) - (1 - 2.0**-53)


@kernel
def exponentials(out: Array, state: Array) -> int:
    """Fill `out` with exponential draws of mean 1, and return how many.

    The logarithm is computed by a series, to double precision, since a call of `math.log` would
    keep the loop from being vectorised.
    """
    first = state[0] + GAMMA
    state[0] += np.uint64(len(out)) * GAMMA
    for k in range(len(out)):
        out[k] = _draw(first + np.uint64(k) * GAMMA)
    for k in range(len(out)):
        bits = np.float64(out[k]).view(np.int64)
        power = (bits - _ROOT_HALF) >> 52
        rest = np.int64(bits - (power << 52)).view(np.float64)  # between √½ and √2
        s, series = (rest - 1) / (rest + 1), 0.0
        for odd in range(21, 0, -2):
            series = series * (s * s) + 2 / odd
        out[k] = -(power * math.log(2) + s * series)
    return len(out)


@kernel
def below(state: Array, bound: int) -> int:
    """A uniform draw of a whole number from 0 to bound − 1."""
    return int(uniform(state) * bound)


@kernel
def normal(state: Array) -> float:
    """A standard normal draw, by the Box–Muller transform."""
    return math.sqrt(-2 * math.log(uniform(state))) * math.cos(2 * math.pi * uniform(state))


@kernel
def first_above(rising: Array, low: int, high: int, value: float) -> int:
    """By bisection, the first index in [low, high) whose entry exceeds `value`, or else high − 1.

    On cumulative probabilities and a uniform `value`, this draws from a discrete law.
    """
    high -= 1
    while low < high:
        middle = (low + high) >> 1
        above = rising[middle] > value
        high = middle if above else high
        low = low if above else middle + 1
    return low
