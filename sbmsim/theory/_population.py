"""Population dynamics: density evolution in which a sample of beliefs stands for their law.

A large sparse sample looks locally like a random tree. In each generation every member of the
population is replaced by the belief at the root of that tree. A new member has a class, a field,
and a Poisson number of neighbours of each class b. A neighbour sends an old belief, drawn in
proportion to its weight on b, since a Bayesian belief is the law of the true class. When an item
has very many neighbours, those with the weakest patterns are replaced by their Gaussian limit.

Mézard, M., Montanari, A. (2009). Information, Physics, and Computation. Oxford University
Press.
"""

import math

import numpy as np
from scipy.special import xlogy

from .._base.checks import Array
from .._base.lanes import padded, with_padding
from .._base.random import streams
from ..planted import Model, kind_shares, shares_of
from ._generation import Members, Tree, recentre, renewed, resample
from ._patterns import WEAK, deviations, patterns_of

# The most neighbours that are drawn one by one. An r × r table gets more, since one distinction
# between classes can have many votes while another rests on a few.
_NEIGHBOURS, _NEIGHBOURS_WITH_TABLE = 64.0, 256.0


class Population:
    """A sample of `size` beliefs, drawn from a fixed seed."""

    def __init__(self, model: Model, size: int, propensity: Array, revealed: float) -> None:
        """At first a `revealed` share of the beliefs are certain, and the rest know nothing."""
        self._model, self.shares, self._rng = model, shares_of(model), np.random.default_rng(0)
        r, self._state = model.r, streams(self._rng)
        self._split(*deviations(patterns_of(model)[0], self.shares), size)
        counts = np.maximum(np.round(size * (self.shares + 1 / r) / 2), 1).astype(int)
        # Rare classes get more members than their share, and the weights make up for that.
        self._classes = np.repeat(np.arange(r), counts)
        self._weight = np.repeat(self.shares / counts, counts)
        # Items are met as neighbours in proportion to their propensity, but all count equally in
        # the accuracy. So the members have one set of propensities for each purpose.
        self._start, self._met = np.append(0, counts.cumsum()), np.empty(0)
        self._scored = self._met
        if len(propensity):
            theta = np.sort(propensity)
            places = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
            self._met = theta[np.searchsorted(theta.cumsum(), places * theta.sum())]
            self._scored = theta[(places * len(theta)).astype(int)]
        self._pools = np.empty((r, max(size // r, 50), padded(r)))
        self._padded_shares = with_padding(self.shares)
        self._keep(self._padded_shares[None], np.ones(1), revealed)

    def _split(self, marginal: Array, deviation: Array, size: int) -> None:
        """Divide the patterns into those that are drawn one by one, and the weak ones."""
        kinds = kind_shares(self.shares, deviation.shape[1]).sum(axis=0)
        order = np.argsort(-(deviation**2 @ kinds), kind="stable")
        count, deviation = self._model.n * marginal[order], deviation[order]
        most = _NEIGHBOURS if len(kinds) == 2 else _NEIGHBOURS_WITH_TABLE
        drawn = np.clip(most - (np.cumsum(count) - count), 0, count)
        drawn[np.abs(deviation).max(axis=1) < WEAK] = 0
        self._weak = deviation.T * (count - drawn) @ deviation  # [h, h]
        self._weak_power = float(np.diag(self._weak) @ kinds)
        ratio, drawn = np.maximum(1 + deviation[drawn > 0], 0), drawn[drawn > 0]
        self._degree = drawn @ ratio  # [h]
        # What the weak patterns know is left out if it is far below the Monte Carlo error, as it is
        # for the absent links of a large sparse graph. With a table they may be all that tells two
        # classes apart, so they are then not measured against the strong patterns.
        strong = float(drawn @ (ratio - 1) ** 2 @ kinds) if len(kinds) == 2 else 0.0
        self._weak_matters = self._weak_power > max(0.1 * strong / math.sqrt(size), 1e-4)
        r, cumulative = len(self.shares), np.cumsum(drawn[:, None] * ratio, axis=0).T.copy()
        table = ratio.reshape(-1, r, r).swapaxes(1, 2) if len(kinds) > 2 else np.empty((0, r, r))
        self._tree = Tree(ratio, cumulative, with_padding(table), self.shares)
        # The mutual information, were all the pairs independent.
        self.independent_information = (
            float(drawn @ xlogy(ratio, ratio) @ kinds) / 2 + self._weak_power / 4
        )

    @property
    def purity(self) -> float:
        """The beliefs' mean sum of squares, rescaled to 0 for no knowledge and 1 for certainty."""
        chance = self.shares @ self.shares
        return float((np.trace(self._second) - chance) / (1 - chance))

    def renew(self) -> float:
        """Replace every belief, and return the accuracy of each item's likeliest class."""
        beliefs, wrong, _ = self._draw(self._met, False)
        if self._scored is not self._met:
            wrong = self._draw(self._scored, False)[1]
        # A finite population's mean belief drifts from the shares, and is brought back.
        recentre(beliefs, self._padded_shares / (self._weight @ beliefs + 1e-300))
        self._keep(beliefs, self._weight, self._model.revealed)
        return float(1 - (1 - self._model.revealed) * wrong @ self._weight)

    def errors(self) -> Array:
        """Draw new members, and return terms whose mean is the probability of an error."""
        wrong = self._draw(self._scored, False)[1]
        return (1 - self._model.revealed) * wrong * self._weight * len(wrong)

    def information(self) -> float:
        """One estimate of the Bethe formula for the mutual information, in nats an item.

        That is ½ E Σ_j log Z_ij − E log Z_i, with each Z over the likelihood of the true classes.
        """
        covariance = self._weak_covariance()
        weak = (
            self._weak_power
            + np.sum(self._second * covariance)
            - 2 * np.diag(covariance) @ self.shares
        )
        return float(self._draw(self._scored, True)[2] @ self._weight + weak / 4)

    def _weak_covariance(self) -> Array:
        """The covariance of the field that the weak pairs put on an item."""
        r, second, weak = len(self.shares), self._second, self._weak
        if len(weak) > 2:
            return np.einsum("abcd,bd->ac", weak.reshape(r, r, r, r), second)
        centred = np.eye(r) - self.shares @ self.shares
        return (weak[0, 0] + weak[1, 1] - 2 * weak[0, 1]) * centred @ second @ centred

    def _draw(self, propensity: Array, measured: bool) -> tuple[Array, Array, Array]:
        """Draw new members, and return what `renewed` gives for them."""
        r, degree, mean = len(self.shares), self._degree, self._mean
        # Unlisted pairs act through the mean message, which keeps the population's drift in check.
        external_field = (
            (degree[0] - degree[1]) * mean if len(degree) == 2 else degree.reshape(r, r) @ mean
        )
        theta = propensity[:, None] if len(propensity) else 1.0
        field = self._gaussian_field(theta, self._weak_matters or measured)
        members = Members(self._start, propensity, external_field, field, self._model.revealed)
        return renewed(self._tree, self._pools, members, measured, self._state)

    def _gaussian_field(self, propensity: Array | float, weak: bool) -> Array:
        """[member, class]: what the weak pairs and the features add to the log beliefs, if any."""
        shape, features = (len(self._classes), len(self.shares)), self._model.features
        field = np.zeros(shape) if features or weak else np.empty((0, 0))
        if weak:
            covariance = self._weak_covariance()
            values, vectors = np.linalg.eigh(covariance)
            root = vectors * np.sqrt(np.maximum(values, 0))
            field += (covariance - np.diag(covariance) / 2)[self._classes] * propensity
            field += self._rng.standard_normal(shape) @ root.T * np.sqrt(propensity)
        if features:
            field += math.sqrt(features) * self._rng.standard_normal(shape)
            field[np.arange(len(field)), self._classes] += features
        return field

    def _keep(self, beliefs: Array, weight: Array, revealed: float) -> None:
        """Make these beliefs the messages that the next generation draws on."""
        r = len(self.shares)
        self._kept = beliefs[:, :r], weight, revealed
        means = resample(beliefs, weight, revealed, self._pools, self._state)
        self._mean = self.shares @ means[:, :r]

    @property
    def _second(self) -> Array:
        """The r × r matrix of the messages' second moments."""
        beliefs, weight, revealed = self._kept
        return (1 - revealed) * (beliefs.T * weight) @ beliefs + revealed * np.diag(self.shares)
