"""The votes at face value: each pair goes by its majority."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._base.checks import Array
from ..partition._moves import multilevel
from ._ballots import Ballots
from ._count import exactly
from ._posterior import pairs_together

_SAMPLE = 300  # pairs, at most twice over


class Plain(NamedTuple):
    labels: Array
    overruled: float  # pairs that the labels decide against their majority, for each "same" pair
    disputed: float  # the same, for each listed pair
    gaps: float  # the share of pairs within classes that no majority calls "same"
    grouped: float  # the share of items in classes of three or more


def face_value(ballots: Ballots, state: Array) -> Plain:
    b, side = ballots, _majority(ballots)
    penalty = 0.5 if b.links_only.all() else 1e-3 / b.n
    alone = np.arange(b.n, dtype=np.int32)
    labels = multilevel(b.weighted(side + penalty), np.ones(b.n), -penalty, alone, state)
    same, sizes = labels[b.i] == labels[b.j], np.bincount(labels)
    against = np.where(same, side < 0, side > 0)
    overruled, grouped = against.sum() / max(np.sum(side > 0), 1), np.mean(sizes[labels] > 2)
    gaps = 1 - np.sum(same & (side > 0)) / max(pairs_together(labels), 1)
    return Plain(labels, *map(float, (overruled, against.mean(), gaps, grouped)))


def fitted_to(r: int, ballots: Ballots, labels: Array, state: Array) -> Array:
    """The labels of `face_value`, brought to r classes."""
    links = ballots.weighted(_majority(ballots))
    return exactly(r, links, np.ones(ballots.n), -1e-3 / ballots.n, labels, state)


def in_triangles(ballots: Ballots) -> float:
    """About the share of "same" pairs whose two items are both listed with some third."""
    same = np.flatnonzero(_majority(ballots) > 0)
    same, (start, other, _) = same[:: max(len(same) // _SAMPLE, 1)], ballots.links
    listed = sparse.csr_array((np.ones(len(other), bool), other, start), (ballots.n, ballots.n))
    common = (listed[ballots.i[same]] * listed[ballots.j[same]]).sum(axis=1)
    return np.count_nonzero(common) / max(len(same), 1)


def _majority(b: Ballots) -> Array:
    """Sources of links count as one majority, in which silence is "no"; answers count in full."""
    sources = b.links_only
    links = b.summed(np.outer(sources, [0.0, 1.0]))
    net = b.summed(np.outer(~sources, [-1.0, 1.0])) + (2 * links >= max(sources.sum(), 1))
    return np.sign(net if not sources.all() else net - 0.5)[b.pattern]
