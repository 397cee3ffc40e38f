"""A task's descriptor: numbers for each annotator and each two, from which the gate works.

C_k is annotator k's centred votes, scaled to ‖C_k‖² = n. If λ_k is its signal, then T_klm =
tr(C_k C_l C_m) is about (r − 1) λ_k λ_l λ_m, plus noise of order 1. No two votes of a triangle are
on one pair, so T is not inflated by annotators who copy each other.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from .._base.checks import Array
from ._layers import TINY, Tensor
from ._table import Table

# The numbers that each part of a descriptor has for an annotator, and for two.
SIZES = {"triangles": (8, 5), "statistics": (4, 1), "features": (2, 0), "metadata": (1, 0)}


class Seen(NamedTuple):
    """A task, reduced to arrays whose shapes depend on the annotators alone."""

    parts: dict[str, Any]  # the sums that each part of the descriptor is made from
    speaks: Tensor  # 1 for an annotator whose calibrated votes say anything
    missing: Tensor  # the share of the metadata that is


class Descriptor(NamedTuple):
    nodes: Tensor  # [k, feature]
    edges: Tensor  # [k, l, feature]
    triangles: Tensor  # T, or zeros


def sums(table: Table, z: Array | None, parts: tuple[str, ...]) -> dict[str, Any]:
    """For `Seen.parts`. z holds the items' embeddings, if there is a backbone."""
    found = {part: _SUMS[part](table, z) for part in parts if part in _SUMS}
    return {part: [np.float32(x) for x in arrays] for part, arrays in found.items()}


def describe(seen: Seen, parts: tuple[str, ...]) -> Descriptor:
    count = len(seen.speaks)
    given = seen.parts | {"metadata": [jnp.full((count, 1), seen.missing)]}

    def plain(nodes: Tensor, edges: Tensor = None) -> Descriptor:
        edges = jnp.zeros((count, count, 0)) if edges is None else edges
        return Descriptor(nodes, edges, jnp.zeros([count] * 3))

    found = [(_triangles if part == "triangles" else plain)(*given[part]) for part in parts]
    return Descriptor(
        jnp.concatenate([part.nodes for part in found], -1),
        jnp.concatenate([part.edges for part in found], -1),
        sum(part.triangles for part in found),
    )


def likeness(gram: Tensor) -> Tensor:
    """The annotators' correlations, drawn a little towards 0 so that copies leave an inverse."""
    return 0.9 * gram / (gram.diagonal().max() + TINY) + 0.1 * jnp.eye(len(gram))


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


def _triangles(t: Tensor, gram: Tensor, both: Tensor, n: Tensor) -> Descriptor:
    """For one annotator: T_kkk, the size of T_klm over distinct indices, and the weights that T
    suggests: whole, without the T_kkk, and over distinct indices. For two: T_kkl, T_kll,
    ⟨C_k, C_l⟩, and how much more than by chance they share their pairs.
    """
    same, spoke, counts = jnp.eye(len(t)), gram.diagonal() > 0, both.diagonal()
    apart = (1 - same) * jnp.outer(spoke, spoke)
    distinct = apart[:, :, None] * apart[:, None] * apart
    twice = (t * same[:, :, None]).sum(1)  # T_kkl
    others = jnp.sqrt((t**2 * distinct).sum((1, 2)) / (distinct.sum((1, 2)) + TINY) + TINY)
    chance = jnp.outer(counts, counts) / (n * (n - 1))
    excess = (both - chance) / jnp.sqrt(jnp.outer(counts, counts) + TINY)
    alone = same[:, :, None] * same
    alike = likeness(gram)
    guesses = jax.vmap(rank_one, (0, None))(jnp.stack([t, t * (1 - alone), t * distinct]), alike)
    nodes = jnp.arcsinh(jnp.column_stack([(twice * same).sum(1), others, *guesses]))
    edges = jnp.stack([twice, twice.T, gram / jnp.sqrt(n), 4 * excess], -1)
    # asinh flattens the large moments of clear tasks, so these are also given on a linear scale.
    nodes = jnp.column_stack([nodes, *(2 * guesses / (abs(guesses).max(1, keepdims=True) + 1))])
    return Descriptor(nodes, jnp.dstack([jnp.arcsinh(edges), 6 * alike * (1 - same)]), t)


def _moments(table: Table, _: Array | None) -> tuple[Any, ...]:
    c = table.standard
    return table.triangles(c), table.gram(c), table.gram(np.abs(table.votes)), table.n


def _statistics(table: Table, _: Array | None) -> tuple[Any, ...]:
    """The paper's: the links' degree, its spread and its coverage, the mean vote, and agreement."""
    votes, shown, yes = table.votes, np.abs(table.votes), 1.0 * (table.votes > 0)
    links = table.totals(yes[:, :-1] - yes[:, -1:]) + yes[:, -1:] * (table.n - 1)
    degree, mean = links.mean(1), votes @ table.count / (shown @ table.count + TINY)
    nodes = np.log1p(degree) - 2, links.std(1) / (degree + 1), (links > 0).mean(1), mean
    return np.column_stack(nodes), (table.gram(votes) / (table.gram(shown) + 1))[..., None]


def _features(table: Table, z: Array | None) -> tuple[Any, ...]:
    """Each annotator's agreement with the embedding's cosines, and the embedding's dispersion."""
    if z is None:
        return (np.zeros((len(table.votes), 2)),)
    n, c, squares = table.n, table.standard, np.sum(z**2, 1)
    total, cosine = z.sum(0) @ z.sum(0) - squares.sum(), np.sum(z[table.i] * z[table.j], 1)
    variance = (np.sum((z.T @ z) ** 2) - squares @ squares - total**2 / (n * n - n)) / (n * n - n)
    product = 2 * (c[:, :-1] - c[:, -1:]) @ cosine + c[:, -1] * total
    separation = np.arcsinh(product / n / np.sqrt(max(variance, 0) + TINY))
    return (np.column_stack([separation, np.full(len(c), 1 - z.mean(0) @ z.mean(0))]),)


_SUMS: dict[str, Callable[[Table, Array | None], tuple[Any, ...]]] = {
    "triangles": _moments,
    "statistics": _statistics,
    "features": _features,
}
