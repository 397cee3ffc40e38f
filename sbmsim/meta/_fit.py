"""Training from start to finish, with progress and checkpoints."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .._base.progress import progress_bar
from .._base.random import Rng
from ._learner import Learner
from ._pool import Augment, Pool
from ._recipe import Recipe, checked_recipe
from ._saved import read, write
from ._state import State
from ._task import Task, checked_tasks, in_common, missing_share
from ._train import BATCH, BLOCK, RATE, STEPS, advance, planned, prepare

_UNUSED = (
    "the votes bear out no direction of the features, so the learner partitions by the votes "
    "alone. More tasks, or more votes, may find one"
)


def fit(
    tasks: Iterable[Task],
    recipe: Recipe | None = None,
    rng: Rng = None,
    *,
    steps: int = STEPS,
    batch: int = BATCH,
    learning_rate: float = RATE,
    augment: Augment | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = True,
) -> Learner:
    """Train the gate and the backbone together, on tasks that have no labels.

    Each of the `steps` takes `batch` tasks, and Adam's rate rises to `learning_rate` and falls to 0
    along a cosine. `augment(features, rng)` gives an altered copy of each row: the head is then
    fitted to one copy of a task and judged on another.

    With `checkpoint` the state is saved to that file every 25 steps, and the same call
    resumes from it and ends where an unbroken run would have.
    """
    (tasks, columns), recipe = in_common(checked_tasks(tasks)), checked_recipe(recipe)
    if checkpoint is not None and rng is None:
        raise ValueError("a checkpoint needs a seed as rng, or the run could not be resumed")
    plan = planned(rng, steps, batch, learning_rate)
    state, components = prepare(tasks, recipe, plan)
    state, pool = state._replace(columns=columns), Pool(state, tasks, components, augment)
    if checkpoint is not None:
        state = _resume(state._replace(run=_digest(tasks, augment, (recipe, plan))), checkpoint)
    with progress_bar("training", state.step, plan.steps, progress) as shown:
        while state.step < plan.steps:
            before = state.step
            state = advance(state, pool, plan, before + BLOCK)
            if checkpoint is not None:
                write(state, checkpoint)
            shown(state.step - before)
    if state.faint and not state.faint.signal:
        warnings.warn(_UNUSED, stacklevel=2)
    return Learner(state)


def _digest(tasks: list[Task], augment: Augment | None, settings: Any) -> str:
    """An augmentation is known by what it does to the first task."""
    digest = hashlib.sha256(repr(settings).encode())
    for task in tasks:
        digest.update(repr((task.votes.unlisted, missing_share(task))).encode())
        for array in (*task.votes._listing, task.features):
            digest.update(b"" if array is None else array.tobytes())
    if augment:
        digest.update(
            np.asarray(augment(tasks[0].features.copy(), np.random.default_rng(0))).tobytes()
        )
    return digest.hexdigest()[:32]


def _resume(state: State, path: str | PathLike[str]) -> State:
    if not Path(path).exists():
        write(state, path)  # a path that cannot be written is refused before any training
        return state
    if (saved := read(path)).run != state.run:
        raise ValueError(
            f"{path} is from a run with other tasks, settings or seed: delete it, or name another"
        )
    return saved._replace(columns=state.columns)
