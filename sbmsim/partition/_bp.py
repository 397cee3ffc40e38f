"""Belief propagation on the posterior of the planted model.

The posterior is Π prior × exp(Σ L_ij [same class]). Writing L as a constant L₀ plus an excess on
the listed pairs, messages pass along listed pairs and L₀ acts through the classes' expected
sizes. That is accurate while unlisted pairs say little each. In a dense sample they do not, and
every pair is then listed, which costs a bounded multiple of the votes.
"""

import math

import numpy as np

from .._base.checks import Array, fits_in_memory, whole
from .._base.jit import kernel
from .._base.random import Rng, streams, uniform
from ..mixing._mix import annotators_of, check_votes
from ..mixing._rule import likelihood_rule, score_pairs
from ..mixing._scores import Pairs, voted_on
from ..planted import Model
from ..planted._model import sizes_of
from ..votes import Votes
from ._convergence import report

SWEEPS = 1000
DENSE = 1 / 16  # the share of pairs listed, past which the rest are listed too
MAX_COUPLING = 12.0  # certainty is softened to this |L|, so that clashing messages stay finite
TOLERANCE = 2e-3  # on a sweep's change in the beliefs, relative to their distance from the prior
FADED = 1e-4  # the distance from the prior below which beliefs count as uninformative


def belief_propagation(
    votes: Votes, model: Model, rng: Rng = None, *, max_sweeps: int = SWEEPS
) -> Array:
    """Give each item its most probable class under `model`: the Bayes reference.

    It starts from random beliefs and reads r, the class shares, the correlation and each
    annotator's p and q from the model. If it has not settled after `max_sweeps` it warns, as it
    often must close to τ = 1.
    """
    check_votes(votes)
    rule = likelihood_rule(annotators_of(votes, model), model.correlation, 0)
    pairs = score_pairs(votes._listing, rule)
    listed = message_pairs(len(votes.items), len(pairs.other), pairs.constant)
    fits_in_memory(listed * (24 + 8 * model.r), "belief propagation's messages", "use spectral")
    labels, converged = bp_labels(
        pairs, prior_of(model), whole("max_sweeps", max_sweeps), streams(rng)
    )
    report(converged, "belief propagation")
    return labels.astype(np.int64)


def prior_of(model: Model) -> Array:
    if model.sizes is None:
        return np.full(model.r, 1 / model.r)
    return np.array(sizes_of(model)) / model.n


@kernel
def message_pairs(n: int, listed: int, constant: float) -> int:
    """The number of pairs that messages pass along."""
    every = n * (n - 1) // 2
    return every if constant and listed > DENSE * every else listed


@kernel
def bp_labels(pairs: Pairs, prior: Array, sweeps: int, state: Array) -> tuple[Array, bool]:
    n, r = len(pairs.start) - 1, len(prior)
    start, reverse, rise, field = _neighbourhoods(pairs)
    # incoming[e] is the factor 1 + (e^L − 1) η that a neighbour with belief η puts on each class.
    beliefs, incoming = np.empty((n, r)), np.empty((len(rise), r), np.float32)
    for i in range(n):
        total = 0.0
        for c in range(r):
            beliefs[i, c] = prior[c] * (1 + 0.1 * (uniform(state) - 0.5))
            total += beliefs[i, c]
        for c in range(r):
            beliefs[i, c] /= total
            for e in range(start[i], start[i + 1]):
                incoming[reverse[e], c] = 1 + rise[e] * beliefs[i, c]
    converged = False
    for _ in range(sweeps):
        change, distance = _sweep(start, reverse, rise, field, prior, beliefs, incoming)
        if change <= TOLERANCE * distance or distance < FADED:
            converged = True
            break
    voted, labels = voted_on(pairs), np.zeros(n, np.int32)
    for i in range(n):
        for c in range(r):
            if beliefs[i, c] > beliefs[i, labels[i]]:
                labels[i] = c
        if not voted[i]:
            labels[i] = -1
    return labels, converged


@kernel
def _neighbourhoods(pairs: Pairs) -> tuple[Array, Array, Array, float]:
    """Each pair from both ends: where an item's start, the other end's place, e^L − 1; and L₀."""
    n, listed = len(pairs.start) - 1, len(pairs.other)
    count = message_pairs(n, listed, pairs.constant)
    field = 0.0 if count == n * (n - 1) // 2 else min(max(pairs.constant, -1.0), 1.0)
    place = np.zeros(n + 1, np.int64)
    for j in pairs.other:
        place[j + 1] += 1
    start = np.zeros(n + 1, np.int64)
    for i in range(n):
        degree = n - 1 if count > listed else place[i + 1] + pairs.start[i + 1] - pairs.start[i]
        place[i], start[i + 1] = start[i], start[i] + degree
    reverse, rise = np.empty(2 * count, np.int64), np.empty(2 * count)
    for i in range(n):
        e, end = pairs.start[i], pairs.start[i + 1]
        for step in range(n - 1 - i if count > listed else end - e):
            j = i + 1 + step if count > listed else pairs.other[e]
            coupling = pairs.constant - field
            if e < end and pairs.other[e] == j:
                coupling += pairs.excess[e]
                e += 1
            here, there = place[i], place[j]
            place[i], place[j] = here + 1, there + 1
            reverse[here], reverse[there] = there, here
            rise[here] = rise[there] = math.expm1(min(max(coupling, -MAX_COUPLING), MAX_COUPLING))
    return start, reverse, rise, field


@kernel
def _sweep(
    start: Array,
    reverse: Array,
    rise: Array,
    field: float,
    prior: Array,
    beliefs: Array,
    incoming: Array,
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
        # Sixteen factors within e^±12 cannot overflow. The floor keeps every class in play.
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
                incoming[there, c] = 1 + factor * cavity[c]
    return math.sqrt(change / n), math.sqrt(distance / n)
