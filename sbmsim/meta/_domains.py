"""Tasks drawn from a collection of items that has several views, and domains."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import Array, class_count, one_of, whole
from .._base.ids import Labelled, beside, is_numbered
from .._base.random import Rng
from ..votes import annotate
from ._archive import read_archive
from ._images import image_views
from ._synthetic import Span, draw, in_turn
from ._task import MOST_ANNOTATORS, Task, Truth

_QUERIES = 10  # of a class, at most


class Domains:
    """Items with views, each of which becomes an annotator. All of them side by side are features.

    views: by name, an array with a row for each item; a row with a NaN is missing. A stack of grey
        images gives three views: pixels, edges and aligned.
    domain: each item's.
    labels: each item's class, if known. They score a task, and may decide its items.

    Series, DataFrames and dicts among these are matched by id. Labels may be one-hot.
    """

    def __init__(self, views: Mapping[str, Any], domain: Any, labels: Any = None) -> None:
        labelled = [one for one in (domain, labels, *views.values()) if isinstance(one, Labelled)]
        first = min(labelled, key=is_numbered, default=domain)
        self._domain = _column("domain", beside("domain", domain, first), None).astype(str)
        count, labels = len(self._domain), beside("labels", labels, first)
        self._labels = None if labels is None else _column("labels", labels, count)
        self._views: dict[str, Array] = {}
        for name, view in views.items():
            view = _view(name, beside(f"the view {name}", view, first), count)
            parts = image_views(view) if view.ndim == 3 else {"": view}
            self._views |= {f"{name} {part}".strip(): rows for part, rows in parts.items()}
        if not 0 < len(self._views) <= MOST_ANNOTATORS:
            raise ValueError(f"there must be 1 to {MOST_ANNOTATORS} views, not {len(self._views)}")
        self._views = {name: evened(view) for name, view in self._views.items()}

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The domains, in order of appearance."""
        return tuple(map(str, pd.unique(self._domain)))

    def tasks(
        self,
        count: int,
        domains: Sequence[str] | None = None,
        rng: Rng = None,
        *,
        n: Span = 40,
        r: Span | None = 5,
        neighbors: int = 5,
    ) -> tuple[list[Task], list[Truth]]:
        """`count` tasks and their truths, from each of `domains` in turn.

        A task has r random classes and n/r items of each, or all that a small class has. With r of
        None it has n random items, and owes nothing to the labels. So it has if there are no
        labels, and then there are no truths. Each view links an item to its `neighbors` nearest,
        by cosine about the task's mean.
        """
        rng, tasks, truths = np.random.default_rng(rng), [], []
        neighbors = whole("neighbors", neighbors)
        for domain in in_turn(count, self.names if domains is None else domains):
            one_of("domain", domain, self.names)
            members, size = np.flatnonzero(self._domain == domain), draw("n", n, rng)
            if len(members) < 2:
                raise ValueError(f"the domain {domain} has one item, too few for a task")
            if self._labels is None or r is None:
                rows, asked = np.split(rng.permutation(members)[: 2 * size], [size])
            else:
                classes = class_count(draw("r", r, rng), size)
                rows, asked = _episode(domain, members, self._labels, size, classes, rng)
            if self._labels is not None:
                truths.append(Truth(self._labels[rows], self._features(asked), self._labels[asked]))
            sources = [_voter(view[rows], neighbors) for view in self._views.values()]
            votes = annotate.combine(sources, names=self._views)
            tasks.append(Task(votes, self._features(rows), domain=domain))
        return tasks, truths

    def _features(self, rows: Array) -> Array:
        return np.nan_to_num(np.hstack([view[rows] for view in self._views.values()]))

    def __repr__(self) -> str:
        return (
            f"<Domains: {len(self._domain):,} items in {len(self.names)} domains; "
            f"views {', '.join(self._views)}>"
        )


