"""Density evolution: where a population of beliefs settles."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Array, one_of, propensities, whole
from .._base.random import streams
from ..planted import Model
from ._approximation import Approximation, for_equal_classes
from ._patterns import patterns_of
from ._population import generation, pair_term, purity, tree_of
from ._ratios import mass_and_score

POPULATION = 20_000
_REVEALED = {"random": 0.05, "truth": 1.0}  # the share of items that start out knowing their class
_BLOCKS = 60  # the most blocks of generations before giving up
_FADED = 0.02  # a purity from which beliefs are taken to fade to nothing, if τ ≤ 1
_MEASURED = 40  # generations over which the free energy is averaged


class FixedPoint(NamedTuple):
    overlap: float
    free_energy: float  # NaN unless the start was the truth


def predicted_overlap(
    model: Model,
    *,
    start: str = "random",
    degrees: ArrayLike | None = None,
    population: int = POPULATION,
) -> float:
    """The overlap that belief propagation reaches as n grows with each item's votes held fixed.

    From a "random" start it is 0 for τ ≤ 1. From the "truth", an oracle's start, it can stay above
    0 at a lower τ: see `difficulty`. A value above 0 is a seeded Monte Carlo one, whose error,
    about 0.002 by default and more close to a transition, falls as 1/√population.

    `degrees`, or a sample of them, are as in `departures.degree_corrected`.
    """
    return for_equal_classes(fixed_point(model, start, population, degrees).overlap, model)


def fixed_point(
    model: Model, start: str, population: int, degrees: ArrayLike | None = None
) -> FixedPoint:
    one_of("start", start, tuple(_REVEALED))
    population = whole("population", population, 100)
    if degrees is None:
        return _even(model, start, population)
    theta = np.sort(propensities(degrees, np.size(degrees)))
    places = np.random.default_rng(0).permutation(population) + 0.5
    busy = theta[np.searchsorted(theta.cumsum(), places * theta.sum() / population)]
    return _evolve(model, start, busy)


@lru_cache(maxsize=1024)
def _even(model: Model, start: str, population: int) -> FixedPoint:
    return _evolve(model, start, np.ones(population))


def _evolve(model: Model, start: str, busy: Array) -> FixedPoint:
    n, r, population = model.n, model.r, len(busy)
    patterns = patterns_of(model)[0]
    mass, score = mass_and_score(patterns, r)
    tau = n * np.sum(mass * score**2) * busy.mean()
    stable, nothing = tau <= 1 + 1e-9, FixedPoint(0.0, 0.0)
    if stable and (start == "random" or r == 2):  # two classes have no second fixed point
        return nothing
    tree, state = tree_of(patterns, n, r, busy), streams(0)
    beliefs = np.full((population, r), 1 / r)
    beliefs[: math.ceil(_REVEALED[start] * population)] = np.eye(r)[0]
    # A disturbance fades over about 1/|τ − 1| generations.
    length = int(min(4 + 2 / max(abs(tau - 1), 1e-9), 100))
    # Just short of a second fixed point, beliefs linger where it will appear before they fall.
    length = max(length, 20) if stable else length
    means: list[float] = []
    overlap = None
    while overlap is None:
        accuracy = [generation(beliefs, tree, state)[0] for _ in range(length)]
        means.append(min((float(np.mean(accuracy)) * r - 1) / (r - 1), 1.0))
        if stable and purity(beliefs) < _FADED:
            return nothing
        if len(means) >= 5 and abs(means[-1] - means[-3]) < 0.4 / math.sqrt(population):
            # Sampling noise is amplified by 1/|τ − 1|, until the nonlinearity caps it. Past a jump
            # the overlap is large, and then its square is the better measure of the restoring pull.
            least = 0.1 / math.sqrt(population) / np.clip(abs(tau - 1), means[-1] ** 2 + 1e-9, 1)
            error = max(float(np.std(means[-3:], ddof=1)), min(least, population**-0.25))
            overlap = Approximation(float(np.mean(means[-3:])), error, "density evolution")
        elif len(means) == _BLOCKS:
            overlap = Approximation(means[-1], reason="density evolution did not converge")
    if start == "random":
        return FixedPoint(overlap, math.nan)
    energies = [
        pair_term(beliefs, tree, state) - generation(beliefs, tree, state)[1]
        for _ in range(_MEASURED)
    ]
    error = float(np.std(energies, ddof=1)) / math.sqrt(_MEASURED)
    return FixedPoint(overlap, Approximation(float(np.mean(energies)), error, "density evolution"))
