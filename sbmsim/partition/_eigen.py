"""Top eigenvectors of a sparse symmetric matrix plus a rank-one term.

The method is Chebyshev-filtered subspace iteration (Zhou, Saad, Tiago and Chelikowsky, 2006). A
block of vectors is multiplied by a polynomial that is small on the bulk of the spectrum and grows
fast above it. The Rayleigh–Ritz procedure then separates the eigenvectors. The polynomial needs no
inner products, and one pass over the matrix serves four vectors.
"""

import math

import numpy as np

from .._base.checks import Array
from .._base.jit import kernel
from .._base.lanes import LANES
from ._block import Operator, block_vectors, chebyshev, random_block, rayleigh_ritz
from ._diagnostics import count_operations
from ._tiles import Filter, tiled_filter

PASSES = 200  # the most rounds of filtering and Rayleigh–Ritz
TOLERANCE = 0.1  # the residual that counts as converged, over the root of the spectral gap
GROWTH = 1e4  # the most that a vector's length may grow in a pass of the filter
# The first pass aims at what is just enough: GROWTH_OF_ONE for one eigenvector, and more for
# several, as the weakest grows slowest. Its vectors all turn the same way, so much beyond
# FIRST_GROWTH single precision would no longer tell them apart.
GROWTH_OF_ONE, FIRST_GROWTH = 50.0, 250.0


def top_eigenpairs(
    operator: Operator, wanted: int, state: Array, resolution: float = 0.0
) -> tuple[Array, Array, bool]:
    """The `wanted` top eigenvalues in falling order, their vectors as rows, and if they converged.

    Eigenvalues within `resolution` of the bulk's edge need not be told from it, which saves time.
    """
    return eigenpairs_and_lowest(operator, wanted, state, resolution)[:3]


def eigenpairs_and_lowest(
    operator: Operator, wanted: int, state: Array, resolution: float
) -> tuple[Array, Array, bool, float]:
    """As `top_eigenpairs`, followed by the lowest Ritz value that was met.

    The filter also amplifies an outlier below the bulk, so that value shows whether there is one.
    """
    n = len(operator.u)
    panels = wanted // LANES + 1  # at least one spare vector, to measure the gap
    if n <= 4 * panels * LANES:
        count_operations(state, n**3)
        return _dense_eigenpairs(operator, wanted)
    block, tiled = random_block(n, panels, state), tiled_filter(operator)
    # Compiled code cannot start threads, so with tiles the loop is interpreted.
    iterate = _iterate.py_func if tiled else _iterate  # type: ignore[attr-defined]
    values, converged, lowest = iterate(operator, block, wanted, resolution, state, tiled)
    return values[:wanted], block_vectors(block, wanted), converged, lowest


@kernel
def _iterate(
    operator: Operator,
    block: Array,
    wanted: int,
    resolution: float,
    state: Array,
    tiled: Filter | None,
) -> tuple[Array, bool, float]:
    """Filter the block until it converges. Returns its Ritz values, a flag, and the lowest met."""
    n, width = len(operator.u), len(block) * LANES
    # This is about the distance between neighbouring eigenvalues at the bulk's edge.
    spacing = max(n ** (-2 / 3), resolution)
    low, high = -1 - spacing, 1 - 2 * spacing  # the interval that the filter damps
    degree, growth = int(8 / math.sqrt(spacing)), min(GROWTH_OF_ONE * wanted**2, FIRST_GROWTH)
    converged, lowest = False, 0.0
    for _ in range(PASSES):
        if tiled is None:
            steps = chebyshev(operator, block, low, high, degree, growth)
        else:
            steps = tiled(operator, block, low, high, degree, growth)
        values, squares = rayleigh_ritz(operator, block, steps % 2)
        # Count the matrix products, and the inner products and rotations of Rayleigh–Ritz.
        count_operations(
            state, width * ((steps + 1) * 2 * (len(operator.other) + n) + 3 * width * n)
        )
        lowest = min(lowest, values[-1])
        weakest, spare, residual = values[wanted - 1], values[wanted], 0.0
        for k in range(wanted):
            residual = max(residual, math.sqrt(squares[k]))
        # The spare vector may still be short of the bulk's edge, which is taken to be 1 at most.
        edge = max(spare, high, min(spare + 2 * math.sqrt(squares[wanted]), 1.0))
        gap = max(weakest - edge, 0.0)
        target = max(TOLERANCE * math.sqrt(gap), 0.25 * spacing)
        if residual <= target and weakest >= high:
            converged = True
            break
        if values[-1] < low:  # an outlier below the bulk has grown too
            low = 1.1 * values[-1]
        if weakest < high + spacing:
            high -= max(1 - high, spacing)
        high = max(high, min(values[-1], weakest - 0.5 * spacing), low + spacing)
        rate = math.acosh(max((2 * weakest - high - low) / (high - low), 1 + spacing))
        degree, growth = 1 + int(math.log(1.5 * max(residual / target, 1)) / rate), GROWTH
    return values, converged, lowest


def _dense_eigenpairs(operator: Operator, wanted: int) -> tuple[Array, Array, bool, float]:
    """As `eigenpairs_and_lowest`, by a full decomposition of a small operator."""
    start, other, weight, u, strength = operator
    lower = np.tril(strength * np.outer(u.astype(float), u), -1)
    lower[other, np.repeat(np.arange(len(u)), np.diff(start))] += weight
    rising, columns = np.linalg.eigh(lower)
    vectors = np.ascontiguousarray(columns.T[::-1][:wanted], np.float32)
    return rising[::-1][:wanted].copy(), vectors, True, rising[0]
