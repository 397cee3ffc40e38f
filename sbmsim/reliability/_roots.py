"""Solving the cycles' equations (λ − u) with_g(u) = with_x(u), of which some roots are false.

λ scales the gaps and u is λ times the prior. Equal classes give a false double root at u = 0, which
unequal ones move up, and noise gives false roots far above the true one. Most of those put p or q
outside [0, 1].
"""

import numpy as np
from numpy.polynomial import Polynomial

from .._base.checks import Array
from ._fit import UnidentifiedError
from ._pool import Pool

NO_FIT = "no reliabilities and prior fit the cycles of votes"
_INSIDE = 1.1
_DISTINCT = 0.03  # in the prior


def solve_closures(
    pool: Pool, gap: Array, level: float, with_x: list[Polynomial], with_g: list[Polynomial]
) -> tuple[float, float]:
    """λ and u: from triangles if the prior is known to be `level`, or else from 4-cycles too."""
    if pool.prior is not None:
        roots = (Polynomial([0, 1 / level - 1]) * with_g[0] - with_x[0]).roots()
        u = roots[np.isreal(roots)].real.max(initial=0)
        if u <= 0:
            raise UnidentifiedError(NO_FIT)
        return u / level, u

    roots = (with_x[0] * with_g[1] - with_x[1] * with_g[0]).roots()
    # With one dominant class the true root is nearly double, and noise can make it complex.
    roots = roots[np.abs(roots.imag) < roots.real]
    roots = roots[(with_x[0](roots.real) > 0) & (with_g[0](roots.real) > 0)]
    real, u = np.isreal(roots), roots.real
    if not real.any():
        raise UnidentifiedError(f"{NO_FIT}, so give r or prior")
    scale = u + with_x[0](u) / with_g[0](u)
    reach = np.array([_reach(pool, gap, *root) for root in zip(scale, u, strict=True)])
    best = np.argmin(np.where(real, reach, np.inf))
    fitting = (u / scale)[reach <= max(reach[best], _INSIDE)]
    if np.ptp(fitting) > _DISTINCT:
        raise UnidentifiedError(
            f"priors of both {fitting.min():.2f} and {fitting.max():.2f} fit the cycles of votes, "
            "as when one class dominates, so give prior"
        )
    return scale[best], u[best]


def _reach(pool: Pool, gap: Array, scale: float, u: float) -> float:
    """How far p or q lies from the mean vote, in units of the room there is; 1 if within it."""
    moves = np.outer([scale - u, -u], gap)
    reach = np.maximum(moves / (1 - pool.mean), -moves / pool.mean).max(axis=0)
    power = gap * pool.weights(gap) * pool.shown.sum(axis=0)
    return float(np.average(np.maximum(reach, 1), weights=power))
