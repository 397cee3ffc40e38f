"""Local search for the partition with the greatest Σ (weight_ij + constant × mass_i × mass_j),
summed over the pairs within classes. An unlisted pair has a weight of 0.
"""

import math

import numpy as np

from .._base.checks import Array
from .._base.jit import kernel
from .._base.lanes import prefetch
from .._base.random import below
from ._links import Links, contract, fetch, renumber

FEW = 32  # labels, up to which an item considers every class
_VISITS = 40  # to each item, on average, before a search gives up
_ROUNDING = 1e-12  # of an item's summed |weights|: a smaller gain is no gain


def multilevel(
    links: Links, mass: Array, constant: float, labels: Array, state: Array, least: int = 1
) -> Array:
    """Move items, then whole classes, then classes of classes, and on the way back each again.

    It starts from `labels`, which are int32 and below n, and stops merging at `least` classes.
    """
    labels = labels.copy()
    move(links, mass, constant, labels, least, len(labels), state)
    count = renumber(labels)
    if least < count < len(labels):
        coarse = contract(links, mass, labels, count)
        merged = multilevel(*coarse, constant, np.arange(count, dtype=np.int32), state, least)
        if merged.max() + 1 < count:
            labels = merged[labels]
            move(links, mass, constant, labels, least, len(labels), state)
            renumber(labels)
    return labels


@kernel
def move(
    links: Links, mass: Array, constant: float, labels: Array, least: int, most: int, state: Array
) -> int:
    """Put each item in its best class until none gains, in place. Returns the visits to items.

    Labels stay below `most`, and at least `least` stay in use. An item considers its neighbours'
    classes, a class of its own, and that of a random item, which unlisted pairs may draw it to.
    """
    return move_with_prior(links, mass, constant, 0.0, labels, least, most, state)


@kernel
def move_with_prior(
    links: Links,
    mass: Array,
    constant: float,
    prior: float,
    labels: Array,
    least: int,
    most: int,
    state: Array,
) -> int:
    """As `move`, where joining a class also earns `prior` × the logarithm of its mass."""
    start, other, weight = links
    n = len(labels)
    total, size = np.zeros(most), np.zeros(most, np.int32)
    queue, waiting = np.empty(n, np.int32), np.ones(n, np.bool_)
    for i in range(n):
        total[labels[i]] += mass[i]
        size[labels[i]] += 1
        at = below(state, i + 1)
        queue[i] = queue[at]
        queue[at] = i
    free, spare = np.empty(most, np.int32), 0
    for c in range(most):
        free[spare] = c
        spare += size[c] == 0
    pull, seen, near = np.zeros(most), np.zeros(most, np.bool_), np.empty(most + 1, np.int32)
    head, length, visits = 0, n, 0
    while length and visits < _VISITS * n:
        i = queue[head]
        if head + 8 < n:
            prefetch(start, queue[head + 8])
            fetch(other, weight, start[queue[head + 4]])
        head, length, visits = head + 1 if head + 1 < n else 0, length - 1, visits + 1
        waiting[i], old = False, labels[i]
        if size[old] == 1 and most - spare <= least:
            continue
        total[old] -= mass[i]
        near[0] = labels[below(state, n)]
        seen[near[0]], count, scale = True, 1, 0.0
        for e in range(np.uint64(start[i]), np.uint64(start[i + 1])):
            label = np.uint32(labels[np.uint32(other[e])])
            near[count] = label
            count += not seen[label]
            seen[label] = True
            pull[label] += weight[e]
            scale += abs(weight[e])
        for c in range(most if most <= FEW else 0):
            near[count] = c
            count += size[c] > 0 and not seen[c]
        best, field = old, constant * mass[i]
        gain = _worth(pull[old], total[old], field, prior)
        gain += _ROUNDING * (scale + abs(gain))
        for k in range(count):
            c = near[k]
            if pull[c] > gain or field > 0 or prior:
                value = _worth(pull[c], total[c], field, prior)
                if value > gain:
                    best, gain = c, value
            pull[c], seen[c] = 0.0, False
        if gain < 0 and spare and size[old] > 1:
            spare -= 1
            best = free[spare]
        total[best] += mass[i]
        if best == old:
            continue
        labels[i] = best
        size[best] += 1
        size[old] -= 1
        if not size[old]:
            free[spare], total[old] = old, 0.0
            spare += 1
        for e in range(np.uint64(start[i]), np.uint64(start[i + 1])):
            # Among many classes, a negative link's leaving one seldom draws its other end there.
            j, tail = np.uint32(other[e]), head + length
            stirred = (labels[j] == best) != (weight[e] > 0)
            stirred |= (most <= FEW) & (weight[e] < 0) & (labels[j] != old)
            queue[tail - n if tail >= n else tail] = j
            length += stirred & ~waiting[j]
            waiting[j] |= stirred
    return visits


@kernel
def _worth(pull: float, total: float, field: float, prior: float) -> float:
    return pull + field * total + (prior * math.log(max(total, 1.0)) if prior else 0.0)
