"""The training tasks, a sample of them for fits that need many at once, and the held-out items."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import Array
from ._backbone import Backbone, embed, nearest_votes
from ._directions import SAMPLE, Components, principal_components
from ._inputs import Source, gate_weights, inputs, read, source_of
from ._layers import unit
from ._partitioner import Mix
from ._state import State
from ._task import Task, as_features

Augment = Callable[[Array, np.random.Generator], Array]

_TASKS, _ITEMS = 300, 60_000  # at most, in the sample
_CHECKED = 150  # tasks of the sample, on whose held-out items the network is scored
_HELD = 8  # one item in this many
_CHUNK = 8  # tasks that the gate weighs at once


class Pool:
    """`components` are those of the features, if there is a backbone."""

    def __init__(
        self, state: State, tasks: list[Task], components: Any, augment: Augment | None = None
    ) -> None:
        count = max(len(task.votes.annotators) for task in tasks)

        def names(task: Task) -> tuple[Any, ...]:
            """A task with fewer annotators than the rest is given some who abstain."""
            return state.annotators or (*task.votes.annotators, *[object()] * count)[:count]

        self.sources = [source_of(state, task, names(task)) for task in tasks]
        self.largest = max(source.n for source in self.sources)
        self.components: Components = components
        self.augment, self._backbone = augment, state.recipe.backbone
        order = np.random.default_rng(0).permutation(len(tasks))[:_TASKS]
        items = np.cumsum([self.sources[t].n for t in order])
        self.sample = [self.sources[t] for t in order[items <= _ITEMS]]

    @cached_property
    def whole(self) -> "Pool":
        """With every task in the sample, as faint features need."""
        rows, count = sum(source.n for source in self.sources), self.components.vectors.shape[1]
        redrawn = rows > SAMPLE and count < len(self.components.mean)  # as some are dropped
        if len(self.sample) == len(self.sources) and not redrawn:
            return self
        whole = copy(self)
        if redrawn:
            whole.components = principal_components([s.features for s in self.sources], count, rows)
        whole.sample = self.sources
        vars(whole).pop("reduced", None)
        return whole

    def taught(self, source: Source) -> Array:
        """The items that are not held out. An item goes by its features, as tasks may share it."""
        if not (self._backbone and self._backbone.early_stopping):
            return np.ones(source.n, bool)
        bits = source.features.view(np.uint32)
        words = np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64)
        return (bits @ words >> np.uint64(40)) % np.uint64(_HELD) > 0

    def altered(self, features: Array, rng: np.random.Generator) -> Array:
        if not self.augment:
            return features
        if (copies := as_features(self.augment(features.copy(), rng))).shape != features.shape:
            raise ValueError(
                f"augment must keep the shape {features.shape}, but gave {copies.shape}"
            )
        return copies

    def mixes(self, state: State, count: int | None = None) -> Iterator[Mix]:
        """Of the sample's first tasks, under the gate's present weights."""
        gate, sources = state.recipe.gate, self.sample[:count]
        for at in range(0, len(sources), _CHUNK):
            readings = [read(state, source) for source in sources[at : at + _CHUNK]]
            seen = [reading.seen(gate) for reading in readings] * _CHUNK
            for one, w in zip(readings, gate_weights(state, seen[:_CHUNK]), strict=False):
                yield Mix(one.table, gate._calibrate(state.params["gate"], one.table), w)

    @cached_property
    def reduced(self) -> list[Array]:
        """The sample's principal components, about each task's mean."""
        return [(s.features - s.features.mean(0)) @ self.components.vectors for s in self.sample]

    @cached_property
    def jitter(self) -> Array | float:
        """The covariance of what augmentation does to an item's principal components."""
        if not self.augment:
            return 0.0
        rng, rows = np.random.default_rng(0), [s.features for s in self.sample[:_CHECKED]]
        moves = np.concatenate([self.altered(x, rng) - x for x in rows]) @ self.components.vectors
        return moves.T @ moves / len(moves)

    def overfits(self, state: State, backbone: Backbone) -> bool:
        """Whether the annotators agree less with the held-out items' neighbours in the network's
        embedding than with those in its inputs. With `augment`, the items are altered first.
        """
        rng, agreement = np.random.default_rng(0), np.zeros(2)
        for source, mix in zip(self.sample, self.mixes(state, _CHECKED), strict=False):
            voted = mix.without_last() if state.recipe._own_votes else mix
            t, x = mix.table, inputs(state, self.altered(source.features, rng))
            listed, scores = pd.Index(t.i.astype(np.int64) * t.n + t.j), t.scaled(voted.scores())
            embeddings = embed(state.params["backbone"], x), unit(x[:, : backbone.width])
            for k, z in enumerate(embeddings):
                pairs = nearest_votes(z, backbone.neighbors or 8).pair.reshape(t.n, -1)
                agreement[k] += scores[
                    listed.get_indexer(pairs[~self.taught(source)].ravel())
                ].sum()
        return bool(agreement[0] < agreement[1])
