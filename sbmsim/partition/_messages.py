"""The messages of belief propagation, on the posterior of the planted model.

The posterior is Π prior × exp(Σ L_ij [same class]). Writing L as a constant L₀ plus an excess on
the listed pairs, messages pass along listed pairs and L₀ acts through the classes' expected
sizes. That is accurate while unlisted pairs say little each. In a dense sample they do not, and
every pair is then listed, which costs a bounded multiple of the votes.
"""

import math

import numpy as np

from .._base.arrays import large
from .._base.checks import Array
from .._base.jit import kernel
from ..mixing._scores import Pairs
from ._spectral import spectral_labels

SWEEPS = 1000
DENSE = 1 / 16  # the share of pairs listed, past which the rest are listed too
MAX_ODDS = 1e5  # certainty is softened to this e^|L|, so that clashing messages stay finite
TOLERANCE = 2e-3  # on a sweep's change in the beliefs, relative to their distance from the prior
FAINT, _FAIR, SURE = 0.01, 0.5, 0.999  # shares of a starting belief that its label can get
# Close to τ = 1 the beliefs of a finite sample often circle for ever, and at times pass through
# states that know nothing. So a slow run is damped, and one that never settles answers with the
# mean of its early beliefs.
_UNDAMPED, _DAMPING = 30, 0.3
AVERAGED = 100  # sweeps
FADED = 1e-4  # the distance from the prior below which beliefs count as uninformative


@kernel
def message_pairs(n: int, listed: int, constant: float) -> int:
    """The number of pairs that messages pass along."""
    every = n * (n - 1) // 2
    return every if constant and listed > DENSE * every else listed


@kernel
def bp_labels(pairs: Pairs, prior: Array, sweeps: int, state: Array) -> tuple[Array, Array, bool]:
    """Labels from the best scores, and what `settle` gives."""
    labels, _ = spectral_labels(pairs, len(prior), state)
    _match_sizes(labels, prior)
    power = 0.0
    for excess in pairs.excess:
        power += (excess + pairs.constant) ** 2
    trust, share = np.empty(len(labels)), spectral_trust(len(prior), 2 * power / len(labels))
    for i in range(len(labels)):
        trust[i] = share if labels[i] >= 0 else 0.0
    beliefs, converged = settle(pairs, prior, labels, trust, sweeps)
    return labels, beliefs, converged


@kernel
def spectral_trust(r: int, tau: float) -> float:
    """With many classes and τ near 1 the spectral labels are mostly wrong, and beliefs that start
    out too sure of them can circle for ever. A faint start gives the classes time to outgrow that.
    """
    return FAINT if r >= 5 and tau < 1.5 else _FAIR


@kernel
def settle(
    pairs: Pairs, prior: Array, labels: Array, trust: Array, sweeps: int
) -> tuple[Array, bool]:
    """Pass messages from these labels, and replace them. Gives the beliefs, up to a factor, and
    whether they settled.
    """
    n, r = len(labels), len(prior)
    start, reverse, rise, field = _neighbourhoods(pairs, r)
    # incoming[e] is the factor 1 + (e^L − 1) η that a neighbour with belief η puts on each class.
    beliefs, incoming = np.empty((n, r)), large(len(rise) * r, np.float32).reshape(len(rise), r)
    for i in range(n):
        for c in range(r):
            beliefs[i, c] = (1 - trust[i]) * prior[c] + trust[i] * (c == labels[i])
            for e in range(start[i], start[i + 1]):
                incoming[reverse[e], c] = 1 + rise[e] * beliefs[i, c]
    converged, summed = False, np.zeros((n, r))
    for sweep in range(sweeps):
        damping = _DAMPING if sweep >= _UNDAMPED else 0.0
        change, distance = _sweep(start, reverse, rise, field, prior, beliefs, incoming, damping)
        if change <= (1 - damping) * TOLERANCE * distance or distance < FADED:
            converged, summed = True, beliefs
            break
        for i in range(n if sweep < AVERAGED else 0):
            for c in range(r):
                summed[i, c] += beliefs[i, c]
    for i in range(n):
        for c in range(r):
            if labels[i] >= 0 and summed[i, c] > summed[i, labels[i]]:
                labels[i] = c
    return summed, converged


@kernel
def _match_sizes(labels: Array, prior: Array) -> None:
    """Rename the clusters so that the k-th largest is the class with the k-th largest prior."""
    r = len(prior)
    sizes, by_rank = np.zeros(r), np.zeros(r, np.int32)
    for label in labels:
        sizes[label] += label >= 0
    for c in range(r):
        by_rank[_rank(prior, c)] = c
    names = np.zeros(r, np.int32)
    for c in range(r):
        names[c] = by_rank[_rank(sizes, c)]
    for i in range(len(labels)):
        labels[i] = names[labels[i]] if labels[i] >= 0 else -1


