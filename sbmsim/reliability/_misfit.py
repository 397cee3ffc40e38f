"""Tests of a fit's assumptions that look beyond single pairs."""

import math

import numpy as np
import scipy

from ._fit import LEVEL, Fit, critical
from ._paths import Walker
from ._pool import Pool
from ._priors import means
from ._triangles import close, coverage, field, times


def uneven(pool: Pool, fit: Fit) -> bool:
    """Whether items' summed scores vary more than they can in equal classes."""
    gap = fit.p - fit.q
    scores = field(pool, pool.weights(gap), means(pool, gap, fit.prior))
    rows, own, expected = (
        pool.ends @ f.excess + (f.constant * (pool.size - 1))[pool.item_task]
        for f in (scores, times(pool, scores, scores), coverage(pool, gap * pool.weights(gap)))
    )
    listed = pool.ends @ np.ones(len(pool.i))
    used = (expected > 0) & ((listed > 1) | (pool.implicit.sum(axis=1) > 0)[pool.item_task])
    if not own[used].any():
        return False
    surplus = (rows**2 - own)[used] / expected[used] / np.mean(own[used] / expected[used])
    # Rare votes give the sum a longer tail than the chi-squared law's, hence the stricter level.
    return bool(scipy.special.chdtrc(used.sum(), max(np.sum(1 + surplus), 0)) < LEVEL / 100)


def triangles_fall_short(pool: Pool, fit: Fit) -> bool:
    """Whether pairs that close a path within a class get fewer 1-votes than the fit's p says.

    Weighted by the paths of vote − q, the mean of vote − q is p − q, whatever the classes' sizes.
    """
    walker, gap, variance = Walker(pool), fit.p - fit.q, pool.mean * (1 - pool.mean)
    weight = gap / variance
    scores = field(pool, weight, fit.q[None])
    (paths,), (squares,) = walker(scores, 2), walker(times(pool, scores, scores), 2)
    found, expected = (close(pool, f, paths) for f in (scores, coverage(pool, weight * gap)))
    # Each triangle enters three times. The noise of a vote is taken at its greatest.
    spread = weight**2 * np.maximum(fit.p * (1 - fit.p), variance) + weight**2 * gap**2
    noise = coverage(pool, spread)
    on_listed = (noise.excess + noise.constant[pool.task]) @ paths.pair**2
    error = math.sqrt(3 * max(on_listed, close(pool, noise, squares), 0))
    power = weight * pool.shown.sum(axis=0)
    error += abs(expected) * math.sqrt(max(power @ fit.blend(1, -1) @ power, 0)) / (power @ gap)
    return expected - found > critical() * error
