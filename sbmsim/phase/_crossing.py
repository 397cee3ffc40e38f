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


class NoCrossing(Exception):
    """Holds the means at the two ends."""


def crossing(
    measure: Measure, span: Span, level: float, trials: int
) -> tuple[Interval, dict[float, Array]]:
    """The crossing with its 95% interval, and the trials that these rest on."""
    low, high = _pilot(measure, span, level, max(trials // 25, 6))
    for attempt in range(_WINDOWS):
        xs = span.points(low, high)
        drawn = measure(f"window {attempt + 1}", xs, math.ceil(trials / len(xs)))
        found = _fit(np.array(xs, dtype=float), drawn, level)
        width = xs[-1] - xs[0]
        low = xs[0] - width * math.isinf(found.low)
        high = xs[-1] + width * math.isinf(found.high)
        if span.points(low, high) == xs:
            break
    return found, dict(zip(xs, drawn, strict=True))


def _pilot(measure: Measure, span: Span, level: float, count: int) -> tuple[float, float]:
    """A window over which the mean moves by a few times one trial's spread."""
    from scipy.optimize import isotonic_regression

    seen: dict[float, Array] = {}
    low, high = span.low, span.high
    for attempt in range(_PILOTS):
        wanted = span.points(low, high)
        for x, values in zip(wanted, measure(f"pilot {attempt + 1}", wanted, count), strict=True):
            seen[x] = np.append(seen.get(x, []), values)
        xs = np.array(sorted(seen))
        means, variances, counts = _moments([seen[x] for x in xs])
        sign = 1 if means[-1] > means[0] else -1
        rise = isotonic_regression(sign * (means - level), weights=counts).x
        if not rise[0] < 0 < rise[-1]:
            raise NoCrossing(means[0], means[-1])
        above = int(np.searchsorted(rise, 0))
        spread = math.sqrt(variances[max(above - 2, 0) : above + 2].mean())
        reach = min(max(1.2 * spread, 1e-3), 0.6 * level, 0.6 * (1 - level))
        first = max(int(np.searchsorted(rise, -reach)) - 1, 0)
        last = min(int(np.searchsorted(rise, reach, side="right")), len(xs) - 1)
        low, high = xs[first], xs[last]
        if last - first > 3 or span.points(low, high) == wanted:
            break
    inside = slice(first, last + 1)
    ends = np.interp([-reach, reach], rise[inside] + 1e-9 * np.arange(last + 1 - first), xs[inside])
    # A step between two points could be anywhere between them.
    return min(ends[0], xs[above - 1]), max(ends[1], xs[above])


def _fit(xs: Array, drawn: Sequence[Array], level: float) -> Interval:
    """An end that the window does not settle is infinite."""
    from scipy.special import stdtrit

    means, variances, counts = _moments(drawn)
    if all(np.isin(values, (0, 1)).all() for values in drawn):  # all alike does not mean certain
        shares = (means * counts + 0.5) / (counts + 1)
        variances = shares * (1 - shares)
    fine = np.linspace(xs[0], xs[-1], 2001)
    design, everywhere = (
        np.vander((x - xs.mean()) / np.ptp(xs), min(len(xs), 3)) for x in (xs, fine)
    )
    solve, errors = np.linalg.pinv(design), variances / counts
    residual = np.eye(len(xs)) - design @ solve
    # If the means stray from a parabola by more than their noise, the excess counts as noise too.
    spare = max(len(xs) - 3, 1)
    excess = max(np.sum((residual @ means) ** 2) - np.diag(residual) @ errors, 0) / spare
    weights = everywhere @ solve
    gap = weights @ means - level
    reach = stdtrit(counts.sum() - len(xs), 1 - _ALARM / 2) * np.sqrt(
        weights**2 @ (errors + excess)
    )
    crossed = np.flatnonzero(np.diff(np.sign(gap)))
    value = fine[crossed[0]] if len(crossed) else fine[np.argmin(np.abs(gap))]
    held = np.concatenate([fine[np.abs(gap) <= reach], [value], fine[crossed + 1]])
    low, high = held.min(), held.max()
    return Interval(
        float(value),
        float(low) if low > xs[0] else -math.inf,
        float(high) if high < xs[-1] else math.inf,
    )


def _moments(drawn: Sequence[Array]) -> Array:
    return np.array([(values.mean(), values.var(ddof=1), len(values)) for values in drawn]).T
