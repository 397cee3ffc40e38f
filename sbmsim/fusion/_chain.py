"""From a starting partition to the posterior: stochastic EM, then averages over Gibbs samples."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._base.checks import Array
from ..partition._links import Links, renumber
from ..partition._moves import FEW, move_with_prior, multilevel
from ._count import exactly
from ._gibbs import joining_weights, sweep_few, sweep_many
from ._posterior import Fit, Posterior, Tally, naming_cost, pairs_together

_BETWEEN = 3  # sweeps between two steps of the parameters


class Summary(NamedTuple):
    labels: Array
    confidence: Array
    together: Array  # for each listed pair, the chance that it is within a class
    room: float  # as in `Tally`
    share: float  # of all pairs, within classes
    fit: Fit


class Chain:
    def __init__(
        self, posterior: Posterior, labels: Array, wanted: int | None, state: Array
    ) -> None:
        self.posterior, self.labels, self.state = posterior, labels.astype(np.int32), state
        self.r, self.wanted = renumber(self.labels), wanted
        self.fit = posterior.fit(posterior.tally(self.labels))
        # With few classes their number is held, and every item considers them all.
        self._few = self.r <= FEW and not posterior.nearness
        self.beliefs = np.zeros((len(labels), self.r * self._few))
        self._prepare()

    @property
    def evidence(self) -> float:
        """The log odds of the present partition against no classes."""
        return self.fit.gain - naming_cost(self.labels)

    def settled(self) -> Array:
        """The labels with each item in its likeliest class. Stray classes dissolve."""
        labels = self.labels.copy()
        given = self._links, self.posterior.ballots.mass, self.fit.unlisted
        move_with_prior(*given, 1.0, labels, 1, renumber(labels), self.state)
        return labels

    def brought_to(self, r: int) -> "Chain":
        """A chain that goes on from here with r classes."""
        given = self._links, self.posterior.ballots.mass, min(self.fit.unlisted, -1e-9)
        return Chain(self.posterior, exactly(r, *given, self.settled(), self.state), r, self.state)

    def _prepare(self) -> None:
        self._links: Links = self.posterior.links(self.fit)
        if not self._few:
            self._joining = joining_weights(self.labels)

    def sweep(self) -> None:
        given = self._links, self.posterior.ballots.mass, self.fit.unlisted, self.labels
        if self._few:
            sweep_few(*given, self.beliefs, self.state)
        else:
            sweep_many(*given, self._joining, self.posterior.nearness, self.wanted or 0, self.state)

    def learn(self, rounds: int) -> "Chain":
        """Alternate between drawing partitions and fitting the parameters to them."""
        for _ in range(rounds):
            tallies = []
            for _ in range(_BETWEEN):
                self.sweep()
                tallies.append(self.posterior.tally(self.labels))
            mean = Tally(*(np.mean(part, axis=0) for part in zip(*tallies, strict=True)))
            self.fit = self.posterior.fit(mean, self.fit.weights)
            self._prepare()
        return self

    def summarise(self, sweeps: int) -> Summary:
        """The partition that the samples agree on, and how often each item is placed as in it."""
        b, n = self.posterior.ballots, len(self.labels)
        together, room, share, samples = np.zeros(len(b.i)), 0.0, 0.0, []
        self.beliefs[:] = 0
        for _ in range(sweeps):
            self.sweep()
            if self._few:
                self._keep_names()
            else:
                samples.append(self.labels.copy())
            together += self.labels[b.i] == self.labels[b.j]
            totals = np.bincount(self.labels, b.mass)
            room += float(totals @ totals - b.mass @ b.mass) / 2 / sweeps
            share += 2 * pairs_together(self.labels) / (n * (n - 1)) / sweeps
        together /= sweeps
        if self._few:
            labels, confidence = self.beliefs.argmax(axis=1), self.beliefs.max(axis=1) / sweeps
        else:
            labels = self._agree(together, samples)
            confidence = np.mean([_matched(labels, sample) for sample in samples], axis=0)
        return Summary(labels, confidence, together, room, share, self.fit)

    def _keep_names(self) -> None:
        """Small classes can swap names as the chain runs. Swap them back."""
        r, cell = self.r, self.labels * self.r + self.beliefs.argmax(axis=1)
        table = np.bincount(cell, minlength=r * r).reshape(r, r)
        self.labels = linear_sum_assignment(-table)[1].astype(np.int32)[self.labels]

    def _agree(self, together: Array, samples: list[Array]) -> Array:
        """Cluster the listed pairs that are within a class more often than not. An item that this
        leaves alone goes where it is most often, which may be alone.
        """
        ones = np.ones(len(self.labels))
        given = self.posterior.ballots.weighted(together - 0.5), ones, -1e-3 / len(ones)
        labels = multilevel(*given, self.labels, self.state)
        if (alone := np.bincount(labels)[labels] == 1).any():
            places = np.array([_commonest(labels, sample)[sample[alone]] for sample in samples])
            owners = np.broadcast_to(np.arange(alone.sum()), places.shape)
            labels[alone] = _commonest(places.ravel(), owners.ravel())
        return exactly(self.wanted, *given, labels, self.state) if self.wanted else labels


def _commonest(values: Array, groups: Array) -> Array:
    """For each group, by its number, the value that it holds most often."""
    width = int(values.max()) + 1
    cells, counts = np.unique(groups.astype(np.int64) * width + values, return_counts=True)
    group, value = np.divmod(cells[np.argsort(counts, kind="stable")], width)
    best = np.zeros(groups.max() + 1, values.dtype)
    best[group] = value  # the last of repeated places stays
    return best


def _matched(labels: Array, sample: Array) -> Array:
    """Whether an item's classes in the two partitions share over half of their union."""
    cells = labels.astype(np.int64) * len(labels) + sample
    _, cell, both = np.unique(cells, return_inverse=True, return_counts=True)
    return 3 * both[cell] > np.bincount(labels)[labels] + np.bincount(sample)[sample]
