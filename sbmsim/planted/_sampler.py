"""Drawing classes and votes, in time that follows the votes.

The sampler walks the pairs in order and jumps from one listed pair to the next with geometric
gaps, in two interleaved streams: within classes and across. It then draws the pair's votes given
that there is at least one. The order of the votes therefore says nothing about the classes.
"""

import math
from typing import NamedTuple

import numpy as np

from .._base.arrays import large
from .._base.checks import Array
from .._base.jit import kernel, outer_kernel
from .._base.lanes import prefetch
from .._base.random import below, first_above, geometric, uniform
from ..votes._listing import Listing
from ._law import ACROSS, SAME, PairLaw

_CERTAIN = 50.0  # stands for an infinite hazard: −log(uniform) never reaches it
_BATCH = 512  # pairs found, and their memory requested, before any is read
_GAPS = 128


class Plan(NamedTuple):
    """A model, laid out for drawing. The tables are flat over (truth, state, annotator)."""

    sizes: Array
    annotators: int
    votes: float  # expected in all
    gap: Array  # [h]: the mean of the exponential whose floor is the gap between listed pairs
    first: Array  # cumulative chance of the state and the first annotator to list, given any does
    yes: Array  # chance that a listed vote is 1
    last: Array  # chance that no later annotator lists the pair
    hazard: Array  # −log of the chance that none up to this one does


