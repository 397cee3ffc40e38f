"""One sweep of belief propagation, with four classes to a SIMD register.

Messages are in single precision, and beliefs in double. Both are padded to whole registers. A
message is stored as its reciprocal, so that leaving it out of a belief takes no division.
"""

import math
from typing import Any

import numpy as np

from .._base.arrays import AHEAD, prefetch_until
from .._base.checks import Array
from .._base.jit import inner_kernel, kernel
from .._base.lanes import LANES, lane, load, narrow, prefetch, spread, store, summed, widen
from ._factors import Network

# A product within a factor _RANGE of 1 can take _CHUNK more messages, each within MAX_ODDS, without
# an overflow.
_RANGE, _CHUNK = 1e30, np.uint64(48)
# The most that the classes' sizes may move a log prior before its exponential is computed anew.
# Within this, three terms of the series are right to 2 parts in 10⁵.
_DRIFT = 0.05


@kernel
def sweep_once(
    net: Network,
    items: tuple,
    beliefs: Array,
    incoming: Array,
    damping: float,
    renew: bool,
    scored: bool,
) -> tuple[float, float, float]:
    """Take the items in turn: update each one's belief if `renew`, and send its messages.

    `items` holds the field, the propensities and the shares. incoming[entry, class] is 1 over the
    message that reaches an item along that entry. Without `renew` there are no earlier messages,
    and `damping` must be 0. Returns the beliefs' RMS change, their RMS distance from the shares,
    and, if `scored`, the Bethe estimate of the evidence.
    """
    given, width, table = (net, items, beliefs, incoming), beliefs.shape[1], len(net.silent) > 2
    if width > LANES or table or scored:
        return _sweep(*given, damping, renew, scored, width, table)
    # The commonest cases get copies of their own, in which constants remove loops and branches.
    # Literals would have numba compile `_sweep` again for each call.
    yes, no = np.bool_(True), np.bool_(False)
    plain = no, np.int64(LANES), no  # for `scored`, `width` and `table`
    if not renew:
        return _sweep(*given, 0.0, no, *plain)
    if damping:
        return _sweep(*given, damping, yes, *plain)
    return _sweep(*given, 0.0, yes, *plain)


