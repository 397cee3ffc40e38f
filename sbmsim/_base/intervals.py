"""Estimates with two-sided intervals, which miss the truth with the chance `false_alarm`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd

FALSE_ALARM = 1e-4
FEWEST = 8  # replicates, below which their spread says too little to trust
_BLOCKS = 32


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def mean(values: ArrayLike, *, false_alarm: float = FALSE_ALARM) -> Interval:
    """Student's interval, for independent values that are roughly normal on average.

    Values that are all 0 or 1 get `proportion`'s. Others that are all equal say nothing of their
    spread, and are treated as such events, scaled.
    """
    values = np.asarray(values, dtype=float)
    count = len(values)
    if count and np.isin(values, (0, 1)).all():
        return proportion(values, false_alarm=false_alarm)
    if count >= FEWEST and np.ptp(values) == 0:
        value, unseen = float(values[0]), proportion(np.zeros(count), false_alarm=false_alarm).high
        return Interval(value, value - unseen * abs(value), value + unseen * abs(value))
    error = values.std(ddof=1) / math.sqrt(count) if count > 1 else math.inf
    return _student(float(values.mean()) if count else math.nan, error, count, false_alarm)


def proportion(events: ArrayLike, *, false_alarm: float = FALSE_ALARM) -> Interval:
    """Clopper and Pearson's exact interval, for independent yes-or-no events."""
    from scipy.special import betaincinv

    events = np.asarray(events)
    for wrong in events[~np.isin(events, (0, 1))][:1].tolist():
        raise ValueError(f"a proportion is of events that are true or false, not {wrong!r}")
    _check(false_alarm)
    count, hits = len(events), int(events.sum())
    low = betaincinv(hits, count - hits + 1, false_alarm / 2) if hits else 0.0
    high = betaincinv(hits + 1, count - hits, 1 - false_alarm / 2) if hits < count else 1.0
    return Interval(hits / count if count else math.nan, float(low), float(high))


def jackknife(
    frame: pd.DataFrame,
    statistic: Callable[[pd.DataFrame], float],
    *,
    false_alarm: float = FALSE_ALARM,
) -> Interval:
    """For any smooth statistic of a sweep's frame, such as a difference, a slope or a fit.

    The replicates are split into at most 32 blocks, and each block is left out in turn.
    """
    block = frame["replicate"] % _BLOCKS
    value, count = float(statistic(frame)), block.nunique()
    if count < FEWEST:
        return Interval(value, -math.inf, math.inf)
    others = [statistic(frame[block != left]) for left in block.unique()]
    return _student(value, math.sqrt((count - 1) * np.var(others)), count, false_alarm)


def _check(false_alarm: float) -> None:
    if not 0 < false_alarm < 1:
        raise ValueError(f"false_alarm must be a chance between 0 and 1, not {false_alarm!r}")


def _student(value: float, error: float, count: int, false_alarm: float) -> Interval:
    from scipy.special import stdtrit

    _check(false_alarm)
    # A plot's 95% bar may rest on a few replicates. A verdict's far tail may not.
    enough = count >= (FEWEST if false_alarm < 0.01 else 2)
    reach = float(stdtrit(count - 1, 1 - false_alarm / 2) * error) if enough else math.inf
    return Interval(value, value - reach, value + reach)
