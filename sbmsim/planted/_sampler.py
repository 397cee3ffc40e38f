"""Drawing the classes and the marks, in time that follows the number of items and marks.

The sampler takes the items in order. Along each stream of `_plan` it jumps from one candidate pair
to the next with geometric gaps, as Batagelj and Brandes do for a random graph. It sorts an item's
candidates, draws each one's marks given that there is at least one, and thins them to the true
propensities. Because of the sorting, the order of the marks says nothing about the classes.

Indices are cast to unsigned integers so that numba leaves out its test for a negative index.

Batagelj, V., Brandes, U. (2005). Efficient generation of large random networks. Physical
Review E 71, 036113.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from .._base.arrays import large
from .._base.checks import Array
from .._base.jit import kernel
from .._base.lanes import prefetch
from .._base.random import below, exponentials, first_above, uniform
from ..votes import Listing
from ._plan import Plan, Streams

_BATCH = 512  # this many candidates are found, and prefetched, before any is read
_DRAWS = 128  # exponentials that are drawn at a time
_ROW = 2**31 - 1  # the bits of a candidate's key that hold its row of the tables


class Marks(NamedTuple):
    """The listed marks, sorted by pair.

    Item i's marks with later items are entries start[i] to start[i + 1] of `other` and `mark`.
    """

    start: Array  # int64
    other: Array  # int32
    mark: Array  # int32


def draw(plan: Plan, state: Array) -> tuple[Marks, Array]:
    """Draw one sample, and return its marks and the items' classes."""
    truth, annotators = _shuffled_classes(plan.streams.sizes, state), len(plan.candidates.span)
    start = np.empty(len(truth) + 1, np.int64)
    capacity = int(plan.votes + 6 * math.sqrt(plan.votes * annotators)) + 8 * annotators
    seed = state[0]
    while True:
        out = Marks(start, np.empty(capacity, np.int32), np.empty(capacity, np.int32))
        used = _fill(plan, truth, out, state)
        if used >= 0:
            return Marks(start, out.other[:used], out.mark[:used]), truth
        capacity *= 2
        state[0] = seed  # fresh draws would bias the law against samples with many marks


@kernel
def as_listing(marks: Marks, owner: Array, yes: Array) -> Listing:
    """Split each mark into its annotator and its vote. The annotators overwrite `marks.mark`."""
    start, other, who = marks
    vote = large(len(who), np.int8)
    for e in range(len(who)):
        mark = np.uint32(who[e])
        who[e], vote[e] = owner[mark], yes[mark]
    return Listing(start, other, who, vote)


@kernel
def _shuffled_classes(sizes: Array, state: Array) -> Array:
    """Each item's class, in random order, by a Fisher–Yates shuffle."""
    n = 0
    for size in sizes:
        n += size
    truth = large(n, np.int32)
    i = 0
    for c in range(len(sizes)):
        for _ in range(sizes[c]):
            j = below(state, i + 1)
            truth[i] = truth[j]
            truth[j] = c
            i += 1
    return truth


class _Cursors(NamedTuple):
    """How far the streams have got.

    Each stream steps along a list of items, which is one group of a class or of a pool.
    """

    members: Array  # the lists, end to end; members[place[l]:end[l]] are list l's later items
    place: Array
    end: Array
    skip: Array  # [pool, group, stream]: the part of the last jump that carries to the next item
    draws: Array  # exponentials, drawn ahead so that no branch waits for a logarithm
    left: Array  # how many of those are unused


@kernel
def _first_cursors(streams: Streams, truth: Array, state: Array) -> _Cursors:
    """Sort the items into their lists, and draw each stream's first jump."""
    sizes, pool, group, gap, _ = streams
    n, r, (pools, groups, _) = len(truth), len(sizes), gap.shape
    end = np.zeros((r + pools) * groups, np.int64)
    for c in range(r if groups == 1 else 0):
        end[c] = sizes[c]
        end[r + pool[c]] += sizes[c]
    for i in range(n if groups > 1 else 0):
        end[truth[i] * groups + group[i]] += 1
        end[(r + pool[truth[i]]) * groups + group[i]] += 1
    place, total = np.empty(len(end), np.int64), 0
    for at in range(len(end)):
        total += end[at]
        end[at] = place[at] = total
    # If one list holds all the items it is not stored, since its item at place n + j is just j.
    whole = pools * groups == 1
    members = large(n if whole else 2 * n, np.int32)
    for i in range(n - 1, -1, -1):
        for part in range(1 if whole else 2):
            at = (r + pool[truth[i]] if part else truth[i]) * groups + (groups > 1 and group[i])
            place[at] -= 1
            members[place[at]] = i
    place[-1] -= n * whole
    skip, draws = np.empty(gap.size, np.int64), np.empty(_DRAWS)
    for at, mean in enumerate(gap.reshape(-1)):
        skip[at] = int(min(-math.log(uniform(state)) * mean, 2.0**62))
    return _Cursors(members, place, end, skip, draws, np.zeros(1, np.int64))


