"""Weights that are found on each task alone, with no learning. All act on scaled votes."""

import jax
import numpy as np
from scipy.special import expit

from .._base.checks import Array
from ._describe import likeness, rank_one
from ._table import Table

_rank_one = jax.jit(rank_one)
_ROUNDS = 30


def triangles(table: Table, decorrelated: bool) -> Array:
    """The rank-one part of T_klm = tr(C_k C_l C_m), which may allow for copies."""
    c = table.standard
    gram = likeness(table.gram(c)) if decorrelated else np.eye(len(c))
    return np.asarray(_rank_one(table.triangles(c), gram))


def dawid_skene(table: Table, share: float) -> Array:
    """EM on the votes that share a pair, with `share` of the pairs within a class.

    `estimate` declines on tasks this small. A baseline must answer, so this one always does.
    """
    votes, count = table.votes, table.count * table.votes.any(0)
    yes, no, prior = 1.0 * (votes > 0), 1.0 * (votes < 0), np.log(share / (1 - share))
    together = expit(prior + votes.sum(0) - votes.sum(0) @ count / max(count.sum(), 1))
    for _ in range(_ROUNDS):
        counts = count * together, count * (1 - together)
        p, q = ((yes @ c + 1) / ((yes + no) @ c + 2) for c in counts)
        together = expit(prior + np.log(p / q) @ yes + np.log((1 - p) / (1 - q)) @ no)
    shown, links = (yes + no) @ count, yes @ count
    return (p - q) * shown**1.5 / np.sqrt(np.maximum(links * (shown - links), 1))  # Δ √(votes/v)
