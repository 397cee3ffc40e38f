"""The votes at face value: each pair goes by its majority."""

from typing import NamedTuple

import numpy as np

from .._base.checks import Array
from ..partition._moves import multilevel
from ._ballots import Ballots


class Plain(NamedTuple):
    labels: Array
    overruled: float  # pairs that the labels decide against their majority, for each "same" pair
    gaps: float  # the share of pairs within classes that no majority calls "same"
    grouped: float  # the share of items in classes of three or more


def face_value(ballots: Ballots, state: Array) -> Plain:
    """Sources of links count as one majority, in which silence is "no"; answers count in full."""
    b, sources = ballots, ballots.links_only
    links = b.summed(np.outer(sources, [0.0, 1.0]))
    net = b.summed(np.outer(~sources, [-1.0, 1.0])) + (2 * links >= max(sources.sum(), 1))
    side = np.sign(net if not sources.all() else net - 0.5)[b.pattern]
    penalty = 0.5 if sources.all() else 1e-3 / b.n
    alone = np.arange(b.n, dtype=np.int32)
    labels = multilevel(b.weighted(side + penalty), np.ones(b.n), -penalty, alone, state)
    same, sizes = labels[b.i] == labels[b.j], np.bincount(labels)
    overruled = np.sum(np.where(same, side < 0, side > 0)) / max(np.sum(side > 0), 1)
    gaps = 1 - np.sum(same & (side > 0)) / max(sizes @ (sizes - 1) / 2, 1)
    return Plain(labels, float(overruled), float(gaps), float(np.mean(sizes[labels] > 2)))
