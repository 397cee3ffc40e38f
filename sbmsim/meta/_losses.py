"""The paper's outer losses, which judge a task on all its pairs at once. Less is better."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from ._layers import TINY, Tensor, shares

LEAVE_ONE_OUT = "leave-one-out"
DENSE_ITEMS = 512  # the most in a task, for these losses


class Mixture(NamedTuple):
    """One task in one step, with its pairs split into a support and a held-out part."""

    w: Tensor
    channels: Tensor  # [k, i, j]: the support's calibrated votes
    held: Tensor  # [k, i, j]: the held-out votes that are to be predicted, ±1 or 0
    pairs: Tensor  # 1 for two different items, neither of them padding
    out: Tensor  # 1 for those of them that are held out
    half: Tensor  # 1 for a random half of the pairs
    n: Tensor

    def scores(self) -> Tensor:
        return jnp.tensordot(self.w, self.channels, 1)


Similarity = Callable[[Tensor], Tensor]  # from scores S to σ(i, j), by way of a partition


def held_out_edge(mixture: Mixture, similarity: Similarity) -> Tensor:
    """How unlikely the held-out votes are given σ, with all annotators alike."""
    return _surprise(mixture, similarity, jnp.ones_like(mixture.w)).mean()


def weighted_edge(mixture: Mixture, similarity: Similarity) -> Tensor:
    """The same, with annotator k counted by |w_k|, and read backwards if w_k is negative."""
    return abs(shares(mixture.w)) @ _surprise(mixture, similarity, jnp.sign(mixture.w))


def cross_view(mixture: Mixture, similarity: Similarity) -> Tensor:
    """Minus the correlation between the σ of two disjoint halves of the pairs."""
    views = jnp.stack([mixture.half, 1 - mixture.half]) * mixture.scores()
    first, second = _standardised(jax.vmap(similarity)(views), mixture.pairs)
    return -(first * second).sum() / mixture.pairs.sum()


def left_out_edge(mixture: Mixture, similarity: Similarity) -> Tensor:
    """For a backbone: how well σ, made without annotator k, predicts k's held-out votes."""
    without = mixture.scores() - mixture.w[:, None, None] * mixture.channels
    sigma = _standardised(jax.vmap(similarity)(without), mixture.out)
    held = _standardised(mixture.held, abs(mixture.held))
    return -shares(mixture.w) @ (sigma * held).sum((1, 2)) / mixture.n


def _surprise(mixture: Mixture, similarity: Similarity, signs: Tensor) -> Tensor:
    """For each annotator, in nats an item: −log P(held-out votes) under a logistic link, less its
    value for the mean vote alone.
    """
    yes, seen = mixture.held > 0, abs(mixture.held)
    base = jnp.log((_total(yes) + 1) / (_total(seen) - _total(yes) + 1))
    sigma = _standardised(similarity(mixture.scores()), mixture.out)
    shift = _SLOPE * signs[:, None, None] * sigma
    rise = jax.nn.softplus(base + shift) - jax.nn.softplus(base) - yes * shift
    return (rise * seen).sum((1, 2)) / (2 * mixture.n)


def _total(matrices: Tensor) -> Tensor:
    return matrices.sum((-2, -1), keepdims=True)


def _standardised(matrix: Tensor, pairs: Tensor) -> Tensor:
    """With mean 0 and variance 1 over `pairs`, a mask."""
    count = _total(pairs) + TINY
    matrix = (matrix - _total(matrix * pairs) / count) * pairs
    return matrix / jnp.sqrt(_total(matrix**2) / count + TINY)


_SLOPE = 0.5  # log-odds for one standard deviation of σ

LOSSES = {
    LEAVE_ONE_OUT: left_out_edge,
    "weighted-edge": weighted_edge,
    "held-out-edge": held_out_edge,
    "cross-view": cross_view,
}