def read_domains(path: str | PathLike[str]) -> Domains:
    """Read a .npz file that has `domain`, and may have `domain_names` and the labels `y`.

    Every other array of two or three dimensions is a view, unless it is the labels or the domains
    in one-hot form. Without `y`, a one-hot array may be either, and its name must say "label".
    """
    arrays = read_archive(
        path,
        "is not a .npz file of numbers and text ({}). Write one with numpy.savez, and turn arrays "
        "of objects into text with .astype(str)",
    )
    if "domain" not in arrays:
        raise ValueError(f"{path} has no array named domain. It has: {', '.join(arrays)}")
    domain, names, labels = (
        arrays.pop("domain"),
        arrays.pop("domain_names", None),
        arrays.pop("y", None),
    )
    if names is not None and domain.dtype.kind in "iuf":
        if not np.isin(domain, np.arange(names.size)).all():
            raise ValueError(f"in {path}, domain must count from 0 to {names.size - 1}, by name")
        domain = names.ravel()[domain.astype(int)]
    views = {name: array for name, array in arrays.items() if np.ndim(array) > 1}
    hot = {name: _codes(view) for name, view in views.items() if _is_one_hot(view)}
    named = [name for name in hot if name == "Y" or "label" in name.lower()]
    if labels is None and named:
        labels = views[named[0]]
    for name, codes in hot.items():
        if name in named or any(_same_classes(codes, known) for known in (labels, domain)):
            del views[name]
        elif labels is None:
            raise ValueError(
                f"in {path}, {name} is one-hot, so it may be the labels: if it is, name it y, and "
                "if it is a view, multiply it by 2, which changes nothing else"
            )
    return Domains(views, domain, labels)


def _is_one_hot(array: Array) -> bool:
    if array.ndim != 2 or min(array.shape) < 2 or array.dtype.kind not in "biuf":
        return False
    known = np.nan_to_num(array)  # a row with no label is all 0, or NaN
    return bool(known.any() and np.isin(known, (0, 1)).all() and (known.sum(axis=1) <= 1).all())


def _codes(one_hot: Array) -> Array:
    """Each row's column, or −1 if it has none."""
    marked = np.nan_to_num(one_hot)
    return np.where(marked.any(axis=1), marked.argmax(axis=1), -1)


def _same_classes(codes: Array, known: Array | None) -> bool:
    if known is None:
        return False
    known = known.argmax(1) if _is_one_hot(known) else known.ravel()
    if len(known) != len(codes):
        return False
    return np.array_equal(*(pd.factorize(x[codes >= 0])[0] for x in (codes, known)))


def evened(view: Array) -> Array:
    """Signed square roots, in rows of unit length: no view or large count then drowns the rest."""
    roots = np.sign(view) * np.sqrt(np.abs(view))
    return roots / np.maximum(np.linalg.norm(roots, axis=1, keepdims=True), 1e-30)


def _voter(rows: Array, neighbors: int) -> Any:
    present = ~np.isnan(rows).any(1)
    return annotate.neighbors(rows - (rows[present].mean(0) if present.any() else 0), k=neighbors)


def _episode(
    domain: str, members: Array, labels: Array, n: int, r: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The rows of a task, and of its queries."""
    classes = np.unique(labels[members])
    if len(classes) < r:
        raise ValueError(f"the domain {domain} has {len(classes)} classes, too few for r = {r}")
    rows, asked = [], []
    for place, label in enumerate(rng.permutation(classes)[:r]):
        own, size = rng.permutation(members[labels[members] == label]), n // r + (place < n % r)
        rows.append(own[:size])
        asked.append(own[size : size + _QUERIES])
    return rng.permutation(np.concatenate(rows)), np.concatenate(asked)


def _column(name: str, values: Any, count: int | None) -> Array:
    column = np.asarray(values)
    if _is_one_hot(column):
        column = _codes(column)
        column = np.where(column < 0, np.nan, column) if (column < 0).any() else column
    if count not in (None, column.size) or column.squeeze().ndim > 1:
        raise ValueError(f"{name} needs one entry for each item, not the shape {column.shape}")
    for row in np.flatnonzero(pd.isna(column))[:1]:
        raise ValueError(f"{name} is missing for item {row}")
    return column.ravel()


def _view(name: str, given: Any, count: int) -> Array:
    view = np.asarray(given)
    if view.dtype.kind not in "biuf":
        raise ValueError(f"the view {name} must hold numbers, not {view.dtype}")
    if view.ndim not in (2, 3) or len(view) != count or not view.size:
        raise ValueError(
            f"the view {name} needs a row, or a grey image, for each of {count:,} items, "
            f"but has the shape {view.shape}"
        )
    if view[0].size == 1:
        raise ValueError(
            f"the view {name} has one column, and a cosine needs two: join it to another"
        )
    if (np.abs(view) > np.finfo(np.float32).max).any():
        raise ValueError(f"the view {name} holds an infinity, or a number beyond 3e38")
    return view.astype(np.float32)
