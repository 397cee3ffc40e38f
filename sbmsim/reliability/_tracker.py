"""Reliabilities that follow a stream of tasks.

Round a triangle, the centred votes of annotators k, l and m have a mean product of
κ Δ_k Δ_l Δ_m, where Δ = p − q and κ follows from the classes. A task is kept only as those sums,
and its counts of votes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.checks import Array, class_count, probability, whole
from .._base.random import Rng
from ..mixing._mix import check_votes
from ..planted import Annotator, Model
from ..theory import optimal_weights
from ..votes import Votes
from ..votes._dense import MAX_ITEMS, dense, triangle_moments
from ._alarm import Alarm
from ._priors import equal_classes

MAX_ANNOTATORS = 16
_ROUNDS = 15


class _Sums(NamedTuple):
    """With a row a task, or summed over some."""

    found: Array  # [k, l, m]: of the centred votes' products round triangles
    possible: Array  # its mean if all gaps were 1
    ones: Array  # [k]
    shown: Array
    within: Array  # the pairs shown that are expected to be within a class
    pairs: Array  # all, for each annotator of the task

    def last(self, count: int) -> "_Sums":
        return _Sums(*(part[-count:] for part in self))

    def total(self) -> "_Sums":
        return _Sums(*(part.sum(axis=0) for part in self))

    @property
    def mean(self) -> Array:
        return (self.ones + 1e-9) / (self.shown + 2e-9)


class Tracker:
    """Takes tasks one at a time, without labels. It keeps each annotator's p and q and the best
    weights, and starts afresh when it finds that they have changed.

    r: the number of classes in every task, taken as equal.
    annotators: their names, by default those of the first task. A task may lack some.
    false_alarm: if nothing changes, the chance of an alarm within T tasks is at most T times this.
        With 0 there are none, and the tracker is a sliding window.
    memory: the most tasks that an estimate rests on.
    """

    def __init__(
        self,
        r: int,
        annotators: Sequence[Any] | None = None,
        *,
        false_alarm: float = 1e-3,
        memory: int = 500,
        rng: Rng = None,
    ) -> None:
        self._r, self._memory = whole("r", r, 2), whole("memory", memory)
        self._rate, self._rng = probability("false_alarm", false_alarm), np.random.default_rng(rng)
        self._names = None if annotators is None else _checked_names(annotators)
        self._kept: _Sums | None = None
        self._model: Model | None = None
        self._changes: list[tuple[int, int]] = []
        self._seen = self._watched = self._used = 0  # tasks: all, since the alarm, since the change

    def update(self, votes: Votes) -> bool:
        """Take in the next task. Says whether that raised an alarm."""
        check_votes(votes)
        names, n = self._names or _checked_names(votes.annotators), len(votes.items)
        for name in [name for name in votes.annotators if name not in names][:1]:
            raise ValueError(
                f"this tracker follows {list(names)} and not {name!r}: name all who will vote "
                "with Tracker(r, annotators)"
            )
        if not 3 <= n <= MAX_ITEMS:
            raise ValueError(f"a tracked task takes 3 to {MAX_ITEMS} items, not {n:,}")
        parts = [part[None] for part in _sums(votes, names, class_count(self._r, n))]
        if self._kept:
            parts = [np.concatenate(both) for both in zip(self._kept, parts, strict=True)]
        self._names, self._kept = names, _Sums(*parts).last(self._memory)
        if not self._watched:
            self._alarm = Alarm(2 * len(names), self._rate, self._rng)
        self._seen, self._watched, self._used = self._seen + 1, self._watched + 1, self._used + 1
        since = self._alarm(_scores(self._kept.last(self._watched))) if self._rate else 0
        if since:
            self._changes.append((self._seen - 1, self._seen - since))
            self._watched, self._used = 0, since
        self._n, self._model = n, None
        return bool(since)

    @property
    def model(self) -> Model:
        """The annotators as they now seem, in a task of the last one's size."""
        if self._kept is None or self._names is None:
            raise ValueError("the tracker has seen no task yet: call update(votes)")
        if self._model is None:
            sums = self._kept.last(self._used).total()
            gap, prior = _gaps(sums), sums.within / np.maximum(sums.shown, 1)
            p, q = np.clip(sums.mean + np.array([1 - prior, -prior]) * gap, 0, 1)
            rate = sums.shown / np.maximum(sums.pairs, 1)
            crowd = [Annotator(*values) for values in zip(p, q, rate, self._names, strict=True)]
            self._model = Model(self._n, self._r, crowd)
        return self._model

    @property
    def weights(self) -> pd.Series:
        """The best for `mix`, by annotator, with Σ|w| = 1."""
        index = pd.Index(self.model.names, tupleize_cols=False, name="annotator")
        return pd.Series(optimal_weights(self.model), index, name="weight")

    @property
    def changes(self) -> pd.DataFrame:
        """A row a change: the task that raised the `alarm`, and the likeliest `start`, from 0."""
        return pd.DataFrame(self._changes, columns=["alarm", "start"], dtype=int)

    def __repr__(self) -> str:
        return f"<Tracker: {self._seen:,} tasks, {len(self._changes):,} changes>"


