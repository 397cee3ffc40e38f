"""Correlation clustering of a known model's log-likelihood ratios, which need no penalty.

With few classes, items move among the r classes of a spectral start. With many, multilevel search
starts from singletons.
"""

import math

import numpy as np

from .._base.checks import Array
from ..metrics import ari, misclustering, overlap, trial_scores
from ..mixing._rule import Rule, score_pairs
from ..mixing._scores import Pairs, voted_on
from ..partition._links import both_ends
from ..partition._messages import listed_odds, pair_odds
from ..partition._moves import FEW, move, move_with_prior, multilevel
from ..partition._spectral import spectral_labels
from ..planted._sampler import Plan, draw


def correlation_trials(plan: Plan, rule: Rule, states: Array, out: Array) -> None:
    r = len(plan.sizes)
    for t in range(len(states)):
        state = states[t : t + 1].copy()
        listing, truth = draw(plan, state)
        labels, out[t, 3] = _partition(score_pairs(listing, rule), r, state)
        if r <= FEW:
            out[t, :3] = trial_scores(labels, truth, r)
        else:  # there may be more than r labels
            out[t, :3] = [metric(labels, truth) for metric in (overlap, misclustering, ari)]


def _partition(pairs: Pairs, r: int, state: Array) -> tuple[Array, bool]:
    """Labels from the best scores, and whether the spectral start, if any, converged."""
    voted, converged = voted_on(pairs), True
    constant = math.log(pair_odds(pairs.constant, r))
    ratios = np.log(listed_odds(pairs, r)) - constant
    problem = both_ends(pairs.start, pairs.other, ratios), voted.astype(float), constant
    if r <= FEW:
        labels, converged = spectral_labels(pairs, r, state)
        labels[~voted] = 0
        before = labels - 1
        while not np.array_equal(labels, before):  # a move changes every item's unlisted pull
            before = labels.copy()
            move(*problem, labels, 1, r, state)
    else:
        labels = multilevel(*problem, np.arange(len(voted), dtype=np.int32), state)
        move_with_prior(*problem, 1.0, labels, 1, len(labels), state)
    labels[~voted] = -1
    return labels, converged
