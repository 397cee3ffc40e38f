"""The posterior as a product of factors: a field for each item, and a table for each pair.

An item's field is its log prior of each class, plus the log-likelihood of its features and known
label. Unlisted pairs all have one table. Messages pass along the listed pairs, and the others act
through the classes' expected sizes (Decelle, Krzakala, Moore and Zdeborová, 2011). That is accurate
while each unlisted pair says little. In a dense sample it is not, and every pair is then listed,
which costs a bounded multiple of the votes.
"""

import math
from typing import NamedTuple

import numpy as np

from .._base.arrays import large
from .._base.checks import Array
from .._base.jit import kernel
from .._base.lanes import padded
from ..mixing import PairValues, Rule, pair_values
from ..planted import Marks, Model, shares_of
from ..votes import rows_of

DENSE = 1 / 16  # if a greater share of the pairs is listed, the rest are listed too
_TINY = 32  # with at most this many items, all pairs are always listed
MAX_ODDS = 1e5  # certainty is softened to this ratio, so that clashing messages stay finite
# An unlisted pair's log-likelihood ratio is clipped to this. A greater one would make the classes'
# sizes, through which it acts, unstable.
_MAX_SILENT = math.log(2)


class Factors(NamedTuple):
    """The posterior of one set of votes under one model."""

    pairs: PairValues  # each pair's log-likelihoods, by kind of pair
    field: Array  # [item, class], or one row that serves for all items
    propensity: Array  # [item], or empty if all propensities are 1
    # In a dense sample with propensities, this is the part of `pairs` that comes from annotators
    # who were silent. The propensities scale it.
    silences: PairValues | None
    contrast: Array  # turns `pairs` into one score a pair, for a spectral start


class Network(NamedTuple):
    """The listed pairs, laid out for passing messages.

    Each pair has an entry at both its ends. Item i's are the entries start[i] to start[i + 1].
    """

    start: Array
    reverse: Array  # uint32: the entry of the same pair at its other end
    row: Array  # uint32: the entry's row of `weight`
    # The pair's likelihood over an unlisted pair's, as float32. With two kinds of pair its shape is
    # [row, 1], and it holds the ratio of within a class to across, less 1. With a table its shape
    # is [row, b × padded a], and it holds the likelihood of the classes a and b.
    weight: Array
    silent: Array  # [h]: the log-likelihood of an unlisted pair


def factors_from(marks: Marks, rule: Rule, field: Array, propensity: Array) -> Factors:
    """The factors of these answers, under a rule that gives their log-likelihoods."""
    pairs, silences = pair_values(marks, rule), None
    if len(propensity) and is_dense(pairs):
        silences = pair_values(marks, rule._replace(gain=-rule.replaced))
    return Factors(pairs, field, propensity, silences, rule.contrast)


def field_of(model: Model, features: Array | None, known: Array | None) -> Array:
    """Each item's field, as [item, class], or as one row if all items have the same."""
    field = np.log(shares_of(model))[None]
    if features is not None and model.features:
        field = field + math.sqrt(model.features) * features
    if known is not None and (known >= 0).any():
        ruled_out = (known[:, None] != np.arange(model.r)) & (known[:, None] >= 0)
        field = np.where(ruled_out, -np.inf, field)
    return field


def message_pairs(n: int, listed: float, silence_informs: bool) -> float:
    """The number of pairs that messages pass along, which in a dense sample is all of them."""
    every = n * (n - 1) // 2
    return every if silence_informs and (listed > DENSE * every or n <= _TINY) else listed


def is_dense(pairs: PairValues) -> bool:
    """Whether silence is informative, and so many pairs are listed that all need messages."""
    n, informs = len(pairs.start) - 1, bool(np.ptp(pairs.silent))
    return informs and message_pairs(n, len(pairs.other), informs) == n * (n - 1) // 2


