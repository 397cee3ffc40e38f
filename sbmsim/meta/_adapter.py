"""The inner loop: a head made afresh for a task, and fitted to its pseudo-labels.

A partition comes as `members`[i, c], the share of item i in class c, with columns to spare. In a
soft partition, column j is "the class of item j".
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from .._base.checks import one_of, positive, whole
from ._backbone import embed
from ._layers import TINY, Params, Tensor, apply, layer, unit

HEADS = ("prototype", "linear", "mlp", "shared")
INNER = ("cross-entropy", "contrastive")
GRADIENTS = ("head-only", "second-order", "first-order")
_SHARPNESS = 8.0  # the logit of a cosine of 1
_HIDDEN = 32
SHARED_CLASSES = 512  # the outputs of a shared head


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """A task's classifier, and how it is fitted.

    head: "prototype" starts at the classes' means, "linear" at zero and "mlp" at a fixed random
        hidden layer. "shared" is a linear head that is learned across tasks, not made afresh: with
        no steps it ignores a task's labels.
    loss: "cross-entropy" on the pseudo-labels, or "contrastive" on which pairs share one.
    steps, learning_rate: the number and size of the gradient steps.
    gradient: "head-only" adapts the head, and "second-order" the backbone too; the outer gradient
        passes through those steps. "first-order" adapts both, and treats the steps as constant.
    """

    head: str = "prototype"
    loss: str = "cross-entropy"
    steps: int = 0
    learning_rate: float = 1.0
    gradient: str = "head-only"

    def __post_init__(self) -> None:
        one_of("head", self.head, HEADS)
        one_of("loss", self.loss, INNER)
        one_of("gradient", self.gradient, GRADIENTS)
        object.__setattr__(self, "steps", whole("steps", self.steps, 0))
        positive("learning_rate", self.learning_rate)
        inner = self.loss, self.learning_rate, self.gradient
        if not self.steps and inner != (INNER[0], 1, GRADIENTS[0]):
            raise ValueError("loss, learning_rate and gradient act on inner steps: give steps too")
        if self.head in ("linear", "mlp") and not self.steps:
            raise ValueError(f"a fresh {self.head} head knows nothing: give it steps of 1 or more")

    def _init(self, width: int, rng: np.random.Generator) -> Params:
        return layer(width, SHARED_CLASSES, rng, 0.3) if self.head == "shared" else {}

    def _adapt(self, params: Params, x: Tensor, members: Tensor) -> Params:
        """`params` has the backbone and any shared head. So has the result, with the classes."""
        classes = jnp.where(members.sum(0) > 0, 0, -1e4)  # logits that rule out the empty ones
        state = {"backbone": params["backbone"], "head": self._fresh(params, x, members)}

        def step(inner: Callable[[Tensor, Tensor], Tensor], moving: Params) -> Params:
            def loss(moving: Params) -> Tensor:
                return inner(logits(state | moving | {"classes": classes}, x), members)

            slope = jax.grad(loss)(moving)
            slope = jax.lax.stop_gradient(slope) if self.gradient == "first-order" else slope
            return jax.tree.map(lambda p, g: p - self.learning_rate * g / _SHARPNESS, moving, slope)

        moving = {"head": state["head"]} if self.gradient == "head-only" else state
        inner = cross_entropy if self.loss == "cross-entropy" else _contrastive
        if inner is _contrastive and self.head in ("linear", "mlp"):
            moving = step(cross_entropy, moving)  # pairs alone cannot say which output is whose
        if self.steps:
            moving = jax.lax.fori_loop(0, self.steps, lambda _, now: step(inner, now), moving)
        return state | moving | {"classes": classes}

    def _fresh(self, params: Params, x: Tensor, members: Tensor) -> Params:
        z, slots = embed(params["backbone"], x), members.shape[1]
        if self.head == "shared":
            return {"w": params["head"]["w"][:, :slots], "b": params["head"]["b"][:slots]}
        if self.head == "prototype":
            means = z.T @ members / (members.sum(0) + TINY)
            return {"w": means, "b": -(means**2).sum(0) / 2}
        width = z.shape[1]
        if self.head == "linear":
            return {"w": jnp.zeros((width, slots)), "b": jnp.zeros(slots)}
        hidden = jax.tree.map(
            jnp.asarray, layer(width, _HIDDEN, np.random.default_rng(0), width**0.5)
        )
        return {"hidden": hidden, "w": jnp.zeros((_HIDDEN, slots)), "b": jnp.zeros(slots)}


def logits(adapted: Params, x: Tensor) -> Tensor:
    z, head = embed(adapted["backbone"], x), adapted["head"]
    if "hidden" in head:
        z = unit(jnp.tanh(apply(head["hidden"], z)))
    return _SHARPNESS * apply(head, z) + adapted["classes"]


def chance_together(scores: Tensor) -> Tensor:
    """The chance that two items get one class, from their logits."""
    chances = jax.nn.softmax(scores)
    return chances @ chances.T


def cross_entropy(scores: Tensor, members: Tensor) -> Tensor:
    return -(members * jax.nn.log_softmax(scores)).sum() / (members.sum() + TINY)


def _contrastive(scores: Tensor, members: Tensor) -> Tensor:
    """Each item should pick, among all, the items of its own class."""
    placed = members.sum(1)
    wanted, chance = members @ members.T, chance_together(scores) * placed + 1e-6
    picks = jnp.log(chance / chance.sum(1, keepdims=True))
    return -(wanted / (wanted.sum(1, keepdims=True) + TINY) * picks).sum() / (placed.sum() + TINY)
