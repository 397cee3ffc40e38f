"""Drawing votes whose chances differ from pair to pair, in time that follows the votes.

Candidate pairs are drawn more often than any pair could be listed, and then thinned.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._base.checks import Array
from .._base.memory import fits_in_memory
from ..planted import Model
from ..planted._annotator import chances_of
from ..planted._model import check_model, silence_of, sizes_of
from ..votes import Votes
from ..votes._listing import Listing, listing_order, row_starts

_DENSE = 0.95  # a pair's chance of being listed, past which all pairs are candidates
_BYTES = 120  # a candidate


class Entries(NamedTuple):
    """Entries for pairs i < j, each with an annotator."""

    i: Array
    j: Array
    who: Array


def classes(model: Model, rng: np.random.Generator) -> Array:
    check_model(model)
    if model.correlation or model.shared_pairs:
        raise ValueError("a departure needs a model without correlation or shared_pairs")
    return rng.permutation(np.repeat(np.arange(model.r), sizes_of(model)))


def between(model: Model, who: Array, sameness: Array) -> Array:
    """The chance of a 1-vote: q at a sameness of 0, and p at 1."""
    p, q = chances_of(model.annotators)
    return q[who] + (p - q)[who] * sameness


def draw(
    model: Model,
    chance: Callable[[Entries], Array],
    rng: np.random.Generator,
    spread: Array | float = 0.0,
    propensity: Array | None = None,
) -> Votes:
    """`chance` of a 1-vote is at most `spread` above the annotator's p or q. The chance that a pair
    is listed is multiplied by its two items' `propensity`, which has a mean of 1.
    """
    rate = np.array([a.rate for a in model.annotators])
    highest = np.array([max(a.p, a.q) for a in model.annotators]) + spread
    asked, reach = candidates(model, np.where(rate < 1, rate, highest), rng, propensity)
    shown = rate[asked.who]
    if propensity is not None:
        shown = shown * propensity[asked.i] * propensity[asked.j]
    place = rng.random(len(reach)) * reach
    vote = place < shown * chance(asked)
    listed = vote | (place < shown) & (rate[asked.who] < 1)
    i, j, who, vote = (a[listed] for a in (*asked, vote))
    order = listing_order(i, j, who)
    listing = Listing(row_starts(i, model.n), j[order], who[order], vote[order].astype(np.int8))
    return Votes(listing, pd.RangeIndex(model.n), model.names, silence_of(model))


def candidates(
    model: Model, most: Array, rng: np.random.Generator, propensity: Array | None = None
) -> tuple[Entries, Array]:
    """Pairs, and the chance that each had of being drawn: for annotator k, at least
    most[k] × the two propensities. Each pair is hit a Poisson number of times.
    """
    n = model.n
    weight = np.ones(n) if propensity is None else propensity
    top = max(float(np.prod(np.sort(weight)[-2:])), 1.0)
    if most.max() * top > 1:
        raise ValueError(
            f"the two busiest items would be listed together with a chance of "
            f"{most.max() * top:.3g}: cap the degrees, or raise n"
        )
    intensities = [-math.log1p(-x * top) / top if x * top < _DENSE else math.inf for x in most]
    count = sum(1 if x == math.inf else x for x in intensities) * n**2 / 2
    fits_in_memory(count * _BYTES, f"{count:.2g} pairs of {n:,} items", "lower n or the rates")
    parts = []
    for k, intensity in enumerate(intensities):
        if intensity == math.inf:
            (i, j), reach = np.triu_indices(n, 1), np.ones(n * (n - 1) // 2)
        else:
            hits = rng.multinomial(2 * rng.poisson(intensity * n**2 / 2), weight / weight.sum())
            first, second = rng.permutation(np.repeat(np.arange(n), hits)).reshape(2, -1)
            keys = np.minimum(first, second) * n + np.maximum(first, second)
            i, j = np.divmod(pd.unique(keys[first != second]), n)
            reach = -np.expm1(-intensity * weight[i] * weight[j])
        parts.append((i.astype(np.int32), j.astype(np.int32), np.full(len(i), k, np.int32), reach))
    *entries, reach = map(np.concatenate, zip(*parts, strict=True))
    return Entries(*entries), reach