def pair_weights(table: Array, silent: Array) -> tuple[Array, Array]:
    """The listed pairs' log-likelihoods less an unlisted pair's, and that pair's own.

    Their shapes are [row, h] and [h], and both are clipped.
    """
    limit = math.log(MAX_ODDS)
    if len(silent) == 2:
        clipped = np.clip(silent - silent[1], -_MAX_SILENT, _MAX_SILENT)
        return np.clip(table - table[:, 1:] - clipped, -limit, limit), clipped
    clipped = np.maximum(silent - silent.max(), -_MAX_SILENT)
    table = table - clipped
    return np.maximum(table - table.max(axis=1, keepdims=True), -limit), clipped


def network(factors: Factors) -> Network:
    """Lay the factors out for passing messages."""
    pairs = completed(factors) if is_dense(factors.pairs) else factors.pairs
    r = factors.field.shape[1]
    logs, silent = pair_weights(pairs.table, pairs.silent)
    if len(silent) == 2:
        weight = np.expm1(logs[:, :1]).astype(np.float32)
    else:
        weight = np.ones((len(logs), r, padded(r)), np.float32)
        weight[:, :, :r] = np.exp(logs).reshape(-1, r, r)
    return Network(*entries(pairs), weight.reshape(len(logs), weight[:1].size), silent)


def completed(factors: Factors) -> PairValues:
    """The factors' pairs with every pair listed, and silence scaled by each pair's propensities."""
    pairs, theta = every_pair(factors.pairs), factors.propensity
    if factors.silences is None:
        return pairs
    silence = every_pair(factors.silences).table[pairs.row]
    scale = theta[rows_of(pairs.start)] * theta[pairs.other]
    scaled = np.log(np.maximum(1 + scale[:, None] * np.expm1(silence), 1e-300))
    table = pairs.table[pairs.row] - silence + scaled
    return pairs._replace(row=np.arange(len(table), dtype=np.int32), table=table)


def every_pair(pairs: PairValues) -> PairValues:
    """The same values, with the unlisted pairs listed too, under a new last row of the table."""
    listing = _every_row(pairs.start, pairs.other, pairs.row, len(pairs.table))
    return PairValues(*listing, np.concatenate([pairs.table, pairs.silent[None]]), 0 * pairs.silent)


@kernel
def _every_row(start: Array, other: Array, row: Array, unlisted: int) -> tuple[Array, Array, Array]:
    """The same three arrays for all pairs, where one that was not listed has the row `unlisted`."""
    n = len(start) - 1
    ends, rows = large(n * (n - 1) // 2, np.int32), large(n * (n - 1) // 2, np.int32)
    first = np.zeros(n + 1, np.int64)
    for i in range(n):
        first[i + 1], before = first[i] + n - 1 - i, first[i] - i - 1
        for at in range(np.uint64(first[i]), np.uint64(first[i + 1])):
            ends[at], rows[at] = np.int64(at) - before, unlisted
        for e in range(start[i], start[i + 1]):
            rows[before + other[e]] = row[e]
    return first, ends, rows


@kernel
def entries(pairs: PairValues) -> tuple[Array, Array, Array]:
    """The arrays `start`, `reverse` and `row` of a `Network` on these pairs."""
    n, count = len(pairs.start) - 1, len(pairs.other)
    place, start = np.zeros(n + 1, np.int64), np.zeros(n + 1, np.int64)
    for j in pairs.other:
        place[j + 1] += 1
    for i in range(n):
        degree = place[i + 1] + pairs.start[i + 1] - pairs.start[i]
        place[i], start[i + 1] = start[i], start[i] + degree
    reverse, row = large(2 * count, np.uint32), large(2 * count, np.uint32)
    for i in range(n):
        for e in range(np.uint64(pairs.start[i]), np.uint64(pairs.start[i + 1])):
            j = np.uint32(pairs.other[e])
            here, there = np.uint64(place[i]), np.uint64(place[j])
            place[i], place[j] = here + np.uint64(1), there + np.uint64(1)
            reverse[here], reverse[there] = there, here
            row[here] = row[there] = pairs.row[e]
    return start, reverse, row
