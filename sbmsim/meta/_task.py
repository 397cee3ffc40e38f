"""A task, which is all that a learner sees, and its truth, which only scoring sees."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.checks import Array
from .._base.ids import by_id, by_name
from ..votes import Votes

MOST_ITEMS, MOST_ANNOTATORS = 5000, 32
ROWS = "votes.items"  # names the index of a task's features, whose order a partition follows


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """Items to partition, with no labels.

    votes: what the annotators said, on 2 to 5,000 items, by at most 32 annotators.
    features: a row of numbers for each of `votes.items`, in that order. A backbone needs them.
        A DataFrame's rows are matched by id. If its columns have names it stays a DataFrame, and a
        learner matches them to those it was trained on.
    metadata: a row for each item. The gate is told what share of it is missing.
    domain: a name to group results by. No learner reads it.
    """

    votes: Votes
    features: Any = None
    _: KW_ONLY
    metadata: pd.DataFrame | None = None
    domain: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.votes, Votes):
            raise TypeError(f"a task's votes must be Votes, not {type(self.votes).__name__}")
        object.__setattr__(self, "domain", "" if self.domain is None else str(self.domain))
        items, count = self.votes.items, len(self.votes.annotators)
        if not 2 <= len(items) <= MOST_ITEMS:
            raise ValueError(
                f"a task takes 2 to {MOST_ITEMS:,} items, not {len(items):,}: draw smaller tasks "
                "from them, or use sbmsim.fuse"
            )
        if not 1 <= count <= MOST_ANNOTATORS:
            raise ValueError(f"a task takes 1 to {MOST_ANNOTATORS} annotators, not {count:,}")
        if self.features is not None:
            given = by_id("features", self.features, items)
            features, named = as_features(given), columns_of(given)
            kept = pd.DataFrame(features, items.rename(ROWS), given.columns) if named else features
            object.__setattr__(self, "features", kept)
        if self.metadata is not None and not isinstance(self.metadata, pd.DataFrame):
            raise TypeError(f"metadata must be a DataFrame, not {type(self.metadata).__name__}")
        for name, rows in (("features", self.features), ("metadata", self.metadata)):
            if rows is not None and len(rows) != len(items):
                raise ValueError(f"{name} has {len(rows):,} rows for {len(items):,} items")

    def __repr__(self) -> str:
        features = "no" if self.features is None else f"{self.features.shape[1]:,}"
        return (
            f"<Task{self.domain and ' in ' + self.domain}: {len(self.votes.items):,} items, "
            f"{len(self.votes.annotators)} annotators, {features} features>"
        )


class Truth(NamedTuple):
    """A task's classes, and further items of those classes on which to test a classifier."""

    labels: Array
    queries: Array | None = None
    query_labels: Array | None = None


def as_features(given: Any, columns: tuple[str, ...] = ()) -> Array:
    """A matrix of finite single-precision numbers. A DataFrame is matched to `columns` by name."""
    if columns and columns_of(given):
        given = by_name("features", given.T.set_axis([*columns_of(given)]), columns, "column").T
    try:
        with np.errstate(over="ignore"):
            features = np.asarray(given, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"features must be a dense matrix of numbers: {error}") from None
    if features.ndim != 2 or not features.size:
        raise ValueError(f"features need a row for each item, not the shape {features.shape}")
    for row, column in np.argwhere(~np.isfinite(features))[:1]:
        raise ValueError(f"features must be finite, but row {row}, column {column} is not")
    return features


def columns_of(features: Any) -> tuple[str, ...]:
    """The names of a DataFrame's columns, as text, unless they are only their numbers."""
    names = tuple(map(str, features.columns)) if isinstance(features, pd.DataFrame) else ()
    return () if names == tuple(map(str, range(len(names)))) else names


def in_common(tasks: list[Task]) -> tuple[list[Task], tuple[str, ...]]:
    """The tasks with arrays for features, and the columns of those: the first that are named."""
    columns = next(filter(None, (columns_of(task.features) for task in tasks)), ())
    if columns:
        tasks = [
            task
            if task.features is None
            else replace(task, features=as_features(task.features, columns))
            for task in tasks
        ]
    return tasks, columns


def missing_share(task: Task) -> float:
    """Of the task's metadata."""
    table = task.metadata
    return float(table.isna().to_numpy().mean()) if table is not None and table.size else 0.0


def check_task(task: Any) -> None:
    if not isinstance(task, Task):
        raise TypeError(f"a task must be a meta.Task(votes, features), not {type(task).__name__}")


def checked_tasks(tasks: Iterable[Task]) -> list[Task]:
    listed: list[Any] = [tasks] if isinstance(tasks, Task) else list(tasks)
    if not listed:
        raise ValueError("there are no tasks")
    if len(listed) == 2 and all(isinstance(part, list) for part in listed):
        raise TypeError("these are (tasks, truths): pass the tasks alone")
    for task in listed:
        check_task(task)
    return listed
