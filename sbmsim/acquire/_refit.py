"""Reliabilities by the likelihood of all the votes, from which any rule for choosing pairs drops
out, as long as it read only earlier votes.
"""

import warnings
from dataclasses import replace

import numpy as np

from .._base.checks import Array
from .._base.random import Rng
from ..partition._bp import best_scores, posterior
from ..partition._convergence import ConvergenceWarning
from ..partition._messages import listed_odds
from ..planted import Model
from ..votes import Votes
from ..votes._listing import pairs_of, rows_of

_ROUNDS, _SWEEPS, _TOLERANCE = 100, 200, 5e-4
_FADED = 0.01  # the beliefs' mean purity, below which they know nothing


def refit(votes: Votes, model: Model, rng: Rng = None) -> Model:
    """`model` with the p and q that make the votes likeliest, by EM from its own.

    Unlike `fuse` and `estimate`, it stays right when the pairs came from `next_pairs`. It needs a
    start under which the classes can be found, so guess the annotators too good rather than too
    poor. Sources that list only links, and annotators with no votes, are left as they are.
    """
    pairs = best_scores(votes, model)
    (start, j, who, vote), r = votes._listing, model.r
    i, beliefs = rows_of(start), None
    pair = pairs_of(votes._listing)
    places = {name: k for k, name in enumerate(votes.annotators) if votes.unlisted[name] != "no"}
    for _ in range(_ROUNDS):
        beliefs = posterior(pairs, model, _SWEEPS, rng, beliefs)
        if np.mean(np.sum((beliefs - beliefs.mean(axis=0)) ** 2, axis=1)) < _FADED / r:
            raise ValueError(
                "the votes show no classes under this model: collect more, or start from "
                "annotators with a greater p − q"
            )
        odds = listed_odds(pairs, r)[pair]
        same, crowd, moved = _together(beliefs[i], beliefs[j], odds), [], 0.0
        for name, old in zip(model.names, model.annotators, strict=True):
            mine = who == places.get(name, -1)
            # The old values count as one vote each, so that an annotator with none keeps them.
            p, q = (
                (share @ vote[mine] + before) / (share.sum() + 1)
                for share, before in ((same[mine], old.p), (1 - same[mine], old.q))
            )
            crowd.append(replace(old, p=p, q=q))
            moved = max(moved, abs(p - old.p), abs(q - old.q))
        model = replace(model, annotators=crowd)
        if moved < _TOLERANCE:
            return model
        pairs = best_scores(votes, model)
    warnings.warn("p and q did not settle, so they may be off", ConvergenceWarning, stacklevel=2)
    return model


def _together(first: Array, second: Array, odds: Array) -> Array:
    """The chance that a pair is within a class. Its items' beliefs hold its own votes, of these
    odds, so those are first taken out of each.
    """
    ends, rise = [first, second], (odds - 1)[:, None]
    for side in (0, 1) * 6:
        without = (first, second)[side] / (1 + rise * ends[1 - side])
        ends[side] = without / without.sum(axis=1, keepdims=True)
    prior = np.minimum(np.sum(ends[0] * ends[1], axis=1), 1)
    return prior * odds / (prior * odds + 1 - prior)
