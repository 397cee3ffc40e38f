"""The representation that tasks share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._base.checks import Array, one_of, whole
from ._layers import Params, Tensor, layer, unit
from ._losses import LOSSES

PSEUDO_LABEL = "pseudo-label"
_SAMPLE = 10_000  # rows on which the whitening is fitted


@dataclass(frozen=True, kw_only=True)
class Backbone:
    """z = f(x): whitened principal components, then a residual network that starts as the identity.

    inputs: how many components are kept.
    width, hidden: the sizes of z, and of the one hidden layer, which 0 leaves out.
    neighbors: the backbone is a further annotator, "backbone", that links each item to this many
        of its nearest. With 0 it does not vote.
    loss: the outer loss that trains it. "pseudo-label" is the adapted head's cross-entropy against
        the partition. The others are the gate's, and leave out the backbone's own votes as targets.
    """

    inputs: int = 128
    width: int = 128
    hidden: int = 0
    neighbors: int = 8
    loss: str = PSEUDO_LABEL

    def __post_init__(self) -> None:
        for name, least in {"inputs": 1, "width": 1, "hidden": 0, "neighbors": 0}.items():
            object.__setattr__(self, name, whole(name, getattr(self, name), least))
        one_of("loss", self.loss, (PSEUDO_LABEL, *LOSSES))

    def _whitening(self, features: list[Array]) -> dict[str, Array]:
        """Component c is scaled by λ_c^(−1/4), which is half way to white."""
        wanted = 1 + _SAMPLE * len(features) // sum(map(len, features))
        chosen = np.random.default_rng(0).permutation(len(features))[:wanted]
        rows = np.concatenate([features[task] for task in chosen]).astype(float)
        mean = rows.mean(0)
        values, vectors = np.linalg.eigh((rows - mean).T @ (rows - mean) / len(rows))
        values, vectors = values[::-1][: self.inputs], vectors[:, ::-1][:, : self.inputs]
        values = np.maximum(values, 1e-6 * values[0]) if values[0] > 0 else np.ones_like(values)
        basis = vectors * values**-0.25 / np.sqrt(np.sqrt(values).mean())
        return {"mean": mean.astype(np.float32), "basis": basis.astype(np.float32)}

    def _init(self, inputs: int, rng: np.random.Generator) -> Params:
        width = min(self.width, inputs)
        params: dict[str, Any] = {"linear": np.eye(inputs, width), "bias": np.zeros(width)}
        if self.hidden:
            params |= {"in": layer(inputs, self.hidden, rng), "out": np.zeros((self.hidden, width))}
        return params


def embed(params: Params, x: Tensor) -> Tensor:
    """Rows of unit length."""
    z = x @ params["linear"] + params["bias"]
    if "in" in params:
        z += jax.nn.relu(x @ params["in"]["w"] + params["in"]["b"]) @ params["out"]
    return unit(z)


def own_votes(z: Tensor, live: Tensor, neighbors: int) -> Tensor:
    """+1 where either item is among the other's nearest about the task's mean, else −1.

    A small task gets fewer neighbours: at most an eighth of its items.
    """
    pairs = jnp.outer(live, live) * (1 - jnp.eye(len(live)))
    z = unit(z - live @ z / live.sum())
    cosine = jnp.where(pairs > 0, z @ z.T, -2)
    most = min(neighbors, len(live) - 1)
    count = jnp.clip(live.sum() // 8, 1, most).astype(int)
    near = cosine >= jax.lax.top_k(cosine, most)[0][:, count - 1, None]
    return jnp.where(near | near.T, 1, -1) * pairs
