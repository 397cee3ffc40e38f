"""Fusion when someone chose which pairs to ask about.

Candidate pairs cluster by what the chooser saw, such as a brand, and the likeliest partition would
follow those clusters whatever the answers. Here the worth of being asked is held fixed instead, in
two ways, and answers that were held out of the fit choose among the three.
"""

import math

import numpy as np
from scipy.special import expit, logit

from .._base.checks import Array
from .._base.random import streams
from ..partition._moves import multilevel
from ..votes import Votes
from ..votes._listing import pairs_of
from ._ballots import Ballots, regroup
from ._chain import Chain
from ._chances import fit_chances
from ._posterior import Fit, Posterior, Tally
from ._proof import CLEAR
from ._search import Found, Search
from ._weights import Weights

_HIDDEN = 0.15  # of the answers
_TRUSTED = 1.5  # the log-likelihood ratio that an answer starts with
_NEARLY = 0.75  # of the best gain on them
_UNASKED = -8.0  # that of a pair left off a shortlist


class Asked(Posterior):
    """Independent annotators, and a fixed worth for being listed.

    A shortlist holds nearly every pair within a class, so each pair on it earns the logarithm of
    how rare that is. Otherwise pairs were drawn from blocks, which tells only that an item's class
    is among its neighbours', and earns as much once.
    """

    def __init__(self, ballots: Ballots, shortlist: bool) -> None:
        super().__init__(ballots, even=True)
        density = len(ballots.i) / self.room
        chance = np.minimum(density * ballots.mass[ballots.i] * ballots.mass[ballots.j], 1)
        self._bonus: Array = -np.log(chance) * shortlist
        self._unlisted = _UNASKED * shortlist
        self.nearness = 0.0 if shortlist else -math.log(density)

    def fit(self, tally: Tally, weights: Weights | None = None) -> Fit:
        b = self.ballots
        found = fit_chances(b, tally.same, (tally.room, self.room - tally.room))
        listed = b.summed(found.ratios(b.links_only))
        gain = float(listed @ tally.same)
        return Fit(self.regression.blank(), listed, self._unlisted, gain, gain)

    def scores(self, fit: Fit) -> Array:
        return super().scores(fit) + self._bonus

    def start(self, r: int | None, state: Array) -> Chain:
        """From correlation clustering on each pair's own log odds, by Dawid and Skene's method."""
        b = self.ballots
        odds = b.summed(np.tile([-_TRUSTED, _TRUSTED], (len(b.links_only), 1)))
        for _ in range(5):
            same = b.count * expit(odds)
            share = (same.sum() + 0.5) / (b.count.sum() + 1)
            odds = self.fit(Tally(same, same.sum())).listed + logit(share)
        penalty = 0.5 if self._unlisted else 1e-3 / b.n
        given = b.weighted(odds[b.pattern] + penalty), b.mass, -penalty
        labels = multilevel(*given, np.arange(b.n, dtype=np.int32), state)
        chain = Chain(self, labels, None, state).learn(4)
        return chain.brought_to(r).learn(2) if r else chain


def were_chosen(ballots: Ballots, fit: Fit) -> bool:
    """Whether most pairs have answers, and yet the classes rest on which pairs were asked about.

    A rule that only ever says "no" was not asked: it chose its own pairs.
    """
    asked = ~ballots.links_only & ballots.cast.all(axis=1)
    answered = ballots.summed(np.outer(asked, [1.0, 1.0])) > 0
    return bool(2 * (ballots.count @ answered) > ballots.count.sum() and fit.gain > 2 * fit.answers)


def reconsider(votes: Votes, free: Chain, rng: np.random.Generator) -> Found:
    """Of the free fit, a shortlist and blocks, the first that predicts nearly best."""
    ballots, r, state = free.posterior.ballots, free.wanted, streams(rng)
    _, _, who, vote = votes._listing
    hidden = (rng.random(len(who)) < _HIDDEN) & ~ballots.links_only[who]
    pair = pairs_of(votes._listing)
    seen, unseen = regroup(votes, hidden), (pair[hidden], who[hidden], vote[hidden])
    chains = [Search(Posterior(seen), r, rng).run().chain]  # `free` has seen the hidden answers
    chains += [Asked(seen, shortlist).start(r, state) for shortlist in (True, False)]
    gains = np.array([_predicts(seen, chain.summarise(60).together, *unseen) for chain in chains])
    first = int(np.argmax(gains >= _NEARLY * gains.max()))
    chain = Asked(ballots, first == 1).start(r, state) if first else free
    return Found(chain, gains.max() > CLEAR)


def _predicts(seen: Ballots, together: Array, pair: Array, who: Array, vote: Array) -> float:
    """The log-likelihood of these answers, above what the annotators' shares of yes give."""
    p, q = fit_chances(seen, np.bincount(seen.pattern, together), (0, 0)).chance[:, who]
    chance = np.stack([q + (p - q) * together[pair], seen.yes_share[who]])
    ours, plain = np.log(np.where(vote, chance, 1 - chance)).sum(axis=1)
    return float(ours - plain)
