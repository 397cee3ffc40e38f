"""Local search for the partition with the greatest Σ (weight_ij + constant × mass_i × mass_j),
summed over the pairs within classes. An unlisted pair has a weight of 0.
"""

import numpy as np

from .._base.checks import Array
from .._base.jit import kernel
from .._base.random import below
from ._links import Links, contract, renumber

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
        head, length, visits = head + 1 if head + 1 < n else 0, length - 1, visits + 1
        waiting[i], old = False, labels[i]
        if size[old] == 1 and most - spare <= least:
            continue
        total[old] -= mass[i]
        near[0] = labels[below(state, n)]
        seen[near[0]], count, scale = True, 1, 0.0
        for e in range(np.uint64(start[i]), np.uint64(start[i + 1])):
            c = np.uint32(labels[np.uint32(other[e])])
            near[count] = c
            count += not seen[c]
            seen[c] = True
            pull[c] += weight[e]
            scale += abs(weight[e])
        best = old
        gain = pull[old] + constant * mass[i] * total[old]
        gain += _ROUNDING * (scale + abs(gain))
        for k in range(count):
            c = near[k]
            value = pull[c] + constant * mass[i] * total[c]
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
            j = other[e]
            if not waiting[j] and (labels[j] == best) != (weight[e] > 0):
                tail = head + length
                queue[tail - n if tail >= n else tail], waiting[j] = j, True
                length += 1
    return visits
