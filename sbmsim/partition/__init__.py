"""Partitioners. Each returns an integer label for every item, and −1 for one with no votes."""

from ._adjacency import adjacency_spectral
from ._bp import belief_propagation
from ._convergence import ConvergenceWarning
from ._spectral import spectral

__all__ = ["ConvergenceWarning", "adjacency_spectral", "belief_propagation", "spectral"]
