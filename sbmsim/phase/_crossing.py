"""Where a noisy, monotone mean crosses a level.

A pilot closes in on the crossing. Fresh trials in a window around it then give the estimate, so
the pilot's choices cannot bias the interval: it holds the points at which a parabola fitted to
those trials is within sampling error of the level.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._base.checks import Array
from .._base.intervals import Interval

Measure = Callable[[str, Sequence[float], int], list[Array]]  # a name for the draw, where, how many

POINTS = 7
_PILOTS, _WINDOWS = 7, 3  # the most rounds of each
_REACH = 0.6  # half a window's rise, in standard deviations of one trial
_ROOM = 0.9
_TERMS = 3  # a parabola
_ALARM = 0.05


class Span(NamedTuple):
    low: float
    high: float
    step: int | None = None  # for whole numbers

    def points(self, low: float, high: float) -> list[float]:
        """Evenly spread from low to high, or the nearest values that the parameter can take."""
        low, high = max(low, self.low), min(high, self.high)
        if self.step is None:
            return [float(f"{x:.12g}") for x in np.linspace(low, high, POINTS)]
        first, last = ((end - self.low) / self.step for end in (low, high))
        places = np.linspace(math.floor(first), math.ceil(last), POINTS).round()
        return [int(self.low + place * self.step) for place in np.unique(places)]

    def widened(self, found: Interval) -> Interval:
        """Out to values that the parameter can take, as nothing is known between them."""
        if self.step is None:
            return found
        low, high = (np.array(found[1:]) - self.low) / self.step
        ends = self.low + self.step * np.array([np.floor(low), np.ceil(high)])
        return Interval(found.value, *ends.tolist())


class NoCrossing(Exception):
    """Holds the means at the two ends."""


class ManyCrossings(Exception):
    """Holds a point between two crossings."""


def crossing(
    measure: Measure, span: Span, level: float, trials: int
) -> tuple[Interval, dict[float, Array]]:
    """The crossing with its 95% interval, and the trials that these rest on."""
    seen: dict[float, Array] = {}

    def draw(name: str, xs: list[float], count: int) -> list[Array]:
        drawn = measure(name, xs, count)
        seen.update({x: np.append(seen.get(x, []), own) for x, own in zip(xs, drawn, strict=True)})
        return drawn

    xs = span.points(span.low, span.high)
    for attempt in range(_PILOTS):
        draw(f"pilot {attempt + 1}", xs, max(trials // 25, 6))
        if not attempt:
            _demand_one(seen, level)
        last, (around, _) = xs, _window(seen, level, _REACH)
        xs = span.points(around[0], around[-1])
        if len(around) > 5 or xs == last:
            break
    for attempt in range(_WINDOWS):  # each that leaves an end open joins the pilot
        xs = span.points(*_window(seen, level, _REACH * (1 + attempt / 2))[1])
        drawn = draw(f"window {attempt + 1}", xs, math.ceil(trials / len(xs)))
        found = _fit(np.array(xs, dtype=float), drawn, level)
        if math.isfinite(found.high - found.low):
            break
    return span.widened(found), dict(zip(xs, drawn, strict=True))


def _demand_one(seen: dict[float, Array], level: float) -> None:
    means, variances, counts = _moments(list(seen.values()))
    clear = np.abs(means - level) > 4 * np.sqrt(np.maximum(variances, variances.mean()) / counts)
    sides = np.sign(means - level)
    clear[[0, -1]] |= sides[0] == sides[-1]
    turns = np.flatnonzero(np.diff(sides[clear]))
    if len(turns) > 1:
        raise ManyCrossings(np.array(list(seen))[clear][turns[0] + 1 : turns[1] + 1].mean())


def _window(seen: dict[float, Array], level: float, spreads: float) -> tuple[Array, Array]:
    """Where the mean is within some `spreads` of one trial from the level: the points seen there,
    with one more on each side, and its two ends.
    """
    from scipy.optimize import isotonic_regression

    xs = np.array(sorted(seen))
    means, variances, counts = _moments([seen[x] for x in xs])
    sign = 1 if means[-1] > means[0] else -1
    rise = isotonic_regression(sign * (means - level), weights=counts).x
    if not rise[0] < 0 < rise[-1]:
        raise NoCrossing(means[0], means[-1])
    above = int(np.searchsorted(rise, 0))
    spread = math.sqrt(variances[max(above - 2, 0) : above + 2].mean())
    # The mean levels off near its least and greatest values, and the window stops short of that.
    reach = np.clip(max(spreads * spread, 1e-3) * np.array([-1, 1]), *_ROOM * rise[[0, -1]])
    first = max(int(np.searchsorted(rise, reach[0])) - 1, 0)
    inside = slice(first, int(np.searchsorted(rise, reach[1], side="right")) + 1)
    ends = np.interp(reach, (rise + 1e-9 * np.arange(len(xs)))[inside], xs[inside])
    # A step between two points could be anywhere between them.
    return xs[inside], np.array([min(ends[0], xs[above - 1]), max(ends[1], xs[above])])


def _fit(xs: Array, drawn: Sequence[Array], level: float) -> Interval:
    """An end that the window does not settle is infinite."""
    from scipy.special import stdtrit

    means, variances, counts = _moments(drawn)
    if all(np.isin(values, (0, 1)).all() for values in drawn):  # all alike does not mean certain
        shares = (means * counts + 0.5) / (counts + 1)
        variances = shares * (1 - shares)
    fine = np.linspace(xs[0], xs[-1], 2001)
    design, everywhere = (
        np.vander((x - xs.mean()) / np.ptp(xs), min(len(xs), _TERMS)) for x in (xs, fine)
    )
    solve, errors = np.linalg.pinv(design), variances / counts
    residual = np.eye(len(xs)) - design @ solve
    # If the means stray from the curve by more than their noise, the excess counts as noise too.
    spare = max(len(xs) - _TERMS, 1)
    excess = max(np.sum((residual @ means) ** 2) - np.diag(residual) @ errors, 0) / spare
    weights, t = everywhere @ solve, stdtrit(counts.sum() - len(xs), 1 - _ALARM / 2)
    gap, reach = weights @ means - level, t * np.sqrt(weights**2 @ (errors + excess))
    crossed = np.flatnonzero(np.diff(np.sign(gap)))
    value = fine[crossed[0]] if len(crossed) else fine[np.argmin(np.abs(gap))]
    held = np.concatenate([fine[np.abs(gap) <= reach], [value], fine[crossed + 1]])
    # An end of the window that is clearly on its own side of the level closes the interval too.
    side = np.sign(means[-1] - means[0]) * (means - level)
    clear = t * np.sqrt(errors)
    low = held.min() if held.min() > xs[0] or side[0] < -clear[0] else -math.inf
    high = held.max() if held.max() < xs[-1] or side[-1] > clear[-1] else math.inf
    return Interval(float(value), float(low), float(high))


def _moments(drawn: Sequence[Array]) -> Array:
    return np.array([(values.mean(), values.var(ddof=1), len(values)) for values in drawn]).T
