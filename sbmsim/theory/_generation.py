"""The kernels of population dynamics, which `_population` calls once in each generation.

Beliefs are padded with zeros to whole SIMD registers.
"""

import math
from typing import NamedTuple

import numpy as np

from .._base.checks import Array
from .._base.jit import kernel
from .._base.lanes import LANES, lane, load, spread, store, summed
from .._base.random import GAMMA, below, first_above, uniform

_FLUSH = 1e60  # a product beyond this factor from 1 is moved into a logarithm, before it overflows
_TINY = 1e-30
_MULTIPLIER = np.uint64(6364136223846793005)  # of Knuth's linear congruential generator
_HALF = np.uint64(32)


class Tree(NamedTuple):
    """The law of an item's neighbours on the tree, for the patterns that are drawn one by one."""

    ratio: Array  # [pattern, h]: its probability on that kind of pair, over that on a random pair
    # [h, pattern]: the expected number of an item's pairs that have this pattern or an earlier one,
    # if all of its pairs were of the kind h.
    cumulative: Array
    table: Array  # [pattern, neighbour's class, own class]: `ratio`, padded; empty with two kinds
    shares: Array


class Members(NamedTuple):
    """What is fixed about the new members before their neighbours are drawn."""

    start: Array  # the members of class a are those from start[a] to start[a + 1]
    propensity: Array  # empty if all are 1
    external_field: Array  # [class]: what unlisted pairs take from a log belief, at propensity 1
    field: Array  # [member, class]: what features and weak patterns add to it; empty if nothing
    revealed: float


class _Products(NamedTuple):
    """The product of the factors that each member has received so far."""

    rest: Array  # [member, class]
    logs: Array  # [member, class]: the part that was moved out of `rest`, if the member is flushed
    flushed: Array
    terms: Array  # the neighbours' terms of the mutual information; empty unless it is measured


@kernel
def renewed(
    tree: Tree, pools: Array, members: Members, measured: bool, state: Array
) -> tuple[Array, Array, Array]:
    """Draw the members' neighbours, and combine their messages into beliefs.

    `pools[b]` holds the beliefs of neighbours of class b. Returns the members' beliefs, their
    probabilities of error and, if `measured`, their terms of the mutual information.
    """
    (start, propensity, external_field, field, revealed), shares = members, tree.shares
    r, total, width = len(shares), start[-1], pools.shape[2]
    beliefs, logs, prior = np.empty((total, width)), np.empty((total, r)), np.zeros(width)
    flushed, terms, wrong = np.zeros(total, np.bool_), np.zeros(total * measured), np.empty(total)
    for c in range(r):
        prior[c] = 1
    for p in range(0, width, LANES):
        for i in range(total):
            store(beliefs, i * width + p, load(prior, p))
    products, reach = _Products(beliefs, logs, flushed, terms), np.cumsum(propensity)
    for a in range(r):
        first, stop = start[a], start[a + 1]
        for b in range(r if len(tree.ratio) else 0):
            _receive(tree, pools, a, b, first, stop, reach, products, state)
        own, last_theta, offset, truth = np.empty(r), -1.0, 0.0, 0.0
        for i in range(first, stop):
            theta = propensity[i] if len(propensity) else 1.0
            if flushed[i] or len(field) or theta != last_theta:
                offset, last_theta = -math.inf, -1.0 if flushed[i] else theta
                for c in range(r):
                    own[c] = (field[i, c] if len(field) else 0.0) - theta * external_field[c]
                truth = own[a]  # with the neighbours' part, the log-likelihood of the true classes
                for c in range(r):
                    own[c] += logs[i, c] if flushed[i] else 0.0
                    offset = max(offset, own[c])
                for c in range(r):
                    prior[c] = shares[c] * math.exp(own[c] - offset)
            norm, most = _normalise(beliefs, i, prior), 0.0
            for c in range(r):
                most = max(most, beliefs[i, c])
            wrong[i] = 1 - most
            if measured:
                terms[i] -= offset + math.log(norm) - truth
                terms[i] -= revealed * math.log(beliefs[i, a] + 1e-300)
    return beliefs, wrong, terms


