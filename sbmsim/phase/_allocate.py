"""Which cells get more trials, and intervals that hold however that was chosen.

A cell's count of trials only ever doubles. Its interval at 8, 16, 32, ... trials may miss with
chance 1/2, 1/6, 1/12, ... of 5%. These add up to 5%, so all of them hold at once with chance 95%,
and so does the one at which the rule happens to stop.
"""

import math

import numpy as np

from .._base.checks import Array
from .._base.intervals import FEWEST, Interval, mean

ROUNDS = 12  # among which the trials after the first look are shared
_ALARM = 0.05
_BORROWED = 2.0  # the number of trials that the mean of a cell's neighbours counts as


def interval(values: Array, adaptive: bool) -> Interval:
    if len(values) < FEWEST:
        return Interval(float(values.mean()), -math.inf, math.inf)
    look = int(math.log2(len(values) / FEWEST))
    return mean(values, false_alarm=_ALARM / ((look + 1) * (look + 2)) if adaptive else _ALARM)


def surface(means: Array, counts: Array) -> Array:
    """The cells' means, with those of few trials drawn towards their neighbours'. NaN if blank."""
    around = _around(means, counts > 0, own=0)
    around = np.where(np.isnan(around), means, around)
    return (counts * means + _BORROWED * around) / (counts + _BORROWED)


def choose(
    means: Array, squares: Array, counts: Array, level: float, spend: float, left: int
) -> Array:
    """The flat indices of the cells to double, for about `spend` trials and at most `left`.

    `squares` is each cell's sum of squared deviations. A cell is worth most if the boundary could
    pass within a step of it, and it has had few trials.
    """
    height, filled = surface(means, counts), counts > 0
    # One trial's variance is pooled over the neighbourhood. Where no cell has two, roughness
    # stands in for it.
    roughness = np.nan_to_num(means - _around(means, filled, own=0)) ** 2
    variance = _around(squares + roughness * (counts == 1), filled, own=1) / _around(
        np.maximum(counts - 1, 1), filled, own=1
    )
    smooth = np.nan_to_num(_around(height, filled, own=1), nan=level)
    step = np.max(np.abs(np.gradient(smooth)), axis=0)
    doubt = variance / (counts + _BORROWED) + (step / 2) ** 2 + 1e-12
    worth = 1 / ((1 + (height - level) ** 2 / doubt / 3) ** 3 * np.maximum(counts, 1))
    chosen: list[int] = []
    spent = 0
    for cell in np.argsort(-worth, axis=None, kind="stable"):
        cost = int(counts.flat[cell])
        if spent < spend and 0 < cost <= left - spent:
            chosen.append(cell)
            spent += cost
    return np.array(chosen, dtype=int)


def _around(values: Array, filled: Array, own: int) -> Array:
    """The mean over the filled cells of each 3 × 3 square, whose middle has weight `own`."""
    from scipy.ndimage import convolve

    square = np.array([[1, 1, 1], [1, own, 1], [1, 1, 1]], dtype=float)
    total, weight = (convolve(np.where(filled, part, 0.0), square) for part in (values, 1.0))
    return total / np.where(weight > 0, weight, np.nan)
