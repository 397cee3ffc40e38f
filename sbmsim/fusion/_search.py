"""Which starts to try, with how many classes, and which result to keep."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._base.checks import Array
from .._base.random import streams
from ..partition._moves import FEW
from ._chain import Chain
from ._posterior import Posterior, pairs_together
from ._probe import probe
from ._proof import CLEAR, only_hubs, predicts
from ._prune import pruned
from ._starts import Guess

SMALL = 150_000  # pairs and items, up to which every start is tried
_ROUNDS = 4  # of learning, before starts are compared
_QUICK, _MOST_VECTORS = 7, 128  # the eigenvalues that large votes start with, and the most for any


class Found(NamedTuple):
    chain: Chain
    proven: bool  # that the votes show any classes


class Search:
    def __init__(self, posterior: Posterior, r: int | None, rng: np.random.Generator) -> None:
        self._posterior, self._r, self._rng, self._state = posterior, r, rng, streams(rng)
        self._ballots = posterior.ballots
        self._small = len(self._ballots.i) + self._ballots.n <= SMALL

    def run(self) -> Found:
        tried: list[Found] = []
        many = len(self._ballots.count) > 1  # patterns, so that there are weights to learn
        for guess in self._guesses():
            tried.append(self._follow(guess, glance=not self._small and many))
            if tried[-1].proven and not self._small:
                break
        best = max(tried, key=_merit)
        if best.proven and many and (self._small or not self._r):
            best = max(best, self._follow(self._learned(best.chain)), key=_merit)
        if best.proven and self._ballots.unevenness > CLEAR:  # large classes have large degrees
            even = Search(Posterior(self._ballots, even=True), self._r, self._rng)
            chain = even._follow(even._learned(best.chain)).chain
            best = max(best, Found(chain, not only_hubs(chain)), key=_merit)
        return best if self._r else Found(pruned(best.chain), best.proven)

    def quick(self) -> Found:
        """From the plain sum alone."""
        return self._follow(next(self._guesses()))

    def chain(self, labels: Array) -> Chain:
        """Learn from this start."""
        chain = Chain(self._posterior, labels, self._r, self._state).learn(_ROUNDS // 2)
        if not self._r:
            chain = Chain(self._posterior, chain.settled(), None, self._state)
        return chain.learn(_ROUNDS // 2)

    def _guesses(self) -> Iterator[Guess]:
        b = self._ballots
        centred = b.summed(b.centred)
        yield Guess(b, centred)
        if probed := probe(b, self._rng):
            yield Guess(b, *probed)
        yield Guess(b, -centred)
        if not b.links_only.all():  # being asked about may be evidence
            yield Guess(b, b.summed(np.tile([0.0, 1.0], (len(b.links_only), 1))))

    def _learned(self, chain: Chain) -> Guess:
        """The best scores under a fit: how much a pair's votes raise its chance of "same"."""
        fit = chain.fit
        share = np.clip(2 * pairs_together(chain.labels) / len(chain.labels) ** 2, 1e-9, 0.99)
        prior = math.log(share / (1 - share))
        scores = expit(prior + fit.listed) - expit(prior + fit.unlisted)
        return Guess(self._ballots, scores, len(self._ballots.links_only) / self._ballots.n)

    def _follow(self, guess: Guess, glance: bool = False) -> Found:
        """A glance stops at one split, which is enough to learn the weights from."""
        r, state = self._r, self._state
        outliers = guess.outliers(1 if r or glance else FEW if self._small else _QUICK, state)
        if r:
            starts = [guess.spectral(r, state)] if r <= _MOST_VECTORS else []
            if self._small or r > FEW:
                starts.append(guess.local_classes(r, state))
            best = max(map(self.chain, starts), key=_evidence)
        else:
            best = self._count(guess, outliers)
        if only_hubs(best):
            return Found(best, False)
        return Found(best, best.evidence > CLEAR or (outliers > 0 and predicts(guess, self._rng)))

    def _count(self, guess: Guess, outliers: int) -> Chain:
        """The number of classes with most evidence. Close to the threshold no one partition has
        any, and the eigenvalues decide.
        """
        state = self._state
        counted = self.chain(guess.spectral(max(outliers, 1) + 1, state))
        if not self._small and 0 < outliers < _QUICK:
            return counted
        chains = [counted, *self._penalties(guess, outliers)]
        if self._small and outliers:
            fewer = np.unique(np.geomspace(2, outliers + 1, 12).round())
            chains += [self.chain(guess.spectral(int(r), state)) for r in fewer[:-1]]
        best = max(chains, key=_evidence)
        cut_short = outliers == (FEW if self._small else _QUICK)
        if cut_short and (best is counted or best.evidence <= CLEAR):
            counted = self.chain(guess.spectral(guess.outliers(_MOST_VECTORS, state) + 1, state))
            best = max(best, counted, key=_evidence)
        return best if best.evidence > CLEAR else counted

    def _penalties(self, guess: Guess, outliers: int) -> Iterator[Chain]:
        """Local search under a rising penalty, until the evidence has passed its peak.

        In large votes, classes that raise no eigenvalue can only be tiny.
        """
        n, best, falls = self._ballots.n, -math.inf, 0
        r = 2.0 if self._small else outliers or n / 8
        while r < n and falls < (3 if self._small else 1) and (penalty := guess.penalty_for(r)):
            chain = self.chain(guess.local(penalty, self._state))
            yield chain
            falls = falls + 1 if chain.evidence < best and best > CLEAR else 0
            r, best = r * (2 if self._small else 4), max(best, chain.evidence)


def _evidence(chain: Chain) -> float:
    return chain.evidence


def _merit(found: Found) -> tuple[bool, float, float]:
    """Where no partition repays its naming, the better fit wins."""
    return found.proven, max(found.chain.evidence, CLEAR), found.chain.fit.gain
