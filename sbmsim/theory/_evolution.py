"""Density evolution: belief propagation on the tree that a large sparse sample looks like.

A population of beliefs, each about an item of class 0, is renewed again and again. A new belief
multiplies 1 + s (r η − 1) over a Poisson number of neighbours, with η a neighbour's belief and s
the best score of the pair. When an item has very many neighbours, the weakest are replaced by
their Gaussian limit: a field γ [c = 0] + √γ N(0, 1) on each class c, where γ = r τ_weak m and m
is the population's mean of (r Σ η² − 1) / (r − 1).
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._base.checks import Array, whole
from .._base.jit import kernel
from .._base.random import below, first_above, normal, streams, uniform
from ..planted import Model
from ._approximation import Approximation, for_equal_classes
from ._patterns import Patterns, patterns_of
from ._ratios import mass_and_score

_NEIGHBOURS = 64.0  # the most that are drawn one by one
_WEAK = 0.05  # a score below which the Gaussian limit always serves
_REVEALED = 0.05  # the share of items that start out knowing their class
_BLOCKS = 60  # the most blocks of generations before giving up


class _Tree(NamedTuple):
    degree: float  # expected neighbours that are drawn one by one
    cumulative: Array  # over (pattern, within or across classes)
    score: Array
    weak: float  # the part of τ that the other pairs carry


def predicted_overlap(model: Model, *, population: int = 20_000) -> float:
    """The overlap that belief propagation reaches as n grows with each item's votes held fixed.

    It is 0 for τ ≤ 1. Above that it is a seeded Monte Carlo value whose error, about 0.002 by
    default and more close to τ = 1, falls as 1/√population. For r ≥ 5, and sparse r = 4, a
    method with unlimited time may do better.
    """
    return for_equal_classes(_evolve(model, whole("population", population, 100)), model)


@lru_cache(maxsize=1024)
def _evolve(model: Model, population: int) -> float:
    n, r = model.n, model.r
    patterns = patterns_of(model)[0]
    mass, score = mass_and_score(patterns, r)
    tau = n * np.sum(mass * score**2)
    if tau <= 1 + 1e-9:
        return 0.0
    tree, state = _tree(patterns, n, r), streams(0)
    beliefs = np.full((population, r), 1 / r)
    beliefs[: math.ceil(_REVEALED * population)] = np.eye(r)[0]
    # A disturbance fades over about 1/(τ − 1) generations.
    length = int(min(4 + 2 / (tau - 1), 100))
    means: list[float] = []
    for _ in range(_BLOCKS):
        accuracy = [_generation(beliefs, tree, state) for _ in range(length)]
        means.append((float(np.mean(accuracy)) * r - 1) / (r - 1))
        if len(means) >= 5 and abs(means[-1] - means[-3]) < 0.4 / math.sqrt(population):
            # Sampling noise is amplified by 1/(τ − 1), until the nonlinearity caps it.
            noise = min(0.1 / math.sqrt(population) / min(tau - 1, 1), population**-0.25)
            error = max(float(np.std(means[-3:], ddof=1)), noise)
            return Approximation(float(np.mean(means[-3:])), error, "density evolution")
    return Approximation(means[-1], reason="density evolution did not converge")


def _tree(patterns: Patterns, n: int, r: int) -> _Tree:
    mass, score = mass_and_score(patterns, r)
    order = np.argsort(-np.abs(score), kind="stable")
    count, score = n * mass[order], score[order]
    room = np.clip(_NEIGHBOURS - (np.cumsum(count) - count), 0, count)
    drawn = np.where(np.abs(score) * (r - 1) >= _WEAK, room, 0.0)
    weak = float(np.sum((count - drawn) * score**2))
    drawn, score = drawn[drawn > 0], score[drawn > 0]
    within = (1 + (r - 1) * score) / r
    cumulative = np.cumsum(np.stack([drawn * within, drawn * (1 - within)], axis=1))
    return _Tree(float(drawn.sum()), cumulative, score, weak)


@kernel
def _generation(beliefs: Array, tree: _Tree, state: Array) -> float:
    """Renew every belief once, and return the population's expected accuracy."""
    size, r = beliefs.shape
    purity = 0.0
    for i in range(size):
        for c in range(r):
            purity += beliefs[i, c] ** 2
    field = max(r * tree.weak * (r * purity / size - 1) / (r - 1), 0.0)
    new, accuracy, stop = np.empty(r), 0.0, math.exp(-tree.degree)
    for i in range(size):
        for c in range(r):
            new[c] = 1.0
            if field > 1e-4:
                exponent = math.sqrt(field) * normal(state) - (field if c else 0.0)
                new[c] = math.exp(min(max(exponent, -200.0), 200.0) if field < 1e3 else -200.0 * c)
        product = uniform(state)
        while product > stop:
            product *= uniform(state)
            kind = first_above(
                tree.cumulative, 0, len(tree.cumulative), uniform(state) * tree.degree
            )
            s, j = tree.score[kind >> 1], below(state, size)
            # A neighbour of another class holds a belief about class 0 with two labels swapped.
            swapped = (kind & 1) * (1 + below(state, r - 1))
            for c in range(r):
                label = 0 if c == swapped else swapped if c == 0 else c
                new[c] *= max(1 + s * (r * beliefs[j, label] - 1), 0.0)
        total, most = 1e-300, 0.0
        new[0] += total
        for c in range(r):
            total, most = total + new[c], max(most, new[c])
        # The wrong classes are shuffled. Otherwise the whole population can drift towards one of
        # them, which in a real sample the unlisted pairs prevent.
        for c in range(r):
            other = 1 + below(state, c) if c > 1 else c
            beliefs[i, c] = beliefs[i, other]
            beliefs[i, other] = new[c] / total
        accuracy += most / total
    return accuracy / size
