"""Whether scores show structure round triangles, and what each annotator adds to it."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from .._base.checks import Array
from .._base.jit import kernel
from ._paths import Field, Paths, Walker
from ._pool import Pool

T = TypeVar("T", Field, Paths)


def field(pool: Pool, weight: Array, centre: Array) -> Field:
    """The scores Σ weight × (vote − centre), for centre[task, annotator]."""
    return _mix(pool, weight * (1 - centre), -weight * centre)


def coverage(pool: Pool, weight: Array) -> Field:
    """The summed weight of the annotators who answered each pair."""
    return _mix(pool, weight, weight)


def _mix(pool: Pool, yes: Array, no: Array) -> Field:
    silent = pool.implicit * no
    values = np.stack([no - silent, yes - silent], axis=-1).ravel()
    return Field(_by_pair(pool.pair, pool.slot, values, len(pool.i)), silent.sum(axis=1))


@kernel
def _by_pair(pair: Array, slot: Array, values: Array, pairs: int) -> Array:
    sums = np.zeros(pairs)
    for e in range(len(pair)):
        sums[pair[e]] += values[slot[e]]
    return sums


def combine(factors: Sequence[float], terms: Sequence[T]) -> T:
    """Σ factor × term."""
    parts = zip(*terms, strict=True)
    return type(terms[0])._make(sum(map(np.multiply, factors, part)) for part in parts)


def times(pool: Pool, left: Field, right: Field) -> Field:
    """The product, pair by pair."""
    a, b = left.constant[pool.task], right.constant[pool.task]
    return Field(
        left.excess * (right.excess + b) + a * right.excess, left.constant * right.constant
    )


def close(pool: Pool, scores: Field, paths: Paths) -> float:
    """The sum over all pairs of the score times the paths. It counts an ℓ-cycle ℓ times."""
    return float(scores.excess @ paths.pair + scores.constant[pool.item_task] @ paths.item / 2)


def weigh(pool: Pool, paths: Paths) -> tuple[Array, Array]:
    """`pool.ones` and `pool.shown`, with each pair counted as much as its paths."""
    ones, listed = pool.tally(paths.pair[pool.pair])
    every = np.bincount(pool.item_task, paths.item) / 2
    return ones, np.where(pool.implicit, every[:, None], listed)


def triangle_z(walker: Walker, weight: Array, centre: Array) -> float:
    """The sum over triangles of the product of scores, over its spread if there are no classes."""
    pool = walker.pool
    scores = field(pool, weight, centre)
    squares = [times(pool, scores, scores)]
    if pool.implicit.any():  # few links may close no triangle, and would then seem to have no noise
        squares.append(coverage(pool, weight**2 * pool.mean * (1 - pool.mean)))
    signal, *variances = (close(pool, f, walker(f, 2)[0]) / 3 for f in (scores, *squares))
    return signal / math.sqrt(max(variances)) if max(variances) > 0 else 0.0
