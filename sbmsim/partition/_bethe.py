"""The weighted Bethe Hessian of centred scores, in normalised form.

The Bethe Hessian is due to Saade, Krzakala and Zdeborová (2014). Saade, Lelarge, Krzakala and
Zdeborová (2016) apply it to measurements on pairs. Let s be a pair's centred score, and x the
radius of the non-backtracking matrix's bulk. Then H = D − W, where

    D_i = 1 + Σ_j s² / (x² − s²)    and    W_ij = x s / (x² − s²).

H has one negative eigenvalue for each detectable direction. N = D^(−1/2) W D^(−1/2) has as many
above 1, and its bulk stays in [−1, 1] whatever the degrees, so its eigenvectors take fewer steps to
find.

D and x measure noise. So the part of an item's Σ s² that its mean score explains is left out of
both: in dense votes with one dominant class, it would bury the small classes.
"""

import math

import numpy as np

from .._base.arrays import AHEAD, large, prefetch_until
from .._base.checks import Array
from .._base.jit import kernel
from .._base.lanes import prefetch
from ..mixing import Pairs
from ._block import Operator

HEADROOM = 0.95  # scores are clipped to this share of x, short of the pole at |s| = x
CLIPS = 60  # the most attempts to find the level at which scores are clipped
SAMPLED = 15  # scores from which a median is estimated
# An item's mean score can explain no greater share of its Σ s² than the share of pairs that are
# listed. Below this share the correction is skipped.
_DENSE = 1 / 64


@kernel
def bethe_operator(pairs: Pairs) -> Operator:
    """Build N. The operator's vector u is D^(−1/2), which `embed` uses too."""
    start, other, excess, _ = pairs
    n = len(start) - 1
    # Scores are clipped about a centre. That is the unlisted pairs' score, unless they are few.
    every = n * (n - 1) // 2
    centre = _rough_median(excess) if 2 * len(other) > every else 0.0
    low, high, least = centre, centre, math.inf
    for e in range(len(other) + (len(other) < every)):
        value = excess[e] if e < len(other) else 0.0
        low, high = min(low, value), max(high, value)
        least = min(least, abs(value - centre) or math.inf)

    # A score past x would dominate its two items. Clipping lowers x too, hence the loop.
    # Scores are measured in units of the clipping level, so their own scale never matters.
    level = max(centre - low, high - centre) or 1.0
    terms, sums = large(len(other), np.float32), large(n, np.float64)
    explained = np.zeros(n if len(other) > _DENSE * every else 0)
    for attempt in range(CLIPS):
        mean, x = _bulk(pairs, centre, level, terms, sums, explained)
        farthest = max(mean - _clipped(low, centre, level), _clipped(high, centre, level) - mean)
        if farthest <= (HEADROOM + 0.01) * x or level <= least or attempt == CLIPS - 1:
            break
        level = max(level * max(HEADROOM * x / farthest, 0.25), least)
    x = max(x, farthest / HEADROOM, 1e-6)

    # Unlisted pairs all score −mean, so they enter as a rank-one term.
    unlisted_w, unlisted_d = -x * mean / (x**2 - mean**2), mean**2 / (x**2 - mean**2)
    for e in range(len(other)):
        s = _clipped(excess[e], centre, level) - mean
        terms[e] = s**2 / (x**2 - s**2) - unlisted_d
    _item_sums(pairs, terms, sums)
    scale, weight = large(n, np.float32), terms  # the terms are no longer needed
    for i in range(n):
        diagonal = 1 + (n - 1) * unlisted_d + sums[i]
        scale[i] = 1 / math.sqrt(diagonal - (explained[i] / x**2 if len(explained) else 0.0))
    for e in range(len(other)):
        s = _clipped(excess[e], centre, level) - mean
        weight[e] = x * s / (x**2 - s**2) - unlisted_w
    horizon = prefetch_until(scale, other)
    for i in range(n):
        own = scale[i]
        for e in range(np.uint64(start[i]), np.uint64(start[i + 1])):
            if e < horizon:
                prefetch(scale, other[e + AHEAD])
            weight[e] *= own * scale[np.uint32(other[e])]
    return Operator(start, other, weight, scale, unlisted_w)


@kernel
def _rough_median(values: Array) -> float:
    """The median of SAMPLED evenly spaced values."""
    for a in range(SAMPLED):
        value, below, above = values[a * len(values) // SAMPLED], 0, 0
        for b in range(SAMPLED):
            below += values[b * len(values) // SAMPLED] < value
            above += values[b * len(values) // SAMPLED] > value
        if 2 * max(below, above) < SAMPLED:
            break
    return value


@kernel
def _clipped(excess: float, centre: float, level: float) -> float:
    """A pair's clipped score, less an unlisted pair's."""
    unlisted = min(max(-centre * (1 / level), -1.0), 1.0)
    return min(max((excess - centre) * (1 / level), -1.0), 1.0) - unlisted


@kernel
def _bulk(
    pairs: Pairs, centre: float, level: float, terms: Array, sums: Array, explained: Array
) -> tuple[float, float]:
    """The mean and x of the scores clipped at `level`. `terms` and `sums` are scratch space.

    x² is how much a walk's squared weight grows in a step that does not turn back: with d_i = Σ_j
    s_ij², it is Σ (d_i² − Σ_j s_ij⁴) / Σ d_i. Unless it is empty, `explained` is filled with what
    each item's mean score adds to d_i, and that is taken out.
    """
    excess, n = pairs.excess, len(sums)
    mean = first = second = 0.0
    for e in range(len(excess)):
        terms[e] = s = _clipped(excess[e], centre, level)
        mean += s
    mean /= max(n * (n - 1) / 2, 1.0)
    if len(explained):
        _item_sums(pairs, terms, sums)
    for i in range(len(explained)):
        explained[i] = (sums[i] - (n - 1) * mean) ** 2 / (n - 1)
    fourth = (n * (n - 1) / 2 - len(excess)) * mean**4
    for e in range(len(excess)):
        square = (_clipped(excess[e], centre, level) - mean) ** 2
        terms[e], fourth = square - mean**2, fourth + square**2
    _item_sums(pairs, terms, sums)
    for i in range(n):
        degree = (n - 1) * mean**2 + sums[i] - (explained[i] if len(explained) else 0.0)
        first, second = first + degree, second + degree**2
    return mean, math.sqrt(max(second - 2 * fourth, 0.0) / first) if first > 0 else 0.0


@kernel
def _item_sums(pairs: Pairs, terms: Array, sums: Array) -> None:
    """Write to `sums` each item's sum of `terms`, which has a number for each listed pair."""
    start, other, horizon = pairs.start, pairs.other, prefetch_until(sums, pairs.other)
    for i in range(len(sums)):
        sums[i] = 0
    for i in range(len(sums)):
        total = sums[i]
        for e in range(np.uint64(start[i]), np.uint64(start[i + 1])):
            if e < horizon:
                prefetch(sums, other[e + AHEAD])
            total += terms[e]
            sums[np.uint32(other[e])] += terms[e]
        sums[i] = total
