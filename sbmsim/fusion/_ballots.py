"""Votes regrouped for fusion: the listed pairs, and the distinct patterns of votes on them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._base.checks import Array
from ..partition._links import Links, both_ends
from ..votes import Votes
from ..votes._listing import row_starts, rows_of


class Ballots(NamedTuple):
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

    def weighted(self, values: Array) -> Links:
        """The links, with a value for each pair."""
        return self.links._replace(weight=values[self.links.weight])


def regroup(votes: Votes) -> Ballots:
    start, other, who, vote = votes._listing
    rows, column = rows_of(start), 2 * who + vote
    first = np.flatnonzero(np.diff(rows, prepend=-1) | np.diff(other, prepend=-1))
    voted = np.zeros(len(votes.items), bool)
    voted[rows] = voted[other] = True
    number, n = (np.cumsum(voted) - 1).astype(np.int32), int(voted.sum())
    i, j = number[rows[first]], number[other[first]]

    # Patterns are told apart by a sum of random 64-bit words, one for each vote.
    width = 2 * len(votes.annotators)
    words = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)
    pattern, kinds = pd.factorize(np.add.reduceat(words[column], first))
    example = np.empty(len(kinds), np.int64)
    example[pattern] = np.arange(len(first))
    entries = np.ones(len(column), np.int8), column, np.append(first, len(column))
    table = sparse.csr_array(entries, (len(first), width))[example].astype(float)

    start = row_starts(i, n)
    links = both_ends(start, j, np.arange(len(j), dtype=np.int32))
    links_only = np.array([meaning == "no" for meaning in votes.unlisted.values()])
    count, mass = np.bincount(pattern).astype(float), masses(np.diff(links.start))
    return Ballots(voted, start, i, j, pattern, table, count, links_only, links, mass)


def masses(degree: Array) -> Array:
    """Degrees over their mean, shrunk towards 1 by the share of their spread that chance explains."""
    mean, spread = degree.mean(), degree.var()
    real = 1 - mean / spread if spread > mean else 0.0
    return 1 + real * (degree / mean - 1)
