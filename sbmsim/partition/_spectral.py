import math
from typing import Any

import numpy as np

from .._base.checks import Array, class_count, whole
from .._base.jit import kernel, outer_kernel
from .._base.memory import fits_in_memory
from .._base.random import Rng, streams
from ..mixing._scores import Pairs, as_pairs, voted_on
from ._bethe import bethe_operator
from ._convergence import report
from ._eigen import Operator, top_eigenpairs
from ._kmeans import cluster
from ._tally import counting

FLOOR = 0.1  # added to λ² − 1, whose differences are only noise close to the bulk


def spectral(
    scores: Any, r: int | None = None, rng: Rng = None, *, max_classes: int = 128
) -> Array:
    """Partition by the weighted Bethe Hessian, which works down to τ = 1 at bounded degree.

    `scores` is the result of `mix`, or any symmetric matrix, with positive for "same". It is
    centred here, and scores too large for the method are clipped. Without r, one class is added
    for each eigenvalue outside the bulk, so scores that show no structure give a single class;
    finding more than `max_classes` is an error. Classes of three or four items do not stand out of
    the bulk even without noise, so give r for those.
    """
    labels, converged = _solve(as_pairs(scores), r, max_classes, streams(rng))
    report(converged, "the eigensolver")
    return labels.astype(np.int64)


def spectral_operations(
    scores: Any, r: int | None = None, rng: Rng = None, *, max_classes: int = 128
) -> int:
    """Run `spectral`, and return the multiply-adds that its eigensolver and k-means made.

    They are counted as the loops run, so the number is the same on a busy machine. Building the
    Bethe Hessian, a bounded number of passes over the pairs, is left out.
    """
    state = counting(streams(rng))
    report(_solve(as_pairs(scores), r, max_classes, state)[1], "the eigensolver")
    return int(state[1])


def _solve(pairs: Pairs, r: int | None, max_classes: int, state: Array) -> tuple[Array, bool]:
    n = len(pairs.start) - 1
    r = _count_classes(pairs, whole("max_classes", max_classes), state) if r is None else r
    r = class_count(r, n)
    fits_in_memory(16 * n * r, f"{r:,} eigenvectors of {n:,} items", "ask for fewer classes")
    return spectral_labels(pairs, r, state)


@outer_kernel
def spectral_labels(pairs: Pairs, r: int, state: Array) -> tuple[Array, bool]:
    operator = bethe_operator(pairs)
    values, vectors, converged = top_eigenpairs(operator, max(r - 1, 1), state)
    return cluster(embed(operator, values, vectors), voted_on(pairs), r, state), converged


@kernel
def embed(operator: Operator, values: Array, vectors: Array) -> Array:
    """Turn eigenvectors into the items' coordinates, in place."""
    for k in range(len(vectors)):
        # A vector counts as far as it stands out of the bulk, or k-means would rather split a
        # large class along a weak one.
        strength = np.float32(math.sqrt(max(values[k] ** 2 - 1, 0.0) + FLOOR))
        for i in range(len(operator.u)):
            vectors[k, i] *= strength * operator.u[i]
    return vectors


def bulk_edge(n: int) -> float:
    """About the 99th percentile of a Tracy–Widom edge."""
    return 1 + min(n ** (-2 / 3), 0.05)


def _count_classes(pairs: Pairs, most: int, state: Array) -> int:
    n = len(pairs.start) - 1
    operator = bethe_operator(pairs)
    edge, wanted = bulk_edge(n), 3
    while True:
        wanted = min(wanted, most, n)
        values, _, converged = top_eigenpairs(operator, wanted, state)
        if values[-1] <= edge:
            report(converged, "the eigensolver that counts classes")
            return 1 + int(np.sum(values > edge))
        if wanted == min(most, n):
            raise ValueError(f"found more than {most} classes: give r, or raise max_classes")
        wanted = 2 * wanted + 1