@inner_kernel
def _sweep(
    net: Network,
    items: tuple,
    beliefs: Array,
    incoming: Array,
    damping: float,
    renew: Any,
    scored: Any,
    width: Any,
    table: Any,
) -> tuple[float, float, float]:
    (start, reverse, row, weight, silent), (field, propensity, shares) = net, items
    n, r, odds = len(beliefs), len(shares), weight.reshape(-1)
    sizes, centre, prior = np.zeros(width), np.zeros(width), np.zeros(width)
    logs, product, earlier = np.zeros(width), np.empty(width), np.zeros(width)
    belief, cavity = np.empty(width, np.float32), np.empty(width, np.float32)
    for c in range(r):
        centre[c] = shares[c]
    for p in range(0, width, LANES):
        sums = spread(0.0)
        for i in range(n):
            theta = propensity[i] if len(propensity) else 1.0
            sums = sums + spread(theta) * load(beliefs, i * width + p)
        store(sizes, p, sums)
    # Where unlisted pairs favour "same", the classes' sizes can oscillate. A damped run therefore
    # also draws them towards their shares.
    restoring, change, distance = damping * (silent[0] > 0), spread(0.0), spread(0.0)
    kept, parts, evidence = spread(np.float32(damping)), spread(np.float32(0)), 0.0
    horizon, shift, due = prefetch_until(incoming, reverse), 0.0, 0
    # Items with one field and one propensity differ in their priors only through the sizes. So the
    # `prior` that was computed at the `earlier` sizes serves a few more items, with a correction.
    slope, one, half = spread(silent[0] * (1 - restoring)), spread(1.0), spread(0.5)
    alike = len(field) == 1 and not (len(propensity) or table)
    sharing = int(_DRIFT / max(abs(silent[0]), 1e-3)) if alike else 0
    for i in range(n):
        first, end = np.uint64(start[i]), np.uint64(start[i + 1])
        if renew:
            theta, spilt = propensity[i] if len(propensity) else 1.0, False
            for p in range(0, width, LANES):
                store(sizes, p, load(sizes, p) - spread(theta) * load(beliefs, i * width + p))
                value, rest = one, first
                while rest < end:
                    if rest > first and lane(summed(value + one / value), 0) > _RANGE:
                        for k in range(LANES):  # the product so far moves into the log prior
                            logs[p + k] -= math.log(lane(value, k))
                        value, spilt = one, True
                    for e in range(rest, min(rest + _CHUNK, end)):
                        if e < horizon:  # this loop waits on its products, so it has time to spare
                            prefetch(incoming, np.int64(reverse[e + AHEAD]) * width + p)
                        value = value * widen(load(incoming, np.int64(e) * width + p))
                    rest += _CHUNK
                store(product, p, value)
            if i >= due or spilt:
                shift = -math.inf
                due = i if spilt else i + sharing
                for c in range(r):
                    size = sizes[c] + restoring * (n * shares[c] - sizes[c])
                    unlisted = 0.0 if table else silent[0] * size
                    for b in range(r if table else 0):
                        unlisted += silent[c * r + b] * sizes[b]
                    logs[c] += field[i if len(field) > 1 else 0, c] + theta * unlisted
                    shift, earlier[c] = max(shift, logs[c]), sizes[c]
                for c in range(r):
                    prior[c] = math.exp(logs[c] - shift) if logs[c] < shift else 1.0
                    logs[c] = 0.0
            sums = spread(0.0)
            for p in range(0, width, LANES):
                drift = slope * (load(sizes, p) - load(earlier, p))
                corrected = load(prior, p) * (one + drift * (one + half * drift))
                store(product, p, corrected / load(product, p))  # now the unnormalised belief
                sums = sums + load(product, p)
            total = summed(sums)
            for p in range(0, width, LANES):
                now = load(product, p) / total
                step, apart = now - load(beliefs, i * width + p), now - load(centre, p)
                change, distance = change + step * step, distance + apart * apart
                store(beliefs, i * width + p, now)
            if scored:  # each pair, listed or not, is in two items' terms
                evidence += shift + math.log(lane(total, 0))
                for c in range(r):
                    for b in range(r if table else 1):
                        unlisted = silent[c * r + b] * sizes[b] if table else silent[0] * sizes[c]
                        evidence -= theta * beliefs[i, c] * unlisted / 2
            for p in range(0, width, LANES):
                store(sizes, p, load(sizes, p) + spread(theta) * load(beliefs, i * width + p))
        # A tiny belief is added, so that no class is ruled out for good.
        for p in range(0, width, LANES):
            store(belief, p, narrow(load(beliefs, i * width + p) + spread(1e-25)))

        for e in range(first, end):
            if not renew and e < horizon:
                prefetch(incoming, np.int64(reverse[e + AHEAD]) * width)
            here, there = np.int64(e) * width, np.int64(reverse[e]) * width
            for p in range(0, width, LANES):
                more = load(belief, p) * load(incoming, here + p) if renew else load(belief, p)
                store(cavity, p, more)
                parts = (parts + more) if p else more
            norm = summed(parts)
            if scored:
                evidence += math.log(lane(norm, 0)) / 2
            for p in range(0, width, LANES):  # the message is new / norm
                if table:
                    new = spread(np.float32(0))
                    for b in range(r):
                        at = (np.int64(row[e]) * r + b) * width + p
                        new = new + load(weight, at) * spread(cavity[b])
                else:
                    new = norm + load(cavity, p) * spread(odds[row[e]])
                if damping:
                    old = load(incoming, there + p)
                    store(incoming, there + p, norm * old / (new * old + kept * (norm - new * old)))
                else:
                    store(incoming, there + p, norm / new)
    change, distance = summed(change), summed(distance)
    return math.sqrt(lane(change, 0) / n), math.sqrt(lane(distance, 0) / n), evidence
