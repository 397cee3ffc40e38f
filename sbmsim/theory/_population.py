"""Belief propagation on the tree that a large sparse sample looks like.

A population of beliefs, each about an item of class 0, is renewed again and again. A new belief
multiplies 1 + s (r η − 1) over a Poisson number of neighbours, with η a neighbour's belief and s
the best score of the pair. When an item has very many neighbours, the weakest are replaced by
their Gaussian limit: a field γ [c = 0] + √γ N(0, 1) on each class c, where γ = r τ_weak m and m
is the population's purity.
"""

import math
from typing import NamedTuple

import numpy as np

from .._base.checks import Array
from .._base.jit import kernel, outer_kernel
from .._base.random import below, first_above, normal, uniform
from ._patterns import Patterns
from ._ratios import mass_and_score

_NEIGHBOURS = 64.0  # the most that are drawn one by one
_WEAK = 0.05  # a score below which the Gaussian limit always serves
_TINY = 1e-300


class Tree(NamedTuple):
    degree: float  # expected neighbours that are drawn one by one
    cumulative: Array  # over (pattern, within or across classes)
    score: Array
    weak: float  # the part of τ that the other pairs carry
    busy: Array  # [member]: its degree over the mean; drawn as a neighbour's is, in proportion


def tree_of(patterns: Patterns, n: int, r: int, busy: Array) -> Tree:
    mass, score = mass_and_score(patterns, r)
    order = np.argsort(-np.abs(score), kind="stable")
    count, score = n * mass[order], score[order]
    room = np.clip(_NEIGHBOURS - (np.cumsum(count) - count), 0, count)
    drawn = np.where(np.abs(score) * (r - 1) >= _WEAK, room, 0.0)
    weak = float(np.sum((count - drawn) * score**2))
    drawn, score = drawn[drawn > 0], score[drawn > 0]
    within = (1 + (r - 1) * score) / r
    cumulative = np.cumsum(np.stack([drawn * within, drawn * (1 - within)], axis=1))
    return Tree(float(drawn.sum()), cumulative, score, weak, busy)


@kernel
def purity(beliefs: Array) -> float:
    """m, the mean of (r Σ η² − 1) / (r − 1): 0 for guesses and 1 for certainty."""
    size, r = beliefs.shape
    squares = 0.0
    for i in range(size):
        for c in range(r):
            squares += beliefs[i, c] ** 2
    return max((r * squares / size - 1) / (r - 1), 0.0)


@kernel
def generation(beliefs: Array, tree: Tree, state: Array) -> tuple[float, float]:
    """Renew every belief once. Returns their expected accuracy, and the mean of log Z_i, where Z_i
    is a new belief's mean over the classes before it is normalised.
    """
    size, r = beliefs.shape
    usual = r * tree.weak * purity(beliefs)
    usual = usual if usual > 1e-4 else 0.0
    new, accuracy, logs = np.empty(r), 0.0, 0.0
    for i in range(size):
        field, stop = usual * tree.busy[i], math.exp(-tree.degree * tree.busy[i])
        for c in range(r):
            new[c] = 1.0
            if field:
                exponent = math.sqrt(field) * normal(state) - (field if c else 0.0)
                new[c] = math.exp(min(max(exponent, -200.0), 200.0) if field < 1e3 else -200.0 * c)
        product = uniform(state)
        while product > stop:
            product *= uniform(state)
            s, j, swapped = _neighbour(tree, size, r, state)
            for c in range(r):
                new[c] *= _factor(beliefs, s, j, swapped, c)
        total, most = _TINY, 0.0
        new[0] += total
        for c in range(r):
            total, most = total + new[c], max(most, new[c])
        # A Bayesian belief is the law of the true class, so which class is 0 can be drawn from it
        # anew. Otherwise noise can grow into beliefs that are sure of themselves and wrong.
        true, left = 0, uniform(state) * total - new[0]
        while left > 0 and true < r - 1:
            true += 1
            left -= new[true]
        new[0], new[true] = new[true], new[0]
        # The wrong classes are shuffled. Otherwise the whole population can drift towards one of
        # them, which in a real sample the unlisted pairs prevent.
        for c in range(r):
            other = 1 + below(state, c) if c > 1 else c
            beliefs[i, c] = beliefs[i, other]
            beliefs[i, other] = new[c] / total
        accuracy += (most / total - 1 / r) / tree.busy[i]
        logs += math.log(total / r)
    # The true Gaussian fields sum to 0 over the classes, which shifts every log Z_i alike.
    return 1 / r + accuracy / size, logs / size + usual * (r - 1) / (2 * r)


@kernel
def pair_term(beliefs: Array, tree: Tree, state: Array) -> float:
    """Half the sum over an item's pairs of log Z_ij, with Z_ij = 1 + s (r η_i · η_j − 1)."""
    size, r = beliefs.shape
    draws, logs = math.ceil(tree.degree / 2), 0.0
    for i in range(size):
        for _ in range(draws):
            s, j, swapped = _neighbour(tree, size, r, state)
            total = _TINY
            for c in range(r):
                total += beliefs[i, c] * _factor(beliefs, s, j, swapped, c)
            logs += math.log(total)
    weak = tree.weak * (r - 1) * purity(beliefs) ** 2 / 4
    return tree.degree / 2 * logs / (size * max(draws, 1)) + weak


@outer_kernel
def _neighbour(tree: Tree, size: int, r: int, state: Array) -> tuple[float, int, int]:
    """A pair's score, the member of the population at its far end, and that one's class."""
    kind = first_above(tree.cumulative, 0, len(tree.cumulative), uniform(state) * tree.degree)
    j = below(state, size)
    return tree.score[kind >> 1], j, (kind & 1) * (1 + below(state, r - 1))


@outer_kernel
def _factor(beliefs: Array, s: float, j: int, swapped: int, c: int) -> float:
    """A neighbour of another class holds a belief about class 0 with two labels swapped."""
    label = 0 if c == swapped else swapped if c == 0 else c
    return max(1 + s * (beliefs.shape[1] * beliefs[j, label] - 1), 0.0)
