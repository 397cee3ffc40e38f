"""One task in one step: split its pairs, partition it, and find the outer losses."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from .._base.checks import Array
from ._adapter import chance_together, cross_entropy, logits
from ._backbone import PSEUDO_LABEL
from ._describe import Seen
from ._inputs import Reading
from ._layers import Params, Tensor, one_hot, pad_rows
from ._losses import DENSE_ITEMS, LEAVE_ONE_OUT, LOSSES, Mixture
from ._recipe import Recipe
from ._state import State
from ._table import Table
from ._targets import Targets, leave_one_out

_HEAD_ITEMS = 108  # of a task, at most, on which one step judges the head


class Pairs(NamedTuple):
    """Every pair of a task, for the losses that need them."""

    terms: Tensor  # [term, k, i, j], of the calibration
    votes: Tensor  # [k, i, j]: ±1 or 0
    draws: Tensor  # a uniform number for each pair. Those below `Recipe.holdout` are held out
    live: Tensor  # 1 for an item and 0 for padding


class Example(NamedTuple):
    """In arrays of a fixed size, since JAX compiles anew for each shape."""

    seen: Seen
    targets: Targets | None
    x: Tensor  # [2, item, input]: what the head is fitted to, and judged on; or None
    members: Tensor  # [item, class]: the partition, with a row of zeros for an item left out
    pairs: Pairs | None


def rows_for(recipe: Recipe, n: int) -> int:
    """The items of a task that an `Example` holds."""
    if recipe._dense and n > DENSE_ITEMS:
        raise ValueError(
            f"the paper's losses look at every pair, so they take tasks of at most {DENSE_ITEMS} "
            f"items, not {n:,}: use the default losses, or smaller tasks"
        )
    return n if recipe._dense else min(n, _HEAD_ITEMS)


def example(
    state: State,
    reading: Reading,
    w: Array,
    size: int,
    rng: np.random.Generator,
    flips: float = 0.0,
    copies: Callable[[Array], Array] | None = None,
    taught: Array | None = None,
) -> Example:
    """The partitions come from the weights w. The gate is then shown the task with some pairs
    dropped and some annotators negated. `copies` gives two altered inputs for each of some items,
    and `taught` marks the items that the backbone may learn from.
    """
    recipe, gate, table = state.recipe, state.recipe.gate, reading.table
    draws = rng.random(len(table.i) + 1)
    support, signs = draws[:-1] >= recipe.holdout, np.where(rng.random(len(w)) < flips, -1, 1)
    signs[len(w) - recipe._own_votes :] = 1
    kept = (1 - recipe.holdout) * (1 - gate.thinning * draws[-1])
    shown = table.negated(signs)
    part, terms = table.only(support), gate._terms(shown)
    channels = gate._calibrate(state.params["gate"], part)
    partition = partial(recipe.partitioner._quick, part, rng=rng)
    targets = x = members = pairs = None
    if gate.loss == LEAVE_ONE_OUT:
        targets = leave_one_out(table, terms, support, channels, w, partition, recipe._own_votes)
    if reading.x is not None:
        rows = np.sort(rng.permutation(table.n)[:size])
        x = np.stack(
            [pad_rows(one, size) for one in copies(rows)]
            if copies
            else [pad_rows(reading.x[rows], size)] * 2
        )
        labels = recipe.partitioner._kept(partition(w @ channels))[rows]
        left_out = (labels < 0) | (False if taught is None else ~taught[rows])
        labels = np.where(left_out, -1, np.unique(labels, return_inverse=True)[1])
        members = pad_rows(one_hot(labels, size), size)
    if recipe._dense:
        pairs = _every_pair(shown, terms, draws, size, rng)
    seen = reading.seen(gate, shown.only(draws[:-1] >= 1 - kept))
    return Example(seen, targets, x, members, pairs)


def _every_pair(
    table: Table, terms: Array, listed: Array, size: int, rng: np.random.Generator
) -> Pairs:
    draws = np.triu(rng.random((size, size), np.float32), 1)
    draws[table.i, table.j] = listed[:-1]
    live = pad_rows(np.ones(table.n, np.float32), size)
    return Pairs(table.dense(terms, size), table.dense(table.votes, size), draws + draws.T, live)


def outer_losses(
    recipe: Recipe, params: Params, task: Example, w: Tensor = None
) -> dict[str, Tensor]:
    """The loss of the gate and of the backbone. Their sum's gradient trains each by its own.

    `w` replaces the gate's weights. One of the paper's losses that both parts name is found once,
    from the adapted head, as in the paper. Otherwise the gate's is found from the partition, and
    the backbone's from the head.
    """
    gate, backbone, losses = recipe.gate, recipe.backbone, {}
    w = gate._weights(params["gate"], task.seen, recipe._own_votes) if w is None else w
    coefficients = gate._coefficients(params["gate"])

    def predicted(members: Tensor) -> Tensor:
        return logits(recipe.adapter._adapt(params, task.x[0], members), task.x[1])

    if task.targets:
        losses["gate"] = task.targets.loss(coefficients * w)
    if backbone and backbone.loss == PSEUDO_LABEL:
        losses["backbone"] = cross_entropy(predicted(task.members), task.members)
    if task.pairs:
        terms, votes, draws, live = task.pairs
        pairs, support = jnp.outer(live, live) * (1 - jnp.eye(len(live))), draws >= recipe.holdout
        channels = jnp.sum(coefficients[..., None, None] * terms, 0) * support
        half = 1.0 * (draws < (1 + recipe.holdout) / 2)
        mixture = Mixture(w, channels, votes * ~support, pairs, pairs * ~support, half, live.sum())
        outside = mixture
        if recipe._own_votes and gate.form != "backbone":
            outside = mixture._replace(held=mixture.held.at[-1].set(0))

        def through_head(scores: Tensor) -> Tensor:
            return chance_together(predicted(recipe.partitioner._members(scores, live)))

        if backbone and backbone.loss == gate.loss != LEAVE_ONE_OUT:
            losses["gate"] = LOSSES[gate.loss](outside, through_head)
            losses["backbone"] = stop_gradient(losses["gate"])
        if "gate" not in losses:
            together = partial(recipe.partitioner._together, live=live)
            losses["gate"] = LOSSES[gate.loss](mixture, together)
        if backbone and "backbone" not in losses:
            losses["backbone"] = LOSSES[backbone.loss](stop_gradient(outside), through_head)
    return losses | {"gate": losses["gate"] + gate._penalty(w)}


def worst_losses(recipe: Recipe, params: Params, task: Example) -> dict[str, Tensor]:
    """The outer losses under the metadata that the gate's adversary likes best."""
    if not recipe.gate.adversary:
        return outer_losses(recipe, params, task)

    def told(claim: Tensor) -> dict[str, Tensor]:
        return outer_losses(recipe, params, task._replace(seen=task.seen._replace(missing=claim)))

    claims = task.seen.missing + recipe.gate.adversary * jnp.array([0, -1, 1])
    each = jax.vmap(told)(jnp.clip(claims, 0, 1))
    return {part: losses[each["gate"].argmax()] for part, losses in each.items()}


losses_compiled = jax.jit(outer_losses, static_argnums=0)
