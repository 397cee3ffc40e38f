"""A rough spectral partition that counts its own classes, as a start for local search.

`spectral` makes sure that it has counted every class, by resolving an eigenvalue inside the bulk.
That takes of order n^(1/3) steps. This takes of order log n, and may miss classes with τ < 1.2.
"""

import math

import numpy as np

from .._base.checks import Array
from .._base.lanes import LANES
from ..mixing import Pairs, voted_on
from ._bethe import bethe_operator
from ._block import Operator, block_vectors, chebyshev, random_block, rayleigh_ritz
from ._eigen import top_eigenpairs
from ._embedding import bulk_edge, embed
from ._kmeans import cluster
from ._tiles import tiled_filter

_MOST = 64  # the most eigenvectors that are sought
_SMALL = 1000  # with at most this many items, the eigensolver runs to convergence
# The filter takes this many steps times log n. An outlier's vector grows by √τ a step, and has to
# grow by about √n.
_STEPS = 7
_GROWTH = 100.0  # the most that a vector may grow between two looks at the Ritz values


class Outliers:
    """A search for the eigenvalues above the bulk. It doubles their number until some are not."""

    def __init__(self, pairs: Pairs, state: Array) -> None:
        self._pairs, self._state = pairs, state
        self._wanted = self._found = 0

    def labels(self, most: int = _MOST) -> Array | None:
        """The labels, or None if there is no outlier or there are at least `most`.

        Only in that last case does a later call, with a greater `most`, continue the search.
        """
        n, state = len(self._pairs.start) - 1, self._state
        if self._found < self._wanted or self._wanted >= most:
            return None
        operator = bethe_operator(self._pairs)
        while self._found == self._wanted < most:
            self._wanted = max(2 * self._wanted, LANES)
            if n <= _SMALL:
                values, vectors, _ = top_eigenpairs(operator, min(self._wanted, n), state)
            else:
                values, vectors = _rough_eigenpairs(operator, self._wanted, state)
            self._found = int(np.sum(values > bulk_edge(n)))
        if self._found in (0, self._wanted):
            return None
        points = embed(operator, values, vectors[: self._found])
        return cluster(points, voted_on(self._pairs), self._found + 1, state)


def _rough_eigenpairs(operator: Operator, wanted: int, state: Array) -> tuple[Array, Array]:
    """The top eigenpairs, after a limited number of steps.

    Ritz values never exceed the eigenvalues, so stopping early cannot invent a class.
    """
    n = len(operator.u)
    block, low = random_block(n, wanted // LANES, state), -bulk_edge(n)
    left, filtered = int(_STEPS * math.log(n)), tiled_filter(operator) or chebyshev
    while left:
        steps = filtered(operator, block, low, 1.0, left, _GROWTH)
        values, squares = rayleigh_ritz(operator, block, steps % 2)
        left, low = left - steps, min(low, 1.1 * values[-1])
        if values[-1] - 1 > 2 * math.sqrt(squares.max()):  # all are outliers, and resolved
            break
    return values, block_vectors(block, wanted)
