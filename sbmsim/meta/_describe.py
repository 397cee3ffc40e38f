"""A task's descriptor: numbers for each annotator and each two, from which the gate works.

C_k is annotator k's centred votes, scaled to ‖C_k‖² = n. If λ_k is its signal, then T_klm =
tr(C_k C_l C_m) is about (r − 1) λ_k λ_l λ_m, plus noise of order 1. No two votes of a triangle are
on one pair, so T is not inflated by annotators who copy each other.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ..votes._sheet import triangle_moments
from ._layers import TINY, Tensor, centred, scaled, standardised, total


class Seen(NamedTuple):
    """What a descriptor may read."""

    votes: Tensor  # [k, i, j], the backbone's last
    live: Tensor  # 1 for an item and 0 for padding
    z: Tensor  # the embeddings, or None
    missing: Tensor  # the share of the metadata that is


class Descriptor(NamedTuple):
    nodes: Tensor  # [k, feature]
    edges: Tensor  # [k, l, feature]
    triangles: Tensor  # T, or zeros


def describe(seen: Seen, parts: tuple[str, ...]) -> Descriptor:
    found = [PARTS[part](seen) for part in parts]
    return Descriptor(
        jnp.concatenate([part.nodes for part in found], -1),
        jnp.concatenate([part.edges for part in found], -1),
        sum(part.triangles for part in found),
    )


def likeness(c: Tensor) -> Tensor:
    """The annotators' correlations, drawn a little towards 0 so that copies leave an inverse."""
    return 0.9 * _gram(c) / (total(c**2).max() + TINY) + 0.1 * jnp.eye(len(c))


def rank_one(t: Tensor, gram: Tensor) -> Tensor:
    """The w that maximises T(w, w, w) with wᵀ `gram` w = 1, times the cube root of that maximum.

    It is found by power iteration from each annotator, and from all together.
    """

    def pull(u: Tensor) -> Tensor:
        return jnp.einsum("klm,sl,sm->sk", t, u, u)

    def normal(u: Tensor) -> Tensor:
        return u / jnp.sqrt((u @ gram * u).sum(1, keepdims=True) + TINY)

    u, inverse = normal(jnp.vstack([jnp.eye(len(t)), abs(t).sum((1, 2)) > 0])), jnp.linalg.inv(gram)
    u *= jnp.where((pull(u) * u).sum(1, keepdims=True) < 0, -1, 1)
    shift = abs(t).max()  # it keeps the iteration from swinging between two points
    u = jax.lax.fori_loop(0, 20, lambda _, u: normal(pull(u) @ inverse + shift * u), u)
    fits = (pull(u) * u).sum(1)
    return u[fits.argmax()] * jnp.cbrt(fits.max())


def _triangles(seen: Seen) -> Descriptor:
    """For one annotator: T_kkk, the size of T_klm over distinct indices, and the weights that T
    suggests: whole, without the T_kkk, and over distinct indices. For two: T_kkl, T_kll,
    ⟨C_k, C_l⟩, and how much more than by chance they share their pairs.
    """
    n, same = seen.live.sum(), jnp.eye(len(seen.votes))
    c, shown = scaled(centred(seen.votes), n), abs(seen.votes)
    t = triangle_moments(c)
    spoke = total(c**2)[:, 0, 0] > 0
    apart = (1 - same) * jnp.outer(spoke, spoke)
    distinct = apart[:, :, None] * apart[:, None] * apart
    twice = (t * same[:, :, None]).sum(1)  # T_kkl
    others = jnp.sqrt((t**2 * distinct).sum((1, 2)) / (distinct.sum((1, 2)) + TINY) + TINY)
    counts, both = shown.sum((1, 2)), _gram(shown)
    chance = jnp.outer(counts, counts) / (n * (n - 1))
    excess = (both - chance) / jnp.sqrt(jnp.outer(counts, counts) + TINY)
    alone = same[:, :, None] * same
    alike = likeness(c)
    guesses = jax.vmap(rank_one, (0, None))(jnp.stack([t, t * (1 - alone), t * distinct]), alike)
    nodes = jnp.arcsinh(jnp.column_stack([(twice * same).sum(1), others, *guesses]))
    edges = jnp.stack([twice, twice.T, _gram(c) / jnp.sqrt(n), 4 * excess], -1)
    # asinh flattens the large moments of clear tasks, so these are also given on a linear scale.
    nodes = jnp.column_stack([nodes, *(2 * guesses / (abs(guesses).max(1, keepdims=True) + 1))])
    return Descriptor(nodes, jnp.dstack([jnp.arcsinh(edges), 6 * alike * (1 - same)]), t)


def _statistics(seen: Seen) -> Descriptor:
    """Degrees, the mean vote, and agreement between annotators."""
    votes, live = seen.votes, seen.live
    n, shown, links = live.sum(), abs(votes), (votes > 0).sum(2)
    degree = links.sum(1) / n
    spread = jnp.sqrt(((links - degree[:, None]) ** 2) @ live / n + TINY) / (degree + 1)
    mean = (total(votes) / (total(shown) + TINY))[:, 0, 0]
    nodes = jnp.column_stack([jnp.log1p(degree) - 2, spread, (links > 0) @ live / n, mean])
    agreement = _gram(votes) / (_gram(shown) + 1)
    return Descriptor(nodes, agreement[..., None], jnp.zeros([len(votes)] * 3))


def _features(seen: Seen) -> Descriptor:
    """Each annotator's agreement with the embedding, and the embedding's dispersion."""
    (votes, live, z, _), n = seen, seen.live.sum()
    separation, dispersion = jnp.zeros(len(votes)), 0.0
    if z is not None:
        cosine = standardised(z @ z.T, jnp.outer(live, live) * (1 - jnp.eye(len(live))))
        separation = jnp.arcsinh((scaled(centred(votes), 1) * cosine).sum((1, 2)) / jnp.sqrt(n))
        dispersion = 1 - ((live @ z / n) ** 2).sum()
    return _of_nodes(separation, jnp.full(len(votes), dispersion))


def _metadata(seen: Seen) -> Descriptor:
    return _of_nodes(jnp.full(len(seen.votes), seen.missing))


def _of_nodes(*columns: Tensor) -> Descriptor:
    count = len(columns[0])
    return Descriptor(jnp.stack(columns, -1), jnp.zeros((count, count, 0)), jnp.zeros([count] * 3))


def _gram(matrices: Tensor) -> Tensor:
    flat = matrices.reshape(len(matrices), -1)
    return flat @ flat.T


PARTS = {
    "triangles": _triangles,
    "statistics": _statistics,
    "features": _features,
    "metadata": _metadata,
}
# The numbers that each part has for a node and for an edge.
SIZES = {"triangles": (8, 5), "statistics": (4, 1), "features": (2, 0), "metadata": (1, 0)}