def _checked_names(names: Sequence[Any]) -> tuple[Any, ...]:
    if isinstance(names, str) or not 0 < len(set(names)) == len(names) <= MAX_ANNOTATORS:
        raise ValueError(
            f"a tracker takes a list of 1 to {MAX_ANNOTATORS} different annotators: {names!r:.200}"
        )
    return tuple(names)


def _sums(votes: Votes, names: tuple[Any, ...], r: int) -> _Sums:
    sheet, n = dense(votes, names).astype(np.float32), len(votes.items)
    seen = np.abs(sheet)
    shown, ones = (np.count_nonzero(part, axis=(1, 2)) / 2 for part in (sheet, sheet > 0))
    mean = (ones / np.maximum(shown, 1)).astype(np.float32)[:, None, None]
    prior = float(equal_classes(np.array(n), np.array(r)))
    sizes = (n + np.arange(r)) // r
    three = np.sum(sizes * (sizes - 1.0) * (sizes - 2)) / (n * (n - 1) * (n - 2))
    kappa = three * (1 - 3 * prior) + 2 * prior**3
    found, triangles = (
        triangle_moments(c).astype(float) for c in ((sheet > 0) - seen * mean, seen)
    )
    pairs = np.array([name in votes.annotators for name in names]) * n * (n - 1) / 2
    return _Sums(found, kappa * triangles, ones, shown, prior * shown, pairs)


def _along(tensor: Array, u: Array) -> Array:
    """Σ_lm tensor[k, l, m] u[l] u[m], for each row of u."""
    return (u[:, :, None] * u[:, None]).reshape(len(u), -1) @ tensor.reshape(len(tensor), -1).T


def _gaps(sums: _Sums) -> Array:
    """By damped power iteration, from each annotator alone and from all together."""
    variance = sums.mean * (1 - sums.mean)
    gap = np.vstack([np.eye(len(variance)), np.ones(len(variance))]) * np.sqrt(variance)
    for _ in range(_ROUNDS):
        w = gap / variance
        found, room = _along(sums.found, w), _along(sums.possible, w * gap)
        signal, power = np.sum(w * found, axis=1), np.sum(w * gap * room, axis=1) + 1e-100
        scale = np.cbrt(signal / power)[:, None]
        gap = np.clip(scale * gap + found / (room * scale**2 + 1e-100), -2, 2) / 2
    return gap[np.argmax(signal**2 / power)]


def _scores(tasks: _Sums) -> Array:
    """[task, stream]: how far each annotator's gap, and its mean vote, stray from those of all the
    tasks. No task is treated differently from another, as the ranks require.
    """
    total = tasks.total()
    gap, count = _gaps(total), len(total.ones)
    w = gap / (total.mean * (1 - total.mean))
    found, room = (
        part.reshape(-1, count, count**2) @ np.outer(u, u).ravel()
        for part, u in ((tasks.found, w), (tasks.possible, w * gap))
    )
    surplus = tasks.ones - tasks.shown * total.mean
    return np.hstack(
        [(found - gap * room) / np.sqrt(np.abs(room) + 1e-100), surplus / np.sqrt(tasks.shown + 1)]
    )
