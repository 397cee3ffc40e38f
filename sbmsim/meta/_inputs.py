"""From a task to the table of its votes, the backbone's included, and the gate's view of it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from .._base.checks import Array
from ._backbone import embed, nearest_votes
from ._describe import Seen, sums
from ._gate import Gate
from ._layers import Params, Tensor
from ._state import State
from ._table import NO_ANSWERS, Answers, Table, answers_of
from ._task import Task, as_features, missing_share

OWN = "backbone"  # the name of the backbone as an annotator


class Source(NamedTuple):
    """What is read of a task once and for all."""

    n: int
    names: tuple[Any, ...]  # the annotators'
    answers: Answers
    features: Any  # checked, if there is a backbone
    missing: float  # the share of the metadata that is


class Reading(NamedTuple):
    """A task as a learner now reads it."""

    table: Table  # with the backbone's votes last, if it votes
    x: Any  # the backbone's inputs, or None
    z: Array | None
    missing: float

    def seen(self, gate: Gate, table: Table | None = None) -> Seen:
        """From the whole table, or from a part of it."""
        table = table or self.table
        parts = gate.descriptor if gate.form in ("equivariant", "mlp") else ()
        return Seen(sums(table, self.z, parts), gate._speaks(table), np.float32(self.missing))


def source_of(state: State, task: Task, names: Sequence[Any]) -> Source:
    if state.recipe._own_votes and OWN in names:
        raise ValueError(
            f"an annotator cannot be named {OWN!r}, as the backbone votes by that name"
        )
    features = checked_features(state, features_of(task)) if state.recipe.backbone else None
    n, missing = len(task.votes.items), missing_share(task)
    return Source(n, tuple(names), answers_of(task.votes, names), features, missing)


def read(state: State, source: Source) -> Reading:
    answers, x, z = source.answers, None, None
    if backbone := state.recipe.backbone:
        x = inputs(state, source.features)
        z = embed(state.params["backbone"], x)
        if backbone.neighbors:
            own = NO_ANSWERS if state.faint else nearest_votes(z, backbone.neighbors)
            answers = answers.joined(own)
    return Reading(Table.of(source.n, answers), x, z, source.missing)


def gate_weights(state: State, seen: list[Seen]) -> Array:
    """[task, annotator], at the scale of the gate's loss."""
    own = state.recipe._own_votes
    return np.asarray(_weights(state.recipe.gate, own, state.params["gate"], stacked(seen)))


@partial(jax.jit, static_argnums=(0, 1))
def _weights(gate: Gate, own: bool, params: Params, seen: Seen) -> Tensor:
    return jax.vmap(lambda one: gate._weights(params, one, own))(seen)


def stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def features_of(task: Task) -> Array:
    if task.features is None:
        raise ValueError(
            "a backbone needs features, and a task has none: give Task(votes, features), or "
            "learn from votes alone with Recipe(backbone=None)"
        )
    return task.features


def all_features(tasks: list[Task]) -> list[Array]:
    features = [features_of(task) for task in tasks]
    if len(widths := sorted({rows.shape[1] for rows in features})) > 1:
        raise ValueError(f"all tasks need the same number of features, but they have {widths}")
    return features


def checked_features(state: State, given: Any) -> Array:
    if not state.recipe.backbone:
        raise ValueError("this learner has no backbone, so it can weigh and partition only")
    features, width = as_features(given, state.columns), len(state.whitening["mean"])
    if features.shape[1] != width:
        raise ValueError(f"the backbone takes {width:,} features, not {features.shape[1]:,}")
    return features


def inputs(state: State, features: Array) -> Array:
    """The backbone's, from checked features."""
    return (features - state.whitening["mean"]) @ state.whitening["basis"]
