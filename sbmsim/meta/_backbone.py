"""The representation that tasks share, and the votes that it casts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import Array, one_of, whole
from ._layers import Params, Tensor, layer, unit
from ._losses import LOSSES
from ._table import Answers

PSEUDO_LABEL = "pseudo-label"
_LEAST = {"inputs": 1, "width": 1, "hidden": 0, "neighbors": 0, "refits": 0}
_BLOCK = 2**21  # cosines held at once


@dataclass(frozen=True, kw_only=True)
class Backbone:
    """z = f(x): a projection, then a residual network that starts as the identity.

    inputs: how many directions the projection keeps. Before training they are principal components.
    width, hidden: the sizes of z, and of the one hidden layer, which 0 leaves out.
    neighbors: the backbone is a further annotator, "backbone", that links each item to this many
        of its nearest. With 0 it does not vote.
    loss: the outer loss that trains the network. "pseudo-label" is the adapted head's
        cross-entropy against the partition. The others are the gate's, and leave out the backbone's
        own votes as targets.
    refits: how often, in the first half of training, the directions are found afresh by
        discriminant analysis of the partitions. The network trains in the second half, or
        throughout if this is 0.
    early_stopping: whether an eighth of the items is held out. If the network then predicts their
        votes worse than its inputs do, its last 25 steps are taken back and its rate is quartered.

    If the first fit finds the features too faint to tell which items are alike, a backbone that
    votes, with no hidden layer and no augmentation, keeps just the directions that the votes bear
    out. Its network is then not trained, and it acts on each item directly, in place of voting.
    """

    inputs: int = 128
    width: int = 128
    hidden: int = 0
    neighbors: int = 8
    loss: str = PSEUDO_LABEL
    refits: int = 4
    early_stopping: bool = True

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            object.__setattr__(self, name, whole(name, getattr(self, name), least))
        object.__setattr__(self, "early_stopping", bool(self.early_stopping))
        one_of("loss", self.loss, (PSEUDO_LABEL, *LOSSES))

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
        hidden = x @ params["in"]["w"] + params["in"]["b"]
        z += hidden * (hidden > 0) @ params["out"]
    return unit(z)


def nearest_votes(z: Array, neighbors: int) -> Answers:
    """Links each item to its nearest about the task's mean, but to at most an eighth of them."""
    n, z = len(z), unit(z - z.mean(0))
    count, found = int(np.clip(n // 8, 1, neighbors)), []
    for rows in np.array_split(np.arange(n), n * n // _BLOCK + 1):
        distance = -z[rows] @ z.T
        distance[np.arange(len(rows)), rows] = 2
        found.append(np.argpartition(distance, count - 1)[:, :count].copy())
    ends = np.repeat(np.arange(n), count), np.concatenate(found).ravel()
    pair, who = np.minimum(*ends) * n + np.maximum(*ends), np.zeros(n * count, np.int32)
    return Answers(pair, who, who + 1, np.full(1, -1, np.float32))
