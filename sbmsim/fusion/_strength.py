"""How much the votes tell: τ, and what more of them would buy."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr

from .._base.checks import Array
from ._ballots import Ballots
from ._weights import Regression

_CERTAIN = 1e-6  # the least doubt that an item is given, as a share of the error wanted


class Strength(NamedTuple):
    ks_ratio: float
    exponent: float  # nI/r: an item of mean degree is misplaced with a chance of about e^−exponent


def strength(ballots: Ballots, together: Array, share: float, n: int) -> Strength:
    """From t, the chance of "same" given one pair's pattern alone, and π, its mean over all pairs.

    The best score is s = (t − π) / (1 − π), and τ = n × the mean of s². These are `theory`'s
    formulas with the patterns' observed frequencies, so dependent annotators do not inflate them.
    """
    regression, pairs = Regression(ballots), n * (n - 1) / 2
    same = np.bincount(ballots.pattern, together)
    listed = expit(regression.log_odds(regression.improve(regression.blank(), same, 12)))
    rest = pairs - len(ballots.i)
    t = np.append(listed, np.clip((share * pairs - same.sum()) / max(rest, 1), 0, 1))
    weight = np.append(ballots.count, rest) / pairs
    share = float(np.clip(weight @ t, 1e-15, 1 - 1e-15))
    distance = weight @ (np.sqrt(t / share) - np.sqrt((1 - t) / (1 - share))) ** 2 / 2
    exponent = -2 * math.log1p(-min(distance, 1 - 1e-15)) * n * share
    return Strength(float(n * weight @ ((t - share) / (1 - share)) ** 2), exponent)


def more_votes(confidence: Array, exponent: float, accuracy: float) -> float:
    """The multiple of the present votes to add, for this mean confidence.

    New votes are spread evenly. For an item they add a normal log-likelihood ratio with mean
    μ = 4 × exponent × the multiple, and variance 2μ, to the odds that its label is right.
    """
    if confidence.mean() >= accuracy:
        return 0.0
    if exponent <= 0:
        return math.inf
    doubt = np.maximum(1 - confidence, _CERTAIN * (1 - accuracy))
    rival = np.minimum(doubt, 0.5)  # a greater doubt is shared among several rival classes
    odds = -logit(rival)

    def excess(mean: float) -> float:
        spread = math.sqrt(2 * mean)
        wrong = rival * ndtr((odds - mean) / spread) + (1 - rival) * ndtr((-odds - mean) / spread)
        return float(np.mean(wrong * doubt / rival)) - (1 - accuracy)

    return brentq(excess, 1e-100, 200) / (4 * exponent)
