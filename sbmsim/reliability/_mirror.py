"""Choosing between (prior, p, q) and (1 − prior, q, p), which give a pair's votes the same law."""

import numpy as np

from .._base.checks import Array
from ._fit import critical
from ._paths import Walker
from ._pool import Pool
from ._triangles import triangle_z

TRIANGLES = "triangles"
PRIOR = "the given prior"
MAJORITY = "assuming that most annotators have p > q"


def settle(pool: Pool, gap: Array, prior_sign: float = 0.0) -> tuple[float, str]:
    """The sign to give the gaps p − q, and the rule that chose it.

    `prior_sign` is what a given prior other than ½ says, or 0 if it cannot tell.
    """
    z = 0.0  # counts hold no triangles
    if pool.times is None:
        z = triangle_z(Walker(pool, np.float32), pool.weights(gap), pool.mean[None])
    if abs(z) > critical():
        return float(np.sign(z)), TRIANGLES
    if prior_sign:
        return prior_sign, PRIOR
    strength = gap * np.sqrt(pool.shown.sum(axis=0) / (pool.mean * (1 - pool.mean)))
    return (1.0 if np.tanh(strength / 10).sum() >= 0 else -1.0), MAJORITY
