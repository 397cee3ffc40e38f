"""From an embedding to labels, by Lloyd's k-means.

The starts are those of k-means++ (Arthur and Vassilvitskii, 2007). Points are columns, so that the
inner loops run along the items.
"""

import math

import numpy as np
from numba import int64

from .._base.checks import Array
from .._base.jit import kernel
from .._base.random import below, uniform
from ._diagnostics import count_operations

STARTS = 3
SAMPLE = 250  # the starts compete on a sample with this many points for each class
ROUNDS = 50  # the most rounds in one run
# A run ends when at most this share of the points moves: one share for the starts, and one for the
# last run on all points.
_ROUGH, _FINE = 0.01, 0.002
_CHUNK = 2048  # points are taken this many at a time, so that their distances stay in cache


@kernel
def cluster(embedding: Array, voted: Array, r: int, state: Array) -> Array:
    """Labels below r for the items that were voted on, and −1 for the rest."""
    points = _squashed(embedding, voted)
    size, count = points.shape
    labels = np.empty(len(voted), np.int32)
    found = np.zeros(count, np.int32)
    if count:
        sample = points
        if count > SAMPLE * r:
            sample = np.empty((size, SAMPLE * r), np.float32)
            for m in range(SAMPLE * r):
                i = below(state, count)
                for k in range(size):
                    sample[k, m] = points[k, i]
        best, least = np.zeros((r, size), np.float32), math.inf
        for _ in range(STARTS):
            centres = _spread_centres(sample, r, state)
            cost = _lloyd(sample, centres, found, _ROUGH, state)
            if cost < least:
                best, least = centres, cost
        _lloyd(points, best, found, _FINE, state)
    m = 0
    for i in range(len(voted)):
        labels[i] = found[m] if voted[i] else -1
        m += voted[i]
    return labels


@kernel
def _squashed(embedding: Array, voted: Array) -> Array:
    """The voted items' points, with long ones drawn in: x / √(|x|² + the mean of |x|²).

    Length mostly reflects an item's degree, and a few long points would otherwise win a cluster.
    """
    size, n = embedding.shape
    length = np.zeros(n, np.float32)
    for k in range(size):
        for i in range(n):
            length[i] += embedding[k, i] ** 2
    total, count = 1e-30, 0
    for i in range(n):
        total += length[i]
        count += voted[i]
    points = np.empty((size, count), np.float32)
    m = 0
    for i in range(n):
        if voted[i]:
            scale = 1 / math.sqrt(length[i] + total / count)
            for k in range(size):
                points[k, m] = embedding[k, i] * scale
            m += 1
    return points


@kernel
def _distances(points: Array, first: int, centres: Array, c: int, out: Array) -> None:
    """Write to `out` the squared distances from centre c to the points from `first` on."""
    count = np.uint64(min(len(out), points.shape[1] - first))
    for k in range(len(points)):
        centre = centres[c, k]
        for i in range(count):
            square = (points[k, np.uint64(first) + i] - centre) ** 2
            out[i] = out[i] + square if k else square


@kernel
def _spread_centres(points: Array, r: int, state: Array) -> Array:
    """Greedy k-means++: each centre is the best of a few points drawn by squared distance."""
    size, count = points.shape
    centres = np.empty((r, size), np.float32)
    nearest, trial = np.empty(count, np.float32), np.empty(count, np.float32)
    kept = np.empty(count, np.float32)
    for i in range(count):
        nearest[i] = 1e3  # beyond any distance, so the first draw is uniform
    total = 1e3 * count
    for c in range(r):
        least, chosen = math.inf, 0
        for _ in range(2 + int(math.log(r)) if c else 1):
            pick, left = 0, uniform(state) * total - nearest[0]
            while left > 0 and pick < count - 1:
                pick += 1
                left -= nearest[pick]
            for k in range(size):
                centres[c, k] = points[k, pick]
            _distances(points, int64(0), centres, c, trial)
            count_operations(state, count * size)
            cost = np.float32(0)
            for i in range(count):
                trial[i] = min(trial[i], nearest[i])
                cost += trial[i]
            if cost < least:
                least, chosen, kept, trial = float(cost), pick, trial, kept
        total, nearest, kept = least, kept, nearest
        for k in range(size):
            centres[c, k] = points[k, chosen]
    return centres


@kernel
def _lloyd(points: Array, centres: Array, labels: Array, tolerance: float, state: Array) -> float:
    """Improve `centres` in place, write the labels, and return the summed squared distance."""
    (size, count), r = points.shape, len(centres)
    chunk = min(count, _CHUNK)
    distance, nearest = np.empty(chunk, np.float32), np.empty(chunk, np.float32)
    choice = np.empty(chunk, np.int32)
    sums = np.zeros((r, size + 1))  # the last column counts the members
    cost = 0.0
    for round_ in range(ROUNDS):
        count_operations(state, count * r * size)
        cost, moved = 0.0, 0
        for first in range(0, count, chunk):
            length = min(chunk, count - first)
            for i in range(length):
                nearest[i], choice[i] = np.inf, 0
            for c in range(r):
                _distances(points, first, centres, c, distance)
                for i in range(length):  # written without a branch, so that it vectorises
                    choice[i] = max(choice[i], np.int32(c * (distance[i] < nearest[i])))
                    nearest[i] = min(distance[i], nearest[i])
            for i in range(length):
                cost += nearest[i]
            for i in range(length):
                at = np.uint64(first + i)
                old, new = np.uint32(labels[at]), np.uint32(choice[i])
                if old != new or not round_:
                    labels[at], moved = new, moved + 1
                    for k in range(size + 1):
                        value = points[k, at] if k < size else 1.0
                        sums[new, k] += value
                        if round_:
                            sums[old, k] -= value
        if moved <= tolerance * count:
            break
        for c in range(r):
            if sums[c, size]:
                for k in range(size):
                    centres[c, k] = sums[c, k] / sums[c, size]
    return cost