def plan(law: PairLaw, sizes: tuple[int, ...]) -> Plan:
    listing = law.listing
    with np.errstate(divide="ignore", over="ignore"):
        step = np.minimum(-np.log1p(-listing), _CERTAIN)
        hazard = np.cumsum(step, axis=-1)
        first = np.cumsum((law.weight[..., None] * np.exp(step - hazard) * listing), axis=-1)
        before = np.cumsum(first[..., -1], axis=-1) - first[..., -1]
        first = (first + before[..., None]).reshape(2, -1)
        any_vote = np.minimum(first[:, -1], 1.0)
        gap = np.minimum(1 / np.abs(np.log1p(-any_vote)), 1e300)
    n, within = sum(sizes), sum(size * (size - 1) // 2 for size in sizes)
    pairs = np.array([within, n * (n - 1) // 2 - within], dtype=float)
    return Plan(
        sizes=np.array(sizes, dtype=np.int64),
        annotators=listing.shape[-1],
        votes=float(pairs @ law.mean(listing).sum(axis=-1)),
        gap=gap,
        first=(first / np.where(any_vote > 0, any_vote, 1)[:, None]).ravel(),
        yes=(law.listed[..., 1] / np.where(listing > 0, listing, 1)).ravel(),
        last=np.exp(hazard - hazard[..., -1:]).ravel(),
        hazard=hazard.ravel(),
    )


@outer_kernel
def draw(plan: Plan, state: Array) -> tuple[Listing, Array]:
    """The votes and the truth."""
    truth = _shuffled_classes(plan.sizes, state)
    start = large(len(truth) + 1, np.int64)
    room = int(plan.votes + 6 * math.sqrt(plan.votes * plan.annotators)) + 8 * plan.annotators
    seed = state[0]
    while True:
        out = Listing(start, large(room, np.int32), large(room, np.int32), large(room, np.int8))
        used = _fill(plan, truth, out, state)
        if used >= 0:
            return Listing(start, out.other[:used], out.who[:used], out.vote[:used]), truth
        room *= 2
        state[0] = seed  # the same draws again, so that large samples are not thrown away


@kernel
def _shuffled_classes(sizes: Array, state: Array) -> Array:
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


@kernel
def _refill(gaps: Array, mean: float, state: Array) -> int:
    """Draw gaps ahead of their use, so that no branch waits for a logarithm. Returns how many."""
    geometric(gaps, mean, state)
    return len(gaps)


class _Walk(NamedTuple):
    """Where the two streams of pairs have got to.

    The stream within classes steps along `members`. The one across steps over all later items,
    and those of the same class are dropped afterwards. A class with most of the items would drop
    nearly all, so its stream steps along `outsiders` instead.
    """

    members: Array  # class by class, and then n; members[place[c]:end[c]] are still ahead
    place: Array
    end: Array
    majority: int  # the class with most of the items, or −1
    outsiders: Array  # the items of the other classes, at its end
    ahead: Array  # the gap left over in each stream, and the first outsider still ahead
    gaps: Array  # [h]: drawn ahead
    left: Array  # [h]: how many of those are unused


@kernel
def _begin(plan: Plan, truth: Array, state: Array) -> _Walk:
    n, r = len(truth), len(plan.sizes)
    place, end, ahead = np.empty(r, np.int64), np.empty(r, np.int64), np.empty(3, np.int64)
    total, majority = 0, -1
    for c in range(r):
        total += plan.sizes[c]
        end[c] = place[c] = total
        if 2 * plan.sizes[c] > n + 1:
            majority = c
    members, outsiders, outside = large(n + 1, np.int32), np.empty(n, np.int32), n
    members[n] = n
    for i in range(n - 1, -1, -1):
        place[truth[i]] -= 1
        members[place[truth[i]]] = i
        if majority >= 0 and truth[i] != majority:
            outside -= 1
            outsiders[outside] = i
    gaps, left = np.empty((2, _GAPS), np.int64), np.empty(2, np.int64)
    for h in range(2):
        left[h] = _refill(gaps[h], plan.gap[h], state) - 1
        ahead[h] = gaps[h, left[h]]
    ahead[2] = outside
    return _Walk(members, place, end, majority, outsiders, ahead, gaps, left)


@kernel
def _advance(walk: _Walk, truth: Array, i: int, gap: Array, stops: Array, state: Array) -> int:
    """Walk rows from i on until a few hundred pairs are found. Returns the first row not walked.

    For each row, `stops` gets the length of the first list, the places in `members` that the first
    stream stops at, and the items that the second stops at. Each list is closed by n, so that the
    two merge without a branch. What they point to is prefetched.
    """
    members, place, end, majority, outsiders, ahead, gaps, left = walk
    n, used, left_in, left_out = len(truth), 0, left[SAME], left[ACROSS]
    gaps_in, gaps_out = gaps[SAME], gaps[ACROSS]
    skip_in, skip_out, outside = ahead[SAME], ahead[ACROSS], ahead[2]
    while i < n and used < _BATCH:
        c = truth[i]
        place[c] += 1
        outside += c != majority
        head, used, at = used, used + 1, place[c] + skip_in
        while at < end[c]:
            prefetch(members, at)
            stops[used] = at
            left_in = (left_in or _refill(gaps_in, gap[SAME], state)) - 1
            used, at = used + 1, at + 1 + gaps_in[left_in]
        skip_in, stops[used], stops[head] = at - end[c], n, used - head
        used, at = used + 1, (outside if c == majority else i + 1) + skip_out
        while at < n:
            j = outsiders[at] if c == majority else at
            prefetch(truth, j)
            stops[used] = j
            left_out = (left_out or _refill(gaps_out, gap[ACROSS], state)) - 1
            used, at = used + 1, at + 1 + gaps_out[left_out]
        skip_out, stops[used] = at - n, n
        used, i = used + 1, i + 1
    ahead[SAME], ahead[ACROSS], ahead[2] = skip_in, skip_out, outside
    left[SAME], left[ACROSS] = left_in, left_out
    return i


@kernel
def _fill(plan: Plan, truth: Array, out: Listing, state: Array) -> int:
    """Write the votes and return their number, or −1 if `out` has no room for them."""
    _, annotators, _, gap, first, yes, last, hazard = plan
    start, other, who, vote = out
    n, width = len(truth), len(first) // 2
    walk, stops = _begin(plan, truth, state), np.empty(2 * n + _BATCH + 3, np.int32)
    members, used, walked, at_out = walk.members, 0, 0, 0
    for i in range(n):
        if i == walked:
            walked, at_out = _advance(walk, truth, i, gap, stops, state), -1
        start[i] = used
        at_in, at_out = at_out + 2, at_out + 2 + stops[at_out + 1]
        while True:  # merge the two lists
            j_in, j_out = members[np.uint32(stops[np.uint64(at_in)])], stops[np.uint64(at_out)]
            j, h = min(j_in, j_out), int(j_in >= j_out)
            if j == n:
                break
            at_in, at_out = at_in + 1 - h, at_out + h
            if np.int64(truth[np.uint64(i + h * (j - i))] == truth[i]) + h == 2:
                continue  # the stream across classes stopped at a classmate
            if used + annotators > len(other):
                return -1
            entry, base = h * width, h * width
            if width > 1:
                entry = first_above(first, entry, entry + width, uniform(state))
                if width > annotators:
                    base = entry - entry % annotators
            while True:
                other[used], who[used] = j, entry - base
                vote[used] = 1 if yes[entry] == 1 else uniform(state) < yes[entry]
                used += 1
                u = uniform(state) if annotators > 1 else 0.0
                if u <= last[entry]:
                    break
                reach = hazard[entry] - math.log(u)
                entry = first_above(hazard, entry + 1, base + annotators, reach)
    start[n] = used
    return used
