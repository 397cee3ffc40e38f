"""Outer losses, which judge a mixture and a backbone without labels. Less is better."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from ._layers import Tensor, shares, standardised, total


class Mixture(NamedTuple):
    """One task in one step, with its pairs split into a support and a held-out part."""

    w: Tensor
    channels: Tensor  # [k, i, j]: the support's calibrated votes
    held: Tensor  # [k, i, j]: the held-out votes that are to be predicted, ±1 or 0
    targets: Tensor  # the same, calibrated
    pairs: Tensor  # 1 for two different items, neither of them padding
    out: Tensor  # 1 for those of them that are held out
    half: Tensor  # 1 for a random half of the pairs
    n: Tensor

    def scores(self, w: Tensor | None = None) -> Tensor:
        return jnp.tensordot(self.w if w is None else w, self.channels, 1)


Similarity = Callable[[Tensor], Tensor]  # from scores S to σ(i, j), by way of a partition


def held_out_edge(mixture: Mixture, similarity: Similarity) -> Tensor:
    """The paper's: how unlikely the held-out votes are given σ, with all annotators alike."""
    return _surprise(mixture, similarity, jnp.ones_like(mixture.w)).mean()


def weighted_edge(mixture: Mixture, similarity: Similarity) -> Tensor:
    """The same, with annotator k counted by |w_k|, and read backwards if w_k is negative."""
    return abs(shares(mixture.w)) @ _surprise(mixture, similarity, jnp.sign(mixture.w))


def cross_view(mixture: Mixture, similarity: Similarity) -> Tensor:
    """Minus the correlation between the σ of two disjoint halves of the pairs."""
    views = jnp.stack([mixture.half, 1 - mixture.half]) * mixture.scores()
    first, second = standardised(jax.vmap(similarity)(views), mixture.pairs)
    return -(first * second).sum() / mixture.pairs.sum()


def leave_one_out(mixture: Mixture, similarity: Similarity) -> Tensor:
    """‖S‖²/2n − Σ_k w_k c_k, where c_k is how well σ, made without k, predicts k's held-out votes.

    It is least at w = c for independent annotators, and copies share one weight. An annotator is
    never its own witness, so consistent junk earns nothing. Nor is its copy, as the two share their
    held-out pairs. No gradient passes through the partition, so any partitioner will do.
    """
    w, n = mixture.w, mixture.n
    scores = mixture.scores()
    without = jax.lax.stop_gradient(scores - w[:, None, None] * mixture.channels)
    sigma = standardised(jax.vmap(similarity)(without), mixture.out)
    fits = (sigma * mixture.targets).sum((1, 2)) / n
    return (scores**2).sum() / (2 * n) - w @ fits


def _surprise(mixture: Mixture, similarity: Similarity, signs: Tensor) -> Tensor:
    """For each annotator, in nats an item: −log P(held-out votes) under a logistic link, less its
    value for the mean vote alone.
    """
    yes, seen = mixture.held > 0, abs(mixture.held)
    base = jnp.log((total(yes) + 1) / (total(seen) - total(yes) + 1))
    sigma = standardised(similarity(mixture.scores()), mixture.out)
    shift = _SLOPE * signs[:, None, None] * sigma
    rise = jax.nn.softplus(base + shift) - jax.nn.softplus(base) - yes * shift
    return (rise * seen).sum((1, 2)) / (2 * mixture.n)


_SLOPE = 0.5  # log-odds for one standard deviation of σ

LOSSES = {
    "leave-one-out": leave_one_out,
    "weighted-edge": weighted_edge,
    "held-out-edge": held_out_edge,
    "cross-view": cross_view,
}
