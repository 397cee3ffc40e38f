"""Votes regrouped for fusion: the listed pairs, and the distinct patterns of votes on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from .._base.checks import Array
from ..partition._links import Links, both_ends
from ..votes import Votes
from ..votes._listing import row_starts, rows_of

_USUAL = 10  # votes' worth of the crowd's share of yes


@dataclass(frozen=True)
class Ballots:
    """Only items that were voted on are here, numbered in their order."""

    voted: Array  # a mask over all the items
    start: Array  # item i's pairs with later items are start[i] to start[i + 1]
    i: Array
    j: Array
    pattern: Array  # of each pair
    votes: sparse.csr_array  # [pattern, 2 × annotator + vote]: 1 where it was cast
    count: Array  # the pairs with each pattern
    links_only: Array  # which annotators mean "no" by silence
    links: Links  # whose weight is the pair's number
    mass: Array  # each item's readiness to be listed, with mean 1

    @property
    def n(self) -> int:
        return len(self.mass)

    @property
    def cast(self) -> Array:
        """[annotator, vote]: how many there are."""
        return (self.count @ self.votes).reshape(-1, 2)

    @property
    def yes_share(self) -> Array:
        """Of each annotator's votes, shrunk towards the crowd's. It is 0 for a source of links."""
        cast = self.cast * ~self.links_only[:, None]
        crowd = (cast[:, 1].sum() + 0.5) / (cast.sum() + 1)
        return (cast[:, 1] + _USUAL * crowd) / (cast.sum(axis=1) + _USUAL) * ~self.links_only

    @property
    def centred(self) -> Array:
        """[annotator, vote]: the vote, less the annotator's share of yes."""
        share = self.yes_share
        return np.stack([-share, 1 - share], axis=1)

    @property
    def unevenness(self) -> float:
        """The nats that the masses tell about which pairs are listed, less those to state them."""
        degree = np.diff(self.links.start)
        spread = max(degree.var() / degree.mean(), 1.0)
        return float(degree @ np.log(self.mass) - self.n * (np.log(spread) + 1 - 1 / spread) / 2)

    def summed(self, worth: Array) -> Array:
        """Each pattern's total of worth[annotator, vote]."""
        return self.votes @ worth.ravel()

    def weighted(self, values: Array) -> Links:
        """The links, with a value for each pair."""
        return self.links._replace(weight=values.take(self.links.weight))


def regroup(votes: Votes, hidden: Array | None = None, only: Array | None = None) -> Ballots:
    """The votes that `hidden` marks are left out, but their pairs stay listed. `only` marks the
    annotators to keep.
    """
    start, other, who, vote = votes._listing
    rows = rows_of(start)
    if only is not None:
        kept = only[who]
        rows, other, who, vote = rows[kept], other[kept], who[kept], vote[kept]
    shown = np.ones(len(who), np.uint8) if hidden is None else (~hidden).astype(np.uint8)
    column = 2 * who + vote
    first = np.flatnonzero(np.diff(rows, prepend=-1) | np.diff(other, prepend=-1))
    voted = np.zeros(len(votes.items), bool)
    voted[rows] = voted[other] = True
    number, n = (np.cumsum(voted) - 1).astype(np.int32), int(voted.sum())
    i, j = number[rows[first]], number[other[first]]

    # Patterns are told apart by a sum of random 64-bit words, one for each vote.
    width = 2 * len(votes.annotators)
    words = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)
    pattern, kinds = pd.factorize(np.add.reduceat(words[column] * shown, first))
    example = np.empty(len(kinds), np.int64)
    example[pattern] = np.arange(len(first))
    entries = shown, column, np.append(first, len(column))
    table = sparse.csr_array(entries, (len(first), width))[example].astype(float)

    start = row_starts(i, n)
    links = both_ends(start, j, np.arange(len(j), dtype=np.int32))
    links_only = votes._links_only
    count, mass = np.bincount(pattern).astype(float), masses(np.diff(links.start))
    return Ballots(voted, start, i, j, pattern, table, count, links_only, links, mass)


def masses(degree: Array) -> Array:
    """Degrees over their mean, shrunk towards 1 as far as chance explains their spread."""
    mean, spread = degree.mean(), degree.var()
    real = 1 - mean / spread if spread > mean else 0.0
    return 1 + real * (degree / mean - 1)
