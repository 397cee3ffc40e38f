"""Votes that can be denied, and reliabilities from counts that name no item."""

from ._counts import estimate_from_counts, pattern_counts
from ._response import least_epsilon, randomize, randomized_model

__all__ = [
    "estimate_from_counts",
    "least_epsilon",
    "pattern_counts",
    "randomize",
    "randomized_model",
]
