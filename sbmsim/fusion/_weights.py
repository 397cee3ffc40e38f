"""What each vote is worth: a logistic regression of "same class" on a listed pair's votes.

For independent annotators the weights are their log-likelihood ratios. Fitted jointly, copies
share one weight and an anti-correlated annotator gets a negative one. An annotator's two weights
are a skill and a lean, each drawn towards the crowd's by a normal prior whose width is learned.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from .._base.checks import Array
from ._ballots import Ballots

_WIDE = 25.0  # the prior variance of what all annotators share
_SHARED = 5  # the intercept, and the skill and lean of the crowd and of the sources of links
_STRIDE = 4.0  # the most that one step changes a pattern's log-odds


class Weights(NamedTuple):
    value: Array  # the shared terms, then each annotator's own skill and lean
    variance: Array  # of their priors
    cost: float = 0.0  # the nats that it takes to state them


class Regression:
    def __init__(self, ballots: Ballots) -> None:
        count = len(ballots.links_only)
        own = sparse.kron(sparse.eye_array(count), [[-1.0, 1.0], [1.0, 1.0]], format="csr")
        kind = np.stack([~ballots.links_only, ballots.links_only], axis=1)
        group = sparse.kron(kind.astype(float), sparse.eye_array(2), format="csr")
        # [2 × annotator + vote, term]
        terms = sparse.hstack([np.zeros((2 * count, 1)), own @ group, own], format="csr")
        ones = np.ones((len(ballots.count), 1))
        self.design = sparse.hstack([ones, (ballots.votes @ terms)[:, 1:]], format="csr")
        self.squares, self.count = self.design.power(2), ballots.count

    def blank(self) -> Weights:
        variance = np.full(self.design.shape[1], 0.25)
        variance[:_SHARED] = _WIDE
        return Weights(np.zeros(len(variance)), variance)

    def log_odds(self, weights: Weights) -> Array:
        """Of "same class", for a listed pair of each pattern."""
        return self.design @ weights.value

    def gain(self, weights: Weights, same: Array) -> float:
        """The nats that patterns tell about which listed pairs are within classes."""
        odds, total = self.log_odds(weights), self.count.sum()
        fitted = same @ odds - self.count @ np.logaddexp(0, odds)
        shares = np.maximum([same.sum(), total - same.sum()], 1e-9)
        return max(float(fitted - shares @ np.log(shares / total)) - weights.cost, 0.0)

    def improve(self, weights: Weights, same: Array, steps: int = 1) -> Weights:
        """Newton steps, given how many pairs of each pattern are within classes."""
        for _ in range(steps):
            weights, moved = self._step(weights, same)
            if moved < 0.02:
                break
        return weights

    def _step(self, weights: Weights, same: Array) -> tuple[Weights, float]:
        (value, variance, _), design = weights, self.design
        odds, turned = design @ value, design.T
        chance = expit(odds)
        curve = self.count * chance * (1 - chance)
        gradient = turned @ (same - self.count * chance) - value / variance
        diagonal, shape = self.squares.T @ curve + 1 / variance, (len(value), len(value))
        hessian = LinearOperator(shape, lambda x: turned @ (curve * (design @ x)) + x / variance)
        scaling = LinearOperator(shape, lambda x: x / diagonal)
        step = cg(hessian, gradient, rtol=1e-3, maxiter=25, M=scaling)[0]
        change = design @ step

        def loss(size: float) -> float:
            new, prior = odds + size * change, (value + size * step) ** 2 / variance
            return float(self.count @ np.logaddexp(0, new) - same @ new + prior.sum() / 2)

        size, before = min(1.0, _STRIDE / max(np.abs(change).max(), 1e-9)), loss(0)
        while size > 1e-3 and loss(size) > before:
            size /= 2
        value, known = value + size * step, 1 - 1 / (variance * diagonal)
        cost = np.sum(value**2 / variance + np.log(variance * diagonal)) / 2
        variance = variance.copy()
        for own in (slice(_SHARED, None, 2), slice(_SHARED + 1, None, 2)):  # MacKay's update
            variance[own] = (value[own] @ value[own] + 0.25) / (known[own].sum() + 1)
        moved = size * np.sqrt(self.count @ change**2 / self.count.sum())
        return Weights(value, variance, float(cost)), float(moved)