@kernel
def _advance(
    streams: Streams,
    cursors: _Cursors,
    truth: Array,
    i: int,
    keys: Array,
    ends: Array,
    state: Array,
) -> int:
    """Find the candidates of items i, i + 1, … until there are a few hundred.

    Returns the number of items that were covered. Each candidate gets an entry of `keys`, with its
    place in `members` in the high bits and its row of the tables in the low 31. An item's keys form
    one rising run for each stream, and stop at that item's entry of `ends`.
    """
    sizes, pool, group, gap, row = streams
    members, place, end, skip, draws, _ = cursors
    n, r, (_, groups, count), left = len(truth), len(sizes), gap.shape, cursors.left[0]
    means, rows, used, walked = gap.reshape(-1), row.reshape(-1), 0, 0
    while i + walked < n and max(used, walked) < _BATCH:
        c, g = truth[i + walked], group[i + walked] if groups > 1 else 0
        place[c * groups + g] += 1
        place[(r + pool[c]) * groups + g] += 1
        for s in range(count):
            stream = np.uint64((pool[c] * groups + g) * count + s)
            along = np.uint64((c if s < groups else r - 1) * groups + s)
            at, stop, mean = place[along] + skip[stream], end[along], means[stream]
            while at < stop:
                if stop <= len(members):
                    prefetch(members, at)
                else:
                    prefetch(truth, at - n)
                keys[np.uint64(used)] = at << 31 | rows[stream]
                if not left:
                    left = exponentials(draws, state)
                used, left = used + 1, left - 1
                at += 1 + int(min(draws[np.uint64(left)] * mean, 2.0**62))
            skip[stream] = at - stop
        ends[walked], walked = used, walked + 1
    cursors.left[0] = left
    return walked


@kernel
def _resolve(members: Array, truth: Array, first: int, keys: Array, ends: Array) -> None:
    """Replace the places in `keys` by items, and drop those of the same class met through a pool.

    `ends` has an entry for each item from `first` on, and is updated to match.
    """
    n, used, low = len(truth), 0, 0
    for k in range(len(ends)):
        own = truth[np.uint64(first + k)]
        for e in range(np.uint64(low), np.uint64(ends[k])):
            at = keys[e] >> 31
            listed = np.int64(members[np.uint64(min(at, len(members) - 1))])
            j = listed + (at >= len(members)) * (at - n - listed)
            keys[np.uint64(used)] = j << 31 | keys[e] & _ROW
            used += (at < n) | (truth[np.uint64(first + (at >= n) * (j - first))] != own)
        low, ends[k] = ends[k], used


@kernel
def _merge_runs(keys: Array, low: int, high: int, spare: Array) -> None:
    """Sort keys[low:high], which consists of a few rising runs, by merging them in turn."""
    middle = low + 1
    while middle < high and keys[np.uint64(middle)] > keys[np.uint64(middle - 1)]:
        middle += 1
    while middle < high:
        count = 0
        while True:
            spare[np.uint64(count + 1)] = keys[np.uint64(middle + count)]
            count += 1
            if middle + count == high or keys[np.uint64(middle + count)] < spare[np.uint64(count)]:
                break
        a, b, middle = middle - 1, count, middle + count
        while b:  # merge from the largest key down, with no branch that is hard to predict
            x, y = keys[np.uint64(max(a, low))] if a >= low else -1, spare[np.uint64(b)]
            keys[np.uint64(a + b)] = max(x, y)
            a, b = a - (x > y), b - (x <= y)


@kernel
def _fill(plan: Plan, truth: Array, out: Marks, state: Array) -> int:
    """Write the marks and return their number, or −1 if `out` cannot hold them."""
    first, last, hazard, keep, jointly, width, answer, span = plan.candidates
    (start, other, mark), propensity = out, plan.propensity
    n, annotators, marks = len(truth), len(span), span[-1, 1]
    only = span[0, 0]
    is_graph = width == 1 and marks == only + 1 and not len(propensity)
    cursors, ends = _first_cursors(plan.streams, truth, state), np.empty(_BATCH, np.int64)
    keys, spare = np.empty(2 * n + _BATCH, np.int64), np.empty(n + 1, np.int64)
    used = base_item = walked = low = int64(0)  # a literal 0 would have callees compiled twice
    for i in range(n):
        if i == base_item + walked:
            base_item, low = i, 0
            walked = _advance(plan.streams, cursors, truth, i, keys, ends, state)
            _resolve(cursors.members, truth, i, keys, ends[:walked])
        start[i], high = used, ends[i - base_item]
        _merge_runs(keys, low, high, spare)
        if is_graph and used + high - low <= len(other):  # as below, where nothing is left to draw
            for e in range(np.uint64(low), np.uint64(high)):
                other[np.uint64(used)], mark[np.uint64(used)], used = keys[e] >> 31, only, used + 1
            low = high
        for e in range(np.uint64(low), np.uint64(high)):
            if used + annotators > len(other):
                return -1
            # `law` indexes a row at first, and a (row, state) once the state has been drawn.
            j, law = keys[e] >> 31, keys[e] & _ROW
            entry = law * width
            if width > 1:
                entry = first_above(first, entry, entry + width, uniform(state))
                if width > annotators:
                    law = entry // annotators
            thinning = uniform(state) if len(propensity) else 0.0
            while True:  # draw this annotator's mark, and jump to the next who lists the pair
                k = np.uint64(entry - law * annotators)
                found, stop = span[k, 0], span[k, 1]
                if stop - found > 1:
                    at = law * marks
                    found = first_above(answer, at + found, at + stop, uniform(state)) - at
                other[np.uint64(used)], mark[np.uint64(used)] = j, found
                if len(propensity):
                    used += thinning < keep[entry] * propensity[i] * propensity[j]
                    thinning = thinning if jointly else uniform(state)
                else:
                    used += 1
                u = uniform(state) if annotators > 1 else 0.0
                if annotators == 1 or u <= last[entry]:
                    break
                reach = hazard[entry] - math.log(u)
                entry = first_above(hazard, entry + 1, (law + 1) * annotators, reach)
        low = high
    start[n] = used
    return used
