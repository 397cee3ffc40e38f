"""Predictions from a model alone: closed forms and density evolution. No graph is sampled.

P and Q are the laws of a pair's whole vote pattern, abstentions included, within and across
classes, and M = (P + (r − 1) Q) / r. A value that is not exact is an `Approximation`.
"""

from ._approximation import Approximation, ApproximationWarning
from ._evolution import predicted_overlap
from ._finite import oracle_error
from ._phases import Transitions, difficulty, free_energy, transitions
from ._ratios import error_exponent, ks_ratio, optimal_weights, paper_snr

__all__ = [
    "Approximation",
    "ApproximationWarning",
    "Transitions",
    "difficulty",
    "error_exponent",
    "free_energy",
    "ks_ratio",
    "optimal_weights",
    "oracle_error",
    "paper_snr",
    "predicted_overlap",
    "transitions",
]
