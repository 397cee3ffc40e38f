"""Telling classes from what only looks like them."""

import math

import numpy as np

from .._base.random import streams
from ._ballots import Ballots
from ._chain import Chain
from ._starts import Guess

CLEAR = 5.0  # the log odds at which a partition proves that there are classes
_FOLDS = 10
_SURE, _ENOUGH = 4.0, 2.5  # the z that ends the folds early, and that is needed after them all
_AGREED = 8.0  # the z from which annotators agree


def predicts(guess: Guess, rng: np.random.Generator) -> bool:
    """Whether a split made without some pairs predicts their scores.

    Hubs and short cycles can lift an eigenvalue out of the bulk with no classes behind it.
    """
    b, fold = guess.ballots, rng.integers(_FOLDS, size=len(guess.scores))
    degree, total, squares = np.diff(b.links.start), 0.0, 1e-300
    for k in range(_FOLDS):
        held = fold == k
        side = guess.without(held).spectral(2, streams(rng))
        side = side - np.average(side, weights=degree)
        terms = guess.scores[held] * side[b.i[held]] * side[b.j[held]]
        total, squares = total + terms.sum(), squares + terms @ terms
        if total > _SURE * math.sqrt(squares):
            break
    return total > _ENOUGH * math.sqrt(squares)


def only_hubs(chain: Chain) -> bool:
    """Hubs cannot be listed together as often as their degrees predict, and so can pass for a
    class that avoids itself. Such a class is in fact denser inside than towards the rest.
    """
    b, fit, labels = chain.posterior.ballots, chain.fit, chain.labels
    if fit.unlisted <= 0 or 2 * fit.answers > fit.gain:
        return False
    degree, sizes = np.diff(b.links.start), np.bincount(labels)
    core = labels == np.argmax(np.bincount(labels, degree) / np.maximum(sizes, 1))
    size, inside = int(core.sum()), np.sum(core[b.i] & core[b.j])
    return bool(2 * inside * (b.n - size) >= (degree[core].sum() - 2 * inside) * (size - 1))


def agree(ballots: Ballots) -> bool:
    """Whether annotators who answer on the same pair agree far more than chance would have it."""
    centred = ballots.centred * ~ballots.links_only[:, None]
    first, second, fourth = (ballots.summed(centred**power) for power in (1, 2, 4))
    products, squares = (ballots.count @ x / 2 for x in (first**2 - second, second**2 - fourth))
    return bool(products > _AGREED * math.sqrt(max(squares, 1e-9)))