@kernel
def _rank(values: Array, c: int) -> int:
    rank = 0
    for other in range(len(values)):
        rank += values[other] > values[c] or (values[other] == values[c] and other < c)
    return rank


@kernel
def pair_odds(score: float, r: int) -> float:
    """e^L, from the best score (e^L − 1)/(e^L + r − 1)."""
    return min(max((1 + (r - 1) * score) / max(1 - score, 1e-300), 1 / MAX_ODDS), MAX_ODDS)


@kernel
def listed_odds(pairs: Pairs, r: int) -> Array:
    """`pair_odds` of each listed pair."""
    odds = np.empty(len(pairs.excess))
    for e in range(len(odds)):
        odds[e] = pair_odds(pairs.excess[e] + pairs.constant, r)
    return odds


@kernel
def idle_odds(constant: float, r: int) -> float:
    """e^L₀, kept moderate so that the pull through the classes' sizes stays stable."""
    return min(max(pair_odds(constant, r), 0.5), 2.0)


@kernel
def _neighbourhoods(pairs: Pairs, r: int) -> tuple[Array, Array, Array, float]:
    """Pairs from both ends: where each item's start, the other end's place, e^(L − L₀) − 1; L₀."""
    n, listed = len(pairs.start) - 1, len(pairs.other)
    count = message_pairs(n, listed, pairs.constant)
    idle = 1.0 if count == n * (n - 1) // 2 else idle_odds(pairs.constant, r)
    place = np.zeros(n + 1, np.int64)
    for j in pairs.other:
        place[j + 1] += 1
    start = np.zeros(n + 1, np.int64)
    for i in range(n):
        degree = n - 1 if count > listed else place[i + 1] + pairs.start[i + 1] - pairs.start[i]
        place[i], start[i + 1] = start[i], start[i] + degree
    reverse, rise = large(2 * count, np.int64), large(2 * count, np.float64)
    for i in range(n):
        e, end = pairs.start[i], pairs.start[i + 1]
        for step in range(n - 1 - i if count > listed else end - e):
            j = i + 1 + step if count > listed else pairs.other[e]
            score = pairs.constant
            if e < end and pairs.other[e] == j:
                score += pairs.excess[e]
                e += 1
            here, there = place[i], place[j]
            place[i], place[j] = here + 1, there + 1
            reverse[here], reverse[there] = there, here
            rise[here] = rise[there] = pair_odds(score, r) / idle - 1
    return start, reverse, rise, math.log(idle)


@kernel
def _sweep(
    start: Array,
    reverse: Array,
    rise: Array,
    field: float,
    prior: Array,
    beliefs: Array,
    incoming: Array,
    damping: float,
) -> tuple[float, float]:
    """Update the items in turn. Returns the beliefs' RMS change and RMS distance from the prior."""
    n, r = beliefs.shape
    sizes, product, cavity = np.zeros(r), np.empty(r), np.empty(r)
    for i in range(n):
        for c in range(r):
            sizes[c] += beliefs[i, c]
    change = distance = 0.0
    for i in range(n):
        first, end = np.uint64(start[i]), np.uint64(start[i + 1])
        top = -math.inf
        for c in range(r):
            sizes[c] -= beliefs[i, c]
            top = max(top, field * sizes[c])
        for c in range(r):
            product[c] = prior[c] * math.exp(field * sizes[c] - top)
        # Sixteen factors within MAX_ODDS cannot overflow. The floor keeps every class in play.
        while True:
            stop, total = min(first + np.uint64(16), end), 0.0
            for c in range(r):
                value = max(product[c], 1e-200)
                for e in range(first, stop):
                    value *= incoming[e, c]
                product[c], total = value, total + value
            for c in range(r):
                product[c] *= 1 / total
            first = stop
            if first == end:
                break
        for c in range(r):
            change += (product[c] - beliefs[i, c]) ** 2
            distance += (product[c] - prior[c]) ** 2
            beliefs[i, c] = product[c]
            sizes[c] += product[c]
        for e in range(np.uint64(start[i]), end):
            total = 0.0
            for c in range(r):
                cavity[c] = product[c] / incoming[e, c]
                total += cavity[c]
            there, factor = np.uint64(reverse[e]), rise[e] / total
            for c in range(r):
                new = 1 + factor * cavity[c]
                incoming[there, c] = new + damping * (incoming[there, c] - new) if damping else new
    return math.sqrt(change / n), math.sqrt(distance / n)
