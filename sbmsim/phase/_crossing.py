"""Finding where a noisy, monotone mean crosses a level.

Rounds of pilot trials close in on the crossing. Fresh trials in a window around it then give the
estimate, so that the pilot's choices cannot bias the interval. A parabola is fitted to those
trials, and the interval holds the points at which it is within sampling error of the level.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._base.checks import Array
from .._base.intervals import Interval

# Takes a name for the draw, the points, and the number of trials at each. Returns each point's
# values.
Measure = Callable[[str, Sequence[float], int], list[Array]]

POINTS = 7  # at which each round measures the mean
_PILOTS, _WINDOWS = 7, 3  # the most rounds of each
_HALF_WINDOW = 0.6  # the mean's rise over half a window, in standard deviations of one trial
_MAX_RISE = 0.9  # a window covers at most this share of the mean's range on each side
_TERMS = 3  # the coefficients of a parabola
_ALARM = 0.05


class Span(NamedTuple):
    """The range of the parameter that is searched."""

    low: float
    high: float
    step: int | None = None  # the spacing of its values, if it is a whole number

    def points(self, low: float, high: float) -> list[float]:
        """Evenly spaced points from low to high, or the nearest values that the parameter takes."""
        low, high = max(low, self.low), min(high, self.high)
        if self.step is None:
            return [float(f"{x:.12g}") for x in np.linspace(low, high, POINTS)]
        first, last = ((end - self.low) / self.step for end in (low, high))
        places = np.linspace(math.floor(first), math.ceil(last), POINTS).round()
        return [int(self.low + place * self.step) for place in np.unique(places)]

    def widened(self, found: Interval) -> Interval:
        """Widen an interval to values that the parameter takes, as nothing is known in between."""
        if self.step is None:
            return found
        low, high = (np.array(found[1:]) - self.low) / self.step
        ends = self.low + self.step * np.array([np.floor(low), np.ceil(high)])
        return Interval(found.value, *ends.tolist())


class NoCrossing(Exception):
    """The mean does not cross the level. The arguments are its values at the two ends."""


class ManyCrossings(Exception):
    """The mean crosses the level more than once. The argument is a point between two crossings."""


def crossing(
    measure: Measure, span: Span, level: float, trials: int
) -> tuple[Interval, dict[float, Array]]:
    """The crossing with its 95% interval, and the trials of the last window, by point."""
    seen: dict[float, Array] = {}

    def draw(name: str, xs: list[float], count: int) -> list[Array]:
        drawn = measure(name, xs, count)
        seen.update({x: np.append(seen.get(x, []), own) for x, own in zip(xs, drawn, strict=True)})
        return drawn

    xs = span.points(span.low, span.high)
    for attempt in range(_PILOTS):
        draw(f"pilot {attempt + 1}", xs, max(trials // 25, 6))
        if not attempt:
            _check_single_crossing(seen, level)
        last, (around, _) = xs, _window(seen, level, _HALF_WINDOW)
        xs = span.points(around[0], around[-1])
        if len(around) > 5 or xs == last:
            break
    reach = [math.inf, -math.inf]  # the next window must extend at least this far down, and up
    for attempt in range(_WINDOWS):  # if the interval is open, a wider window is tried
        low, high = _window(seen, level, _HALF_WINDOW * (1 + attempt / 2))[1]
        xs = span.points(min(low, reach[0]), max(high, reach[1]))
        drawn = draw(f"window {attempt + 1}", xs, math.ceil(trials / len(xs)))
        found = _fit(np.array(xs, dtype=float), drawn, level)
        if math.isfinite(found.high - found.low):
            break
        more = (xs[-1] - xs[0]) / 2
        reach = [xs[0] - more * math.isinf(found.low), xs[-1] + more * math.isinf(found.high)]
    return span.widened(found), dict(zip(xs, drawn, strict=True))


def _check_single_crossing(seen: dict[float, Array], level: float) -> None:
    """Raise `ManyCrossings` if means that are clearly off the level change sides twice or more."""
    means, variances, counts = _moments(list(seen.values()))
    clear = np.abs(means - level) > 4 * np.sqrt(np.maximum(variances, variances.mean()) / counts)
    sides = np.sign(means - level)
    clear[[0, -1]] |= sides[0] == sides[-1]
    turns = np.flatnonzero(np.diff(sides[clear]))
    if len(turns) > 1:
        raise ManyCrossings(np.array(list(seen))[clear][turns[0] + 1 : turns[1] + 1].mean())


def _window(seen: dict[float, Array], level: float, spreads: float) -> tuple[Array, Array]:
    """Locate the stretch in which the mean is near the level, by isotonic regression.

    "Near" is within `spreads` standard deviations of one trial. This returns the measured points in
    that stretch, with one more on each side, and then the stretch's two ends.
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
    half_width = np.clip(
        max(spreads * spread, 1e-3) * np.array([-1, 1]), *_MAX_RISE * rise[[0, -1]]
    )
    first = max(int(np.searchsorted(rise, half_width[0])) - 1, 0)
    inside = slice(first, int(np.searchsorted(rise, half_width[1], side="right")) + 1)
    ends = np.interp(half_width, (rise + 1e-9 * np.arange(len(xs)))[inside], xs[inside])
    # A jump could lie anywhere between two points, so the window holds both of those around it.
    return xs[inside], np.array([min(ends[0], xs[above - 1]), max(ends[1], xs[above])])


def _fit(xs: Array, drawn: Sequence[Array], level: float) -> Interval:
    """The crossing of a fitted parabola. An end that the window leaves open is infinite."""
    from scipy.special import stdtrit

    means, variances, counts = _moments(drawn)
    # Yes-or-no trials that all agree must not be given a variance of 0.
    if all(np.isin(values, (0, 1)).all() for values in drawn):
        shares = (means * counts + 0.5) / (counts + 1)
        variances = shares * (1 - shares)
    fine = np.linspace(xs[0], xs[-1], 2001)
    design, everywhere = (
        np.vander((x - xs.mean()) / np.ptp(xs), min(len(xs), _TERMS)) for x in (xs, fine)
    )
    solve, errors = np.linalg.pinv(design), variances / counts
    residual = np.eye(len(xs)) - design @ solve
    # If the means stray from the curve by more than their noise, the excess counts as noise too.
    freedom = max(len(xs) - _TERMS, 1)
    excess = max(np.sum((residual @ means) ** 2) - np.diag(residual) @ errors, 0) / freedom
    weights, t = everywhere @ solve, stdtrit(counts.sum() - len(xs), 1 - _ALARM / 2)
    gap, half_width = weights @ means - level, t * np.sqrt(weights**2 @ (errors + excess))
    crossed = np.flatnonzero(np.diff(np.sign(gap)))
    value = fine[crossed[0]] if len(crossed) else fine[np.argmin(np.abs(gap))]
    held = np.concatenate([fine[np.abs(gap) <= half_width], [value], fine[crossed + 1]])
    # An end of the window that is clearly on its own side of the level closes the interval too.
    side = np.sign(means[-1] - means[0]) * (means - level)
    clear = t * np.sqrt(errors)
    low = held.min() if held.min() > xs[0] or side[0] < -clear[0] else -math.inf
    high = held.max() if held.max() < xs[-1] or side[-1] > clear[-1] else math.inf
    return Interval(float(value), float(low), float(high))


def _moments(drawn: Sequence[Array]) -> Array:
    """The mean, the variance and the number of the trials at each point."""
    return np.array([(values.mean(), values.var(ddof=1), len(values)) for values in drawn]).T
