"""The model that fusion fits, and what it says of a partition.

A pair is listed with chance ω × mass_i × mass_j, with one ω within classes and one across, so
being asked about counts once, however many answered. Its pattern of votes then has one law within
classes and one across, whose ratio `Regression` fits.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from .._base.checks import Array
from .._base.jit import kernel
from ..partition._links import Links
from ._ballots import Ballots
from ._weights import Regression, Weights


class Tally(NamedTuple):
    """What is within classes, in one partition or on average over several."""

    same: Array  # the listed pairs, by pattern
    room: float  # Σ mass_i × mass_j over all pairs


class Fit(NamedTuple):
    weights: Weights
    listed: Array  # the log-likelihood ratio of a listed pair, by pattern
    unlisted: float  # that of an unlisted pair of unit masses
    gain: float  # the log-likelihood, above that of no classes
    answers: float  # the part of it that the patterns give; being listed gives the rest


class Posterior:
    nearness = 0.0  # the log odds that a neighbour's class has over one drawn from all the items

    def __init__(self, ballots: Ballots, even: bool = False) -> None:
        """With `even` all masses are 1, and the classes must explain the degrees too."""
        self._handicap = ballots.unevenness if even else 0.0
        ballots = replace(ballots, mass=np.ones(ballots.n)) if even else ballots
        self.ballots, self.regression = ballots, Regression(ballots)
        self._squares = float(ballots.mass @ ballots.mass)
        self._products = ballots.mass[ballots.i] * ballots.mass[ballots.j]
        self.room = (ballots.n**2 - self._squares) / 2

    def tally(self, labels: Array) -> Tally:
        b = self.ballots
        totals = np.bincount(labels, b.mass)
        same = _count_same(b.i, b.j, b.pattern, labels, len(b.count))
        return Tally(same, (float(totals @ totals) - self._squares) / 2)

    def fit(self, tally: Tally, weights: Weights | None = None) -> Fit:
        """One step on from `weights`, or the whole way from none."""
        start, steps = (self.regression.blank(), 8) if weights is None else (weights, 1)
        weights = self.regression.improve(start, tally.same, steps)
        pairs, within = len(self.ballots.i), float(tally.same.sum())
        listed = np.array([within, pairs - within])
        room = np.maximum([tally.room, self.room - tally.room], listed)
        # One pair's worth of the overall density keeps both densities off 0 and 1.
        overall = (pairs + 0.5) / (room.sum() + 1)
        density = (listed + overall) / (room + 1)
        silent = np.log1p(-density)
        gain = listed @ np.log(density / overall) + (room - listed) @ (
            silent - math.log1p(-overall)
        )
        prior = math.log(density[0] / density[1] * (listed[1] + 0.5) / (listed[0] + 0.5))
        ratios = self.regression.log_odds(weights) + prior
        answers = self.regression.gain(weights, tally.same)
        gain = float(gain) + answers - self._handicap
        return Fit(weights, ratios, float(silent[0] - silent[1]), gain, answers)

    def links(self, fit: Fit) -> Links:
        """Weights that make `fit.unlisted` × mass_i × mass_j the score of unlisted pairs alone."""
        return self.ballots.weighted(self.scores(fit) - fit.unlisted * self._products)

    def scores(self, fit: Fit) -> Array:
        """Each listed pair's log-likelihood ratio."""
        return fit.listed[self.ballots.pattern]


def pairs_together(labels: Array) -> float:
    sizes = np.bincount(labels)
    return float(sizes @ (sizes - 1)) / 2


def naming_cost(labels: Array) -> float:
    """The nats that it takes to state a partition: the sizes, then who is in which class."""
    sizes = np.bincount(labels)
    sizes, n = sizes[sizes > 0], len(labels)
    r, repeats = len(sizes), np.unique(sizes, return_counts=True)[1]
    any_sizes = gammaln(n) - gammaln(r) - gammaln(n - r + 1)
    usual_sizes = len(repeats) * math.log(n) - xlogy(repeats, repeats / r).sum()
    members = gammaln(n + 1) - gammaln(sizes + 1).sum() - gammaln(r + 1)
    return float(min(any_sizes, usual_sizes) + members + math.log(r))


@kernel
def _count_same(i: Array, j: Array, pattern: Array, labels: Array, patterns: int) -> Array:
    same = np.zeros(patterns)
    for e in range(len(i)):
        same[pattern[e]] += labels[i[e]] == labels[j[e]]
    return same
