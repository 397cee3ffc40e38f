"""Sampling and scoring a batch of trials' pairs.

This is the scheme of `planted._sampler`, with all gaps drawn at once. Items are in class order:
no step after this one looks at an item's position.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...mixing._rule import Rule
from ...partition._messages import message_pairs
from ...planted._law import ACROSS, SAME
from ...planted._sampler import Plan
from .backend import Backend

# Each use of random numbers has its own stretch of a trial's stream, this many draws long.
STRETCH = 2**40
EIGEN_DRAWS, KMEANS_DRAWS, _GAP_DRAWS, _VOTE_DRAWS = (k * STRETCH for k in (0, 1, 2, 4))
MOVE_DRAWS = -(2**20) * STRETCH  # behind the start, as the votes' stretches have no fixed end


class Graph(NamedTuple):
    """The listed pairs of all trials, from both ends, as a CSR matrix over the nodes."""

    n: int
    start: Any
    row: Any
    column: Any
    reverse: Any  # the entry of the same pair seen from the other end
    excess: Any  # float32: the score minus `constant`; a weighted sum is scaled to fit
    constant: float
    voted: Any  # [trial, item]


def sample(device: Backend, plan: Plan, rule: Rule, keys: Any, for_messages: bool) -> Graph:
    """With `for_messages`, a dense model's unlisted pairs are listed too, as BP needs."""
    xp, n, trials = device.xp, int(plan.sizes.sum()), len(keys)
    silent = float(_score(np, rule.silent[None], rule.classes)[0])
    unit = 1.0 if rule.classes else float(np.abs(rule.gain).max() or 1)
    every = for_messages and message_pairs(n, int(plan.votes), silent) == n * (n - 1) // 2
    item, end = np.arange(n), np.repeat(np.cumsum(plan.sizes), plan.sizes)
    voted, parts = xp.zeros(trials * n, bool), []
    for h, first, last in ((SAME, item + 1, end), (ACROSS, end, n)):
        # The pairs of one kind are numbered row by row; row i's start at offset[i].
        total = int(np.sum(last - first))
        offset = np.cumsum(last - first) - (last - first)
        layout = xp.asarray(offset), xp.asarray(first - offset)
        trial, place = _listed(device, keys, total, plan.gap[h], _GAP_DRAWS + h * STRETCH)
        score = _vote(device, plan, rule, h, keys[trial], _VOTE_DRAWS + h * 2**62, place)
        excess = ((score - silent) / unit).astype(xp.float32)
        ends = _nodes(xp, n, trial, place, *layout)
        voted[ends[0]] = voted[ends[1]] = True
        if every and total:
            listed, excess = excess, xp.zeros(trials * total, xp.float32)
            excess[trial * total + place] = listed
            number = xp.arange(trials * total)
            ends = _nodes(xp, n, number // total, number % total, *layout)
        parts.append((*ends, excess))
    i, j, excess = (xp.concatenate(part) for part in zip(*parts, strict=True))
    row = xp.concatenate((i, j))
    order = xp.argsort(row, kind="stable")
    row, column = row[order], xp.concatenate((j, i))[order]
    pair, reverse = order % max(len(i), 1), None
    if for_messages:
        place = xp.empty(len(order), xp.int64)
        place[order] = xp.arange(len(order))
        reverse = place[xp.where(order < len(i), order + len(i), pair)]
    start = xp.searchsorted(row, xp.arange(trials * n + 1, dtype=xp.int32))
    return Graph(n, start, row, column, reverse, excess[pair], silent, voted.reshape(-1, n))


def subset(xp: Any, graph: Graph, keep: Any) -> tuple[Graph, Any]:
    """The graph of the trials marked in `keep`, and which entries are theirs."""
    n, trial = graph.n, graph.row // graph.n
    kept, shift = keep[trial], (xp.cumsum(~keep) * n).astype(xp.int32)[trial]
    row, column = (graph.row - shift)[kept], (graph.column - shift)[kept]
    reverse, voted = (xp.cumsum(kept) - 1)[graph.reverse[kept]], graph.voted[keep]
    start = xp.searchsorted(row, xp.arange(voted.size + 1, dtype=xp.int32))
    parts = start, row, column, reverse, graph.excess[kept]
    return Graph(n, *parts, graph.constant, voted), kept


def _listed(device: Backend, keys: Any, total: int, gap: float, draws: int) -> tuple[Any, Any]:
    """The trial and the number of each listed pair, among `total` pairs a trial."""
    xp, expected = device.xp, total * -math.expm1(-1 / gap) if gap else total
    room = int(expected + 6 * math.sqrt(expected)) + 8
    while True:
        u = device.uniform(keys[:, None], draws + xp.arange(room))
        step = xp.minimum(-gap * xp.log(u), total).astype(xp.int64) + 1
        place = xp.cumsum(step, axis=1) - 1
        if bool((place[:, -1] >= total).all()):
            trial, at = xp.nonzero(place < total)
            return trial, place[trial, at]
        room *= 2


def _nodes(xp: Any, n: int, trial: Any, place: Any, offset: Any, shift: Any) -> tuple[Any, Any]:
    i = xp.searchsorted(offset, place, side="right") - 1
    return (trial * n + i).astype(xp.int32), (trial * n + place + shift[i]).astype(xp.int32)


def _vote(device: Backend, plan: Plan, rule: Rule, h: int, key: Any, draws: int, place: Any) -> Any:
    """Draw each pair's votes, given that it has one, and return its score."""
    xp, count, width = device.xp, plan.annotators, len(plan.first) // 2
    tables = (plan.first, plan.yes, plan.last, plan.hazard)
    first, yes, last, hazard = (xp.asarray(t[h * width : (h + 1) * width]) for t in tables)
    gain, counter = xp.asarray(rule.gain), draws + place * (2 * count + 1)
    if width == 1 and plan.yes[h] == 1:  # a plain graph
        return xp.zeros(len(key)) + float(
            _score(np, rule.silent + rule.gain[:, 1], rule.classes)[0]
        )
    entry = xp.searchsorted(first[:-1], device.uniform(key, counter), side="right")
    terms = xp.zeros((len(key), *rule.silent.shape)) + xp.asarray(rule.silent)
    pair = xp.arange(len(key))
    while len(pair):
        vote = (device.uniform(key, counter + 1) < yes[entry]).astype(xp.int64)
        terms[pair] = terms[pair] + gain[entry % count, vote]
        u = device.uniform(key, counter + 2)
        (more,) = xp.nonzero(u > last[entry])
        pair, key, counter, entry = pair[more], key[more], counter[more] + 2, entry[more]
        reach, low = hazard[entry] - xp.log(u[more]), entry + 1
        high = entry - entry % count + count - 1
        for _ in range((count - 1).bit_length()):
            middle = (low + high) // 2
            above = (hazard[middle] > reach) | (low == high)
            low, high = xp.where(above, low, middle + 1), xp.where(above, middle, high)
        entry = low
    return _score(xp, terms, rule.classes)


def _score(xp: Any, terms: Any, classes: int) -> Any:
    """A `Rule`'s score, from terms[pair, truth, state]."""
    top = terms.max(axis=2)
    if terms.shape[2] > 1:
        top = top + xp.log(xp.exp(terms - top[:, :, None]).sum(axis=2))
    ratio = top[:, SAME] - top[:, ACROSS]
    if not classes:
        return ratio
    rise = xp.expm1(xp.minimum(ratio, 100.0))
    return rise / (rise + classes)
