"""From intervals to verdicts.

A check names a band of acceptable values before any data is seen. It passes if the whole
interval is inside the band, fails if the whole interval is outside, and is otherwise undecided.
So a wrong pass and a wrong failure each need the interval to miss the truth: a chance of 10⁻⁴.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from .._base.intervals import FALSE_ALARM, Interval, mean


@dataclass(frozen=True)
class Check:
    """Make one with `near`, `at_most`, `at_least` or `curve`. A plain number counts as exact.

    `band` holds the accepted values. `predicted` is NaN for a mere bound, which predicts no value.
    """

    name: str
    measured: Interval
    predicted: float
    band: tuple[float, float]

    @classmethod
    def near(
        cls, name: str, measured: Interval | float, predicted: float, tolerance: float
    ) -> Check:
        band = _band(float(predicted), tolerance=tolerance)
        return cls(name, _interval(measured), float(predicted), band)

    @classmethod
    def at_most(cls, name: str, measured: Interval | float, bound: float) -> Check:
        return cls(name, _interval(measured), math.nan, (-math.inf, float(bound)))

    @classmethod
    def at_least(cls, name: str, measured: Interval | float, bound: float) -> Check:
        return cls(name, _interval(measured), math.nan, (float(bound), math.inf))

    @classmethod
    def curve(
        cls,
        name: str,
        frame: pd.DataFrame,
        y: str,
        by: str | Sequence[str],
        predicted: Callable[..., float] | float,
        *,
        below: float = math.inf,
        above: float = math.inf,
    ) -> Check:
        """In every cell of `by`, mean y is at most `below` under and `above` over the prediction.

        `predicted` is a number, or a function of the columns `by`, in order. With just `below=0` or
        `above=0` it is a bound. The cells share the false-alarm rate, and the worst is reported.
        """
        if below == above == math.inf:
            raise ValueError(f"the check {name!r} could not fail: give below, above or both")
        is_bound = {below, above} == {0, math.inf}
        by = [by] if isinstance(by, str) else list(by)
        cells, checks = frame.groupby(by, dropna=False)[y], []
        for key, values in cells:
            expected = float(predicted(*key) if callable(predicted) else predicted)
            where = ", ".join(f"{column} = {at}" for column, at in zip(by, key, strict=True))
            label = f"{name} (worst of {len(cells)}: {where})" if len(cells) > 1 else name
            interval = mean(values, false_alarm=FALSE_ALARM / len(cells))
            band = _band(expected, below=below, above=above)
            checks.append(cls(label, interval, math.nan if is_bound else expected, band))
        if not checks:
            raise ValueError(f"the check {name!r} has no trials to look at")
        return min(checks, key=_standing)

    @property
    def passed(self) -> bool | None:
        """None if the data cannot tell."""
        (_, low, high), (least, most) = self.measured, self.band
        if least <= low and high <= most:
            return True
        return False if high < least or low > most else None


@dataclass(frozen=True)
class Evidence:
    """Checks of the claim within its assumptions, and of the statement offered in its place.

    Those in `beyond` go outside the assumptions, or say more than the claim. They are reported, and
    have no part in the verdict.
    """

    paper: Sequence[Check]
    correction: Sequence[Check] = ()
    beyond: Sequence[Check] = ()

    def __post_init__(self) -> None:
        for name in ("paper", "correction", "beyond"):
            given = getattr(self, name)
            checks = tuple(given) if isinstance(given, Iterable) else (given,)
            for wrong in (check for check in checks if not isinstance(check, Check)):
                raise TypeError(f"Evidence takes lists of checks, such as Check.near(…): {wrong!r}")
            object.__setattr__(self, name, checks)

    @property
    def verdict(self) -> str:
        """holds, corrected, refuted or inconclusive."""
        paper = {check.passed for check in self.paper}
        correction = {check.passed for check in self.correction}
        if False not in paper:
            return "holds" if paper == {True} else "inconclusive"
        if not correction or False in correction:
            return "refuted"
        return "corrected" if correction == {True} else "inconclusive"


def _band(centre: float, **reaches: float) -> tuple[float, float]:
    """From one reach for both sides, or the lower and the upper."""
    for name, reach in reaches.items():
        if not reach >= 0:
            raise ValueError(f"{name} is a distance from the prediction, so it cannot be {reach!r}")
    ends = list(reaches.values())
    return centre - ends[0], centre + ends[-1]


def _interval(measured: Interval | float) -> Interval:
    return measured if isinstance(measured, Interval) else Interval(*[float(measured)] * 3)


def _standing(check: Check) -> tuple[int, float]:
    """Failed before undecided before passed, and then by the room left in the band."""
    room = min(check.measured.low - check.band[0], check.band[1] - check.measured.high)
    return [False, None, True].index(check.passed), room
