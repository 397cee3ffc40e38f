"""Rules that turn a pair's votes into a score, and the kernel that applies them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import int64

from .._base.arrays import large
from .._base.checks import Array
from .._base.jit import kernel
from ..planted import Annotator
from ..planted._law import ACROSS, SAME, pair_law
from ..votes._listing import Listing
from ._scores import Pairs

_LOG_ZERO = -1e5  # finite, so that a listed vote can undo the silence that it replaces


class Rule(NamedTuple):
    """L = log Σ_z exp t[SAME, z] − log Σ_z exp t[ACROSS, z], where t is `silent` plus the `gain`
    of each listed vote. With one hidden state z this is a plain sum over the votes.
    """

    silent: Array  # [h, z]
    gain: Array  # [k, v, h, z]
    classes: int  # r, to turn L into the best score (e^L − 1)/(e^L + r − 1); 0 to leave it


def linear_rule(silent: Array, gain: Array, weights: Array) -> Rule:
    """S = Σ w Cal(A), from `vote_values`."""
    table = np.zeros((len(weights), 2, 2, 1))
    table[:, :, SAME, 0] = weights[:, None] * gain
    return Rule(np.array([[math.fsum(weights * silent)], [0.0]]), table, 0)


def optimal_rule(annotators: Sequence[Annotator], correlation: float, classes: int) -> Rule:
    """The best score of the whole pattern."""
    # Who is shown a pair does not depend on its truth, so rates cancel: any in (0, 1) will do.
    crowd = [Annotator(a.p, a.q, 1.0 if a.rate == 1 else 0.5) for a in annotators]
    law = pair_law(crowd, correlation, shared_pairs=False)
    with np.errstate(divide="ignore"):
        logs = np.log(law.weight), np.log1p(-law.listing), np.log(law.listed)
    state, unlisted, listed = (np.maximum(log, _LOG_ZERO) for log in logs)
    gain = (listed - unlisted[..., None]).transpose(2, 3, 0, 1)
    return Rule(state + unlisted.sum(axis=-1), np.ascontiguousarray(gain), classes)


@kernel
def score_pairs(listing: Listing, rule: Rule) -> Pairs:
    start, other, who, vote = listing
    terms = np.empty(rule.silent.shape)
    constant = _score(rule, who, vote, int64(0), int64(0), terms)
    # Most sparse pairs have one vote, so those scores are worked out once.
    alone = np.empty((len(rule.gain), 2))
    one_who, one_vote = np.empty(1, np.int32), np.empty(1, np.int8)
    for k in range(len(rule.gain)):
        for v in range(2):
            one_who[0], one_vote[0] = k, v
            alone[k, v] = _score(rule, one_who, one_vote, int64(0), int64(1), terms) - constant
    excess = large(len(other), np.float64)
    if len(rule.gain) == 1:  # each vote is a pair of its own, so the two can share their indices
        for e in range(len(other)):
            excess[e] = alone[0, vote[e]]
        return Pairs(start, other, excess, constant)
    pair_start, pair_other = large(len(start), np.int64), large(len(other), np.int32)
    used = 0
    for i in range(len(start) - 1):
        pair_start[i] = used
        first, end = start[i], start[i + 1]
        while first < end:
            last = first + 1
            while last < end and other[last] == other[first]:
                last += 1
            pair_other[used] = other[first]
            if last == first + 1:
                excess[used] = alone[who[first], vote[first]]
            else:
                excess[used] = _score(rule, who, vote, first, last, terms) - constant
            used += 1
            first = last
    pair_start[-1] = used
    return Pairs(pair_start, pair_other[:used], excess[:used], constant)


@kernel
def _score(rule: Rule, who: Array, vote: Array, first: int, last: int, terms: Array) -> float:
    ratio, states = 0.0, terms.shape[1]
    for h in range(2):
        top = -math.inf
        for z in range(states):
            term = rule.silent[h, z]
            for e in range(first, last):
                term += rule.gain[who[e], vote[e], h, z]
            terms[h, z], top = term, max(top, term)
        if states > 1:
            total = 0.0
            for z in range(states):
                total += math.exp(terms[h, z] - top)
            top += math.log(total)
        ratio += -top if h == ACROSS else top
    if not rule.classes:
        return ratio
    rise = math.expm1(min(ratio, 100.0))
    return rise / (rise + rule.classes)
