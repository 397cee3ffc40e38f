"""Passing belief propagation's messages until the beliefs converge.

`propagate` makes a whole run under fixed factors, and `Messages` keeps the messages while the
factors change. In both, the *change* is how far one sweep moves the beliefs, and the *distance* is
how far they are from the classes' shares. Both are root mean squares over the items.
"""

import math
from typing import NamedTuple

import numpy as np

from .._base.arrays import AHEAD, large
from .._base.checks import Array
from .._base.jit import kernel
from .._base.lanes import LANES, load, narrow, padded, prefetch, spread, store, with_padding
from ._factors import Factors, Network
from ._sweep import sweep_once

SWEEPS = 1000  # the default limit
TOLERANCE = 2e-3  # a run has converged when its change is at most this share of its distance
# If only the labels are wanted, a run may also stop once all the change that is still to come is at
# most this share of its distance.
FOR_LABELS = 2e-2
# Close to τ = 1 the beliefs of a finite sample often oscillate for ever, and at times pass through
# states that know nothing of the classes. So a run is damped after _UNDAMPED sweeps, and one that
# never converges answers with the mean of its beliefs over the first AVERAGED sweeps.
_UNDAMPED, _DAMPING = 30, 0.3
AVERAGED = 100
# A run is given up as oscillating if the beliefs move as far in WINDOW sweeps as in the WINDOW
# before, to within the factor STEADY, and the mean change is above CIRCLING times the distance.
WINDOW, STEADY, CIRCLING = 50, 1.5, 0.05
FADED = 1e-4  # the distance below which beliefs count as uninformative
_FINISHED = 100  # with fewer items than this, a run is cheap enough to take to a finer tolerance


class FixedPoint(NamedTuple):
    """Where a run of belief propagation ended."""

    marginals: Array  # [item, class]
    converged: bool
    evidence: float  # the Bethe estimate of the log marginal likelihood, up to a constant


def propagate(
    net: Network,
    factors: Factors,
    shares: Array,
    start: Array,
    sweeps: int,
    scored: bool,
    precision: float = TOLERANCE,
) -> FixedPoint:
    """Pass messages from the beliefs `start`. The evidence is NaN unless it is `scored`."""
    (n, r), beliefs = start.shape, with_padding(start)
    precision = precision if n >= _FINISHED else TOLERANCE / 100
    items = factors.field, factors.propensity, shares
    marginals, converged, evidence = _iterate(net, items, beliefs, sweeps, precision, scored)
    return FixedPoint(np.ascontiguousarray(marginals[:, :r]), converged, evidence)


class Messages:
    """Messages that are kept while the factors change, as they do when a model is being fitted."""

    def __init__(self, start: Array, entries: int) -> None:
        self._r, self._beliefs = start.shape[1], with_padding(start)
        self._incoming, self._sent = np.empty(entries * padded(self._r), np.float32), False

    @property
    def marginals(self) -> Array:
        return self._beliefs[:, : self._r]

    def sweep(
        self, net: Network, items: tuple, count: int, damped: bool, scored: bool = False
    ) -> tuple[float, float]:
        """Make `count` sweeps. Returns the last change over the distance, and the evidence.

        `items` holds the field, the propensities and the shares. The evidence is computed only if
        `scored`.
        """
        given = net, items, self._beliefs, self._incoming
        if not self._sent:
            sweep_once(*given, 0.0, False, False)
            self._sent = True
        for _ in range(count):
            change, distance, evidence = sweep_once(*given, _DAMPING * damped, True, scored)
        return change / distance if distance > FADED**0.5 else 0.0, evidence

    def kinds(self, net: Network, other: Array) -> Array:
        """The posterior of each pair's kind, as [pair, h].

        The one column is the chance of being within a class. With a table, there is a column for
        each two classes.
        """
        return _kinds(net, other, self._beliefs, self._incoming, self._r)


@kernel
def _kinds(net: Network, other: Array, beliefs: Array, incoming: Array, r: int) -> Array:
    """Multiply each pair's factor by its two cavity beliefs, which leave that pair out."""
    (start, reverse, row, weight, silent), width = net, beliefs.shape[1]
    kinds, pair = np.empty((len(other), r * r if len(silent) > 2 else 1), np.float32), 0
    cavity = np.empty(width * len(reverse), np.float32)
    for i in range(len(beliefs)):
        for e in range(start[i], start[i + 1]):
            for p in range(0, width, LANES):
                belief = narrow(load(beliefs, i * width + p) + spread(1e-25))
                reciprocal = load(incoming, e * width + p)
                store(cavity, e * width + p, belief * reciprocal)
    for e in range(len(reverse)):
        if e + AHEAD < len(reverse):
            prefetch(cavity, np.int64(reverse[e + AHEAD]) * width)
        if reverse[e] < e:
            continue
        here, there = e * width, np.int64(reverse[e]) * width
        if len(silent) > 2:
            total = 0.0
            for h in range(r * r):
                a, b = divmod(h, r)
                kinds[pair, h] = (
                    cavity[here + a] * cavity[there + b] * weight[row[e], b * width + a]
                )
                total += kinds[pair, h]
            for h in range(r * r):
                kinds[pair, h] /= total
        else:
            first = second = both = 0.0
            for c in range(r):
                first, second = first + cavity[here + c], second + cavity[there + c]
                both += np.float64(cavity[here + c]) * cavity[there + c]
            same, odds = both / (first * second), 1.0 + weight[row[e], 0]
            kinds[pair, 0] = same * odds / (same * odds + max(1 - same, 0.0))
        pair += 1
    return kinds


@kernel
def _iterate(
    net: Network, items: tuple, beliefs: Array, sweeps: int, precision: float, scored: bool
) -> tuple[Array, bool, float]:
    """The loop of `propagate`. Returns the fields of a `FixedPoint`."""
    n, width = beliefs.shape
    incoming = large(len(net.row) * width, np.float32)
    marginals, converged, last, evidence = np.zeros((n, width)), False, False, math.nan
    before, moved, moved_before = 0.0, 0.0, 0.0
    # Sweep −1 only sends the first messages. If `scored`, one more sweep computes the evidence.
    for sweep in range(-1, sweeps + scored):
        damping = _DAMPING if sweep >= _UNDAMPED else 0.0
        change, distance, evidence = sweep_once(
            net, items, beliefs, incoming, damping, sweep >= 0, last
        )
        if last:
            break
        if sweep < 0:
            continue
        # Changes that shrink by the factor ρ a sweep have ρ / (1 − ρ) times the last still to come.
        to_come = change * change / (before - change) if change < before else math.inf
        tolerance = (1 - damping) * min(TOLERANCE, precision)
        converged = change <= tolerance * distance or to_come <= precision * distance
        converged |= distance < FADED
        share = spread(1.0 if converged else 1 / (sweep + 1))
        for at in range(0, n * width if converged or sweep < AVERAGED else 0, LANES):
            mean = load(marginals, at)
            store(marginals, at, mean + (load(beliefs, at) - mean) * share)
        before, moved, last = change, moved + change, converged or sweep + 1 == sweeps
        if (sweep + 1) % WINDOW == 0:
            is_steady = moved_before / STEADY < moved < moved_before * STEADY
            last |= sweep + 1 >= AVERAGED and is_steady and moved > WINDOW * CIRCLING * distance
            moved_before, moved = moved, 0.0
        if last and not scored:
            break
    return marginals, converged, evidence if scored else math.nan
