"""Pairs i < j in flat arrays, row by row: the one layout that every kernel reads."""

from typing import NamedTuple

import numpy as np

from .._base.checks import Array

MAX_VOTES = 50_000_000  # in one file, or of one annotator built from data


class Listing(NamedTuple):
    """Listed votes, sorted by i, then j, then annotator.

    Item i's votes with later items are entries start[i] to start[i + 1] of the other arrays.
    """

    start: Array  # int64
    other: Array  # int32: j
    who: Array  # int32: the annotator
    vote: Array  # int8: 1 or 0


def row_starts(rows: Array, n: int) -> Array:
    """Where each of n rows starts, once the entries are sorted by row."""
    return np.concatenate(([0], np.cumsum(np.bincount(rows, minlength=n)))).astype(np.int64)


def rows_of(start: Array) -> Array:
    """The row of each entry."""
    return np.repeat(np.arange(len(start) - 1, dtype=np.int32), np.diff(start))


def pairs_of(listing: Listing) -> Array:
    """The pair of each vote, numbered in order."""
    new = np.diff(rows_of(listing.start), prepend=-1) | np.diff(listing.other, prepend=-1)
    return np.cumsum(new != 0) - 1


def listing_order(i: Array, j: Array, who: Array) -> Array:
    """The order that sorts entries by i, then j, then annotator."""
    rows, columns, annotators = (int(key.max(initial=0)) + 1 for key in (i, j, who))
    pair = i.astype(np.int64) * columns + j
    if rows * columns * annotators < 2**63:  # one key sorts several times as fast as two
        return np.argsort(pair * annotators + who)
    return np.lexsort((who, pair))
