"""How often each pattern of votes occurs on a pair: all that a pair-level method can see."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._base.checks import Array
from .._base.jit import kernel
from .._base.memory import fits_in_memory
from ._pool import Pool
from ._tables import Table, table


class Counts:
    """The distinct patterns, with the votes of each as entries `row`, `who` and `vote`.

    Patterns are kept apart between tasks that may differ in their prior, and `task` is one in
    which the pattern occurs. An implicit source's 0-votes are spelled out.
    """

    def __init__(self, pool: Pool) -> None:
        self.pool, count = pool, pool.annotators
        # A pattern's name is the sum of a random word for each vote. Two clash once in 2⁶⁴.
        words = np.random.default_rng(0).integers(2**64, size=(count, 2), dtype=np.uint64)
        kind = pool.stratum if pool.prior is None else pd.factorize(pool.prior)[0]
        stamp = kind.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        stamp += (pool.implicit * words[:, 0]).sum(axis=1)
        starts, listed = _name(pool.pair, pool.who, pool.vote, words, len(pool.i))
        silent = np.flatnonzero(pool.implicit.any(axis=1))  # tasks whose unlisted pairs count
        names = np.concatenate([listed + stamp[pool.task], stamp[silent]])
        pattern, distinct = pd.factorize(names)
        example = np.empty(len(distinct), np.int64)
        example[pattern] = np.arange(len(pattern))
        self.task = np.concatenate([pool.task, silent])[example]

        unlisted = np.full(len(pool.size), -1)
        unlisted[silent], pattern = pattern[len(listed) :], pattern[: len(listed)]
        item = np.flatnonzero(unlisted[pool.item_task] >= 0)
        degree = sum(np.bincount(end, minlength=len(pool.item_task)) for end in (pool.i, pool.j))
        rest = (pool.size[pool.item_task] - 1.0 - degree)[item]
        places = (
            np.concatenate([pool.i, pool.j, item], dtype=np.int32),
            np.concatenate([pattern, pattern, unlisted[pool.item_task[item]]], dtype=np.int32),
        )
        # [item, pattern]: how many of the item's pairs have it.
        times = np.ones(len(places[0]))
        times[2 * len(pattern) :] = rest
        self.items = sparse.coo_array((times, places), (len(pool.item_task), len(distinct)))
        self.count = self.items.sum(axis=0) / 2
        if pool.times is not None:
            self.items, self.count = None, np.bincount(pattern, pool.times)

        size = len(distinct) * int(pool.implicit.sum(axis=1).max())
        fits_in_memory(200 * size, "the patterns of so many link-only sources", "use fewer")
        shape = len(listed) + len(silent), count
        starts = np.append(starts, np.full(len(silent), starts[-1]))
        votes = sparse.csr_array((pool.vote + np.int8(1), pool.who, starts), shape)[example]
        votes = votes.maximum(sparse.csr_array(pool.implicit)[self.task]).tocoo()
        self.row, self.who, self.vote = votes.row, votes.col, votes.data - 1.0

    def table(self, values: Array) -> Table:
        """[pattern, annotator], from values[entry]."""
        return table(self.row, self.who, values, (len(self.count), self.pool.annotators))

    def across(self, values: Array) -> Array:
        """[pattern]: the sum of values[entry] over its annotators."""
        return np.bincount(self.row, values, len(self.count))

    def total(self, values: Array) -> Array:
        """[annotator]: the sum of values[entry] over all the pairs that it answered."""
        return np.bincount(self.who, self.count[self.row] * values, self.pool.annotators)


@kernel
def _name(pair: Array, who: Array, vote: Array, words: Array, pairs: int) -> tuple[Array, Array]:
    """Where each pair's votes start, and the sum of their words."""
    starts, names = np.zeros(pairs + 1, np.int64), np.zeros(pairs, np.uint64)
    for e in range(len(pair)):
        starts[pair[e] + 1] = e + 1
        names[pair[e]] += words[who[e], vote[e]]
    for row in range(pairs):  # in a table of counts, a row may have no votes
        starts[row + 1] = max(starts[row + 1], starts[row])
    return starts, names
