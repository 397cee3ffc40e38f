"""Models of a task's pairs, fitted to `together`: how often each pair is within a class."""

import numpy as np

from .._base.checks import Array
from ._layers import centred

_PRIOR = 2  # votes' worth of an annotator's mean, towards which its p and q are drawn


class ScoreChannel:
    """Scores as they stand, read as normal with one mean within classes and another across."""

    def __init__(self, scores: Array) -> None:
        self._pairs = len(scores) * (len(scores) - 1)
        self._flat = scores - scores.sum() / self._pairs
        np.fill_diagonal(self._flat, 0)
        self._variance = np.vdot(self._flat, self._flat) / self._pairs + 1e-30

    def ratios(self, together: Array) -> Array:
        """Each pair's log-likelihood ratio."""
        share = (together.sum() + 1) / (self._pairs + 2)
        gap = max(np.vdot(self._flat, together) / self._pairs, 0) / (share * (1 - share))
        noise = max(self._variance - gap**2 * share * (1 - share), 0.01 * self._variance)
        return gap / noise * (self._flat - gap * (0.5 - share))


class VoteChannel:
    """Each annotator's votes under its own p and q, counted `voices` times.

    Annotators who err on the same pairs share one voice.
    """

    def __init__(self, sheet: Array, voices: Array | float = 1.0) -> None:
        count, self._voices = len(sheet), voices
        self._answers = np.stack([sheet > 0, sheet < 0]).reshape(2 * count, -1).astype(float)
        self._totals = self._answers.sum(1).reshape(2, count) / 2
        self._mean = (self._totals + 0.5) / (self._totals.sum(0) + 1)
        flat = centred(sheet.astype(float)).reshape(count, -1)
        shown = self._answers[:count] + self._answers[count:]
        self._gram, self._both = flat @ flat.T / 2, shown @ shown.T / 2

    def ratios(self, together: Array) -> Array:
        """Each pair's log-likelihood ratio."""
        _, (p, q), voices = self._fit(together)
        return ((voices * np.log(p / q)).ravel() @ self._answers).reshape(together.shape)

    def gains(self, together: Array) -> Array:
        """The nats of each annotator's votes that the classes explain."""
        counts, chances, voices = self._fit(together)
        return voices * (counts * np.log(chances / self._mean)).sum((0, 1))

    def _fit(self, together: Array) -> tuple[Array, Array, Array]:
        """Counts and chances as [within or across, yes or no, annotator], and the voices."""
        within = (self._answers @ together.ravel()).reshape(2, -1) / 2
        counts = np.stack([within, self._totals - within])
        chances = (counts + _PRIOR * self._mean) / (counts.sum(1, keepdims=True) + _PRIOR)
        share, gap = within.sum() / (self._totals.sum() + 1e-9), chances[0, 0] - chances[1, 0]
        noise = self._gram - self._both * np.outer(gap, gap) * share * (1 - share)
        spread = np.sqrt(np.maximum(noise.diagonal(), 1e-9))
        alike = np.minimum(np.abs(noise) / np.outer(spread, spread), 1).sum(1)
        return counts, chances, self._voices / np.maximum(alike, 1)


def same_class(labels: Array) -> Array:
    """`together` for one partition."""
    return (labels[:, None] == labels) - np.eye(len(labels))
