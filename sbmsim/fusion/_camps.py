"""Annotators who draw unrelated classes, such as a crowd that judges species and a key for sites.

The likeliest partition follows whichever camp is more consistent, and takes the other for noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from .._base.checks import Array
from ..votes import Votes
from ._ballots import regroup
from ._chain import Chain
from ._chances import fit_chances
from ._posterior import Posterior
from ._search import Search

_FAINT = 0.3  # a log odds ratio, between the votes within classes and across
_SURE = 3.0  # its standard errors
_SHARED = 2.0  # on the error of a mean over annotators, who may have seen the same pairs


class Camps(NamedTuple):
    followed: Chain
    set_aside: Array  # a mask over the annotators


def camps(votes: Votes, chain: Chain, rng: np.random.Generator) -> Camps | None:
    """If those whom `chain` ignores show classes of their own, the camp with more annotators.
    Those who answer count before sources of links.
    """
    b, r = chain.posterior.ballots, chain.wanted
    effect, error = _effects(chain)
    first, busy = _heard(effect, error), b.cast.sum(axis=1)
    if not first.any() or busy[~first].sum() < b.n:
        return None
    pooled, precision = np.average(effect[~first], weights=error[~first] ** -2, returned=True)
    if _heard(pooled, _SHARED * precision**-0.5):
        return None  # each is too rare to be heard, but together they are
    theirs = regroup(votes, only=~first)
    found = Search(Posterior(theirs), r, rng).quick() if theirs.n > (r or 2) else None
    if not (found and found.proven):
        return None
    labels = rng.choice(found.chain.labels, b.n)
    labels[theirs.voted[b.voted]] = found.chain.labels
    rival = Chain(chain.posterior, labels, r, chain.state).learn(4)
    second = _heard(*_effects(rival))
    if not (second & ~first).any() or not (first & ~second).any():
        return None

    def size(camp: Array) -> tuple[int, int]:
        return int(np.sum(camp & ~b.links_only)), int(camp.sum())

    if size(second) > size(first):
        return Camps(rival, first & ~second)
    return Camps(chain, second & ~first)


def _effects(chain: Chain) -> tuple[Array, Array]:
    """Each annotator's log odds ratio under the present partition, and its standard error."""
    posterior = chain.posterior
    tally = posterior.tally(chain.labels)
    found = fit_chances(posterior.ballots, tally.same, (tally.room, posterior.room - tally.room))
    variance = 1 / (found.size * found.chance * (1 - found.chance))
    return np.subtract(*logit(found.chance)), np.sqrt(variance.sum(axis=0))


def _heard(effect: Array, error: Array) -> Array:
    return np.abs(effect) > np.maximum(_FAINT, _SURE * error)
