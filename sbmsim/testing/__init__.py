"""Hold an algorithm or a conjecture against the theory, on models that Hypothesis draws.

A check that fails raises `Counterexample`, an AssertionError that gives the simplest failing model
found and the seed to draw its votes with.
"""

from ._inequalities import check_bound, check_inequality
from ._models import models, random_model
from ._partitioner import check_partitioner
from ._search import Counterexample
from ._votes import Sample, samples, votes, weights

__all__ = [
    "Counterexample",
    "Sample",
    "check_bound",
    "check_inequality",
    "check_partitioner",
    "models",
    "random_model",
    "samples",
    "votes",
    "weights",
]
