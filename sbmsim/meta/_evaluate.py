"""Scoring a learner and its baselines. This is the only code that reads the truth."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import Array, one_of, whole
from .._base.ids import beside, by_id
from .._base.random import Rng
from ..fusion import fuse
from ..metrics import ari, misclustering, nmi, pairwise_f1
from ..partition import spectral
from . import _weightings
from ._channels import VoteChannel
from ._learner import Learner
from ._partitioner import Mix, Partitioner, modular
from ._refine import Stage, refined
from ._table import Table, answers_of
from ._task import Task, Truth, checked_tasks

METHODS = (
    "learner",
    "gate",
    "uniform",
    "best-single",
    "dawid-skene",
    "triangles",
    "triangles-decorrelated",
    "triangles-refined",
    "fuse",
    "oracle",
)


def evaluate(
    learner: Learner,
    tasks: Iterable[Task],
    truths: Iterable[Truth | Array],
    methods: Sequence[str] = ("learner",),
    rng: Rng = None,
    *,
    r_given: bool = False,
    shots: int | None = None,
) -> pd.DataFrame:
    """A row for each method and task: domain, classes, ari, nmi, pairwise_f1 and misclustering.

    Given a backbone and queries there is also `accuracy`: that of a head fitted to the method's
    own partition, on new items, under the best matching of labels. With `shots` there is
    `shot_accuracy` too, of a head fitted to that many true labels a class, whatever the method.

    All but the last two use the learner's partitioner, and only the first two the backbone's votes.
    learner, gate: with and without refinement.
    uniform: equal weights.
    best-single: the one annotator with the best mean ARI in each domain, picked with hindsight.
    dawid-skene, triangles: weights from each task's pair and triangle moments. The first is told
        the share of pairs within a class if `r_given`. "triangles-decorrelated" counts copies once,
        and "triangles-refined" adds refinement to that.
    fuse: `sbmsim.fuse` on each task.
    oracle: Gibbs sampling with each annotator's p and q, counted with the true labels.
    """
    tasks, methods = checked_tasks(tasks), [methods] if isinstance(methods, str) else list(methods)
    known = _checked(truths, tasks)
    for method in methods or [""]:
        one_of("method", method, METHODS)
    shots = None if shots is None else whole("shots", shots)
    if shots and not (learner.recipe.backbone and any(t.queries is not None for t in known)):
        raise ValueError("shots needs a learner with a backbone, and truths with queries")
    seed, rows = int(np.random.default_rng(rng).integers(2**63)), []
    few_shot = [_few_shot(learner, *both, shots) for both in zip(tasks, known, strict=True)]
    for method in methods:
        for number, (task, truth) in enumerate(zip(tasks, known, strict=True)):
            r = len(np.unique(truth.labels)) if r_given else None
            rng = np.random.default_rng([seed, number])
            for source, labels in _partitions(method, learner, task, truth.labels, r, rng):
                row = {"method": method, "task": number, "domain": task.domain, "source": source}
                rows.append(row | _quality(learner, task, truth, labels) | few_shot[number])
    return _hindsight(pd.DataFrame(rows))


def _partitions(
    method: str, learner: Learner, task: Task, truth: Array, r: int | None, rng: np.random.Generator
) -> Iterator[tuple[str, Array]]:
    """One partition, or for "best-single" one for each annotator, by name."""
    partitioner = learner.recipe.partitioner
    if method not in ("learner", "triangles-refined"):
        partitioner = dataclasses.replace(partitioner, refine=0)
    if method in ("learner", "gate"):
        yield "", partitioner._labels(learner._mix(task)[1], r, rng)
    elif method == "fuse":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # that it found no structure
            labels = fuse(task.votes, r, rng).labels if len(task.votes) else np.full(len(truth), -1)
        yield "", labels
    else:
        table = Table.of(len(truth), answers_of(task.votes))
        if method == "oracle":
            yield "", _oracle(table, pd.factorize(truth)[0], r, rng)
        for source, w in _weights(method, task, table, r).items():
            yield source, partitioner._labels(Mix(table, table.standard, w), r, rng)


def _weights(method: str, task: Task, table: Table, r: int | None) -> dict[str, Array]:
    count = len(table.votes)
    if method == "best-single":
        return dict(zip(map(str, task.votes.annotators), np.eye(count), strict=True))
    if method == "dawid-skene":
        return {"": _weightings.dawid_skene(table, 1 / max(r or 4, 2))}
    if method.startswith("triangles"):
        return {"": _weightings.triangles(table, method != "triangles")}
    return {"": np.ones(count)} if method == "uniform" else {}


def _oracle(table: Table, truth: Array, r: int | None, rng: np.random.Generator) -> Array:
    potts = VoteChannel(table).ratios(table.graph.coassignment(truth))
    ratios = np.append(potts.weight, 0) + potts.silent
    start = spectral(table.scores(ratios), r, rng) if r else modular(table, ratios, rng)
    stages = [Stage(lambda _: potts, Partitioner().refine)]
    return refined(table.graph, start, stages, r is None, rng)


def _quality(learner: Learner, task: Task, truth: Truth, labels: Array) -> dict[str, Any]:
    row: dict[str, Any] = {"classes": int(labels.max()) + 1}
    row |= {f.__name__: f(labels, truth.labels) for f in (ari, nmi, pairwise_f1, misclustering)}
    if learner.recipe.backbone and truth.query_labels is not None and len(truth.query_labels):
        placed = labels if labels.max() >= 0 else np.zeros_like(labels)
        guesses = learner.adapt(task.features, placed).predict(truth.queries)
        row["accuracy"] = 1 - misclustering(guesses, truth.query_labels)
    return row


def _few_shot(learner: Learner, task: Task, truth: Truth, shots: int | None) -> dict[str, Any]:
    if not shots or truth.query_labels is None or not len(truth.query_labels):
        return {}
    shown = pd.Series(truth.labels).groupby(truth.labels).head(shots).index
    rows = task.features.take(shown.to_numpy(), axis=0)
    guesses = learner.adapt(rows, truth.labels[shown]).predict(truth.queries)
    return {"shot_accuracy": np.mean(guesses == truth.query_labels)}


def _hindsight(frame: pd.DataFrame) -> pd.DataFrame:
    """Of the single annotators, keep each domain's best. One missing from a task earns 0 there."""
    totals = frame.groupby(["method", "domain", "source"]).ari.sum()
    best = totals.groupby(["method", "domain"]).idxmax()
    kept = frame.set_index(["method", "domain", "source"]).index.isin(list(best))
    return frame[kept].drop(columns="source").reset_index(drop=True)


def _checked(truths: Iterable[Truth | Array], tasks: list[Task]) -> list[Truth]:
    truths = [truths] if isinstance(truths, Truth) else truths
    known = [truth if isinstance(truth, Truth) else Truth(truth) for truth in truths]
    if len(known) != len(tasks):
        raise ValueError(f"there are {len(known):,} truths for {len(tasks):,} tasks")
    for number, (task, truth) in enumerate(zip(tasks, known, strict=True)):
        labels = np.asarray(by_id(f"truth {number}", truth.labels, task.votes.items))
        if labels.shape != (len(task.votes.items),):
            raise ValueError(f"truth {number} needs a label for each of its task's items")
        asked = truth.query_labels
        if asked is not None:
            asked = np.asarray(beside(f"the query labels of truth {number}", asked, truth.queries))
        known[number] = Truth(labels, truth.queries, asked)
    return known
