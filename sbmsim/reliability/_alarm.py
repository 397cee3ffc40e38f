"""Noticing that a stream of scores has changed, with a false-alarm rate that assumes no law.

While nothing changes, the newest score's rank among those so far is uniform, and independent of the
earlier ranks. Shiryaev and Roberts's statistic sums, over each task at which a change could have
begun, the likelihood ratio of the ranks since. Its mean after T tasks is T, and so it passes A by
then with a chance of at most T/A.
"""

import numpy as np
from scipy.special import ndtri

from .._base.checks import Array

_SHIFTS = np.array([-2, -1, -0.5, 0.5, 1, 2])[:, None]  # looked for, in standard deviations


class Alarm:
    """Watches several streams, which share the `rate` of false alarms a task."""

    def __init__(self, streams: int, rate: float, rng: np.random.Generator) -> None:
        self._limit, self._rng = np.log(len(_SHIFTS) * streams / rate), rng
        self._sums = np.full((len(_SHIFTS), streams), -np.inf)
        self._best, self._since = np.zeros_like(self._sums), np.zeros(self._sums.shape, int)

    def __call__(self, scores: Array) -> int:
        """From scores[task, stream], the newest last: 0, or the number of tasks since a change."""
        margin = 1e-9 * np.abs(scores).max(axis=0)
        lower, tied = (
            (scores < scores[-1] + side).sum(axis=0) for side in (-margin, margin + 1e-300)
        )
        rank = (lower + (tied - lower) * self._rng.random(len(lower))) / len(scores)
        evidence = _SHIFTS * ndtri(rank) - _SHIFTS**2 / 2
        self._sums = np.logaddexp(self._sums, 0) + evidence
        self._since = np.where(self._best > 0, self._since, 0) + 1
        self._best = np.maximum(self._best, 0) + evidence
        if np.logaddexp.reduce(self._sums).max() < self._limit:
            return 0
        return int(self._since.flat[self._best.argmax()])