@kernel
def _receive(
    tree: Tree,
    pools: Array,
    a: int,
    b: int,
    first: int,
    stop: int,
    reach: Array,
    products: _Products,
    state: Array,
) -> None:
    """Give the members of class a, from `first` to `stop`, their neighbours of class b.

    Each neighbour goes to a random member, in proportion to its propensity, of which `reach` is the
    running sum. That gives a member a Poisson number, with no branch that is hard to predict. The
    patterns and the old beliefs are dealt out evenly, which lowers the Monte Carlo error.
    """
    (ratio, cumulative, table, shares), (rest, logs, flushed, terms) = tree, products
    r, size, width = pools.shape
    h, pool = a * r + b if len(table) else int(a != b), pools[b]
    low = reach[first - 1] if len(reach) and first else 0.0
    exposure = reach[stop - 1] - low if len(reach) else stop - first
    scale, shift, factor = exposure * shares[b], uniform(state), np.empty(width)
    phase, draw = np.uint64(uniform(state) * 2.0**64), np.uint64(uniform(state) * 2.0**64)
    one, tiny, done = spread(1.0), spread(_TINY), 0
    for x in range(len(ratio)):
        until = int(scale * cumulative[h, x] + shift)
        within, across = spread(ratio[x, 0]), spread(ratio[x, 1])
        # This is the loop below without its inner loops and its rare cases, at which it stops.
        while done < until and width == LANES and not (len(table) or len(reach) or len(terms)):
            i = first + _scaled(draw * _MULTIPLIER + GAMMA, stop - first)
            old = load(pool, _scaled(phase + GAMMA, size) * LANES)
            value = load(rest, i * LANES) * (tiny + old * within + (one - old) * across)
            if not 1 / _FLUSH < lane(summed(value), 0) < _FLUSH:
                break
            store(rest, i * LANES, value)
            phase, draw, done = phase + GAMMA, draw * _MULTIPLIER + GAMMA, done + 1
        while done < until:
            # Steps of the golden ratio visit the pool evenly.
            phase, draw, done = phase + GAMMA, draw * _MULTIPLIER + GAMMA, done + 1
            i, j, sums = first + _scaled(draw, stop - first), _scaled(phase, size), spread(0.0)
            if len(reach):
                i = first_above(reach, first, stop, low + uniform(state) * exposure)
            for p in range(0, width, LANES):
                if len(table):
                    value = tiny
                    for d in range(r):
                        value = value + spread(pool[j, d]) * load(table, (x * r + d) * width + p)
                else:
                    old = load(pool, j * width + p)
                    value = tiny + old * within + (one - old) * across
                store(factor, p, value)
                value = value * load(rest, i * width + p)
                store(rest, i * width + p, value)
                sums = sums + value
            if not 1 / _FLUSH < lane(summed(sums), 0) < _FLUSH:
                for c in range(r):
                    logs[i, c] = (logs[i, c] if flushed[i] else 0.0) + math.log(rest[i, c])
                    rest[i, c] = 1
                flushed[i] = True
            if len(terms):
                twin, both = below(state, size), 0.0
                for c in range(r):
                    both += pools[a, twin, c] * factor[c]
                terms[i] += math.log(both * ratio[x, h]) / 2


@kernel
def _scaled(word: np.uint64, bound: int) -> int:
    """A whole number below `bound`, from the high half of a 64-bit word."""
    return np.int64((word >> _HALF) * np.uint64(bound) >> _HALF)  # type: ignore[return-value]


@kernel
def _normalise(beliefs: Array, i: int, factors: Array) -> float:
    """Multiply belief i by the factors, divide it by its sum, and return that sum."""
    width, sums = len(factors), spread(1e-300)
    for p in range(0, width, LANES):
        sums = sums + load(beliefs, i * width + p) * load(factors, p)
    norm = summed(sums)
    for p in range(0, width, LANES):
        value = load(beliefs, i * width + p) * load(factors, p)
        store(beliefs, i * width + p, value / norm)
    return lane(norm, 0)


@kernel
def recentre(beliefs: Array, factors: Array) -> None:
    """Multiply every belief by the factors, and normalise it."""
    for i in range(len(beliefs)):
        _normalise(beliefs, i, factors)


@kernel
def resample(beliefs: Array, weight: Array, revealed: float, pools: Array, state: Array) -> Array:
    """Fill pools[b] with beliefs of neighbours of class b, and return their means as [b, c].

    A belief is drawn in proportion to its weight on b. A `revealed` share are certain of b instead.
    """
    (r, size, width), count = pools.shape, len(weight)
    means, chosen = np.empty((r, width)), np.empty(size + 1, np.int64)
    for b in range(r):
        total = 1e-300
        for i in range(count):
            total += weight[i] * beliefs[i, b]
        hidden = min(int((1 - revealed) * size + uniform(state)), size)
        # Systematic sampling: member i fills the places from the one that it has reached.
        reached, step = uniform(state), hidden / total
        for at in range(size + 1):
            chosen[at] = 0
        for i in range(count):
            chosen[np.uint64(min(int(reached), size))] = i
            reached += weight[i] * beliefs[i, b] * step
        for p in range(0, width, LANES):
            member, sums = 0, spread(0.0)
            for at in range(hidden):
                member = max(member, chosen[at])
                value = load(beliefs, member * width + p)
                store(pools, (b * size + at) * width + p, value)
                sums = sums + value
            store(means, b * width + p, sums / spread(float(size)))
        for at in range(hidden, size):
            for c in range(width):
                pools[b, at, c] = c == b
        means[b, b] += 1 - hidden / size
    return means
