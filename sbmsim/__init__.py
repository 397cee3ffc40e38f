"""Simulate noisy annotators who vote on pairs of items, and test what can be recovered."""

from . import theory
from ._base.version import __version__
from .batch import simulate
from .metrics import ari, misclustering, nmi, overlap, pairwise_f1
from .mixing import Scores, mix
from .partition import ConvergenceWarning, adjacency_spectral, belief_propagation, spectral
from .planted import Annotator, Model, dirichlet_sizes, zipf_sizes
from .votes import Votes

__all__ = [
    "Annotator",
    "ConvergenceWarning",
    "Model",
    "Scores",
    "Votes",
    "__version__",
    "adjacency_spectral",
    "ari",
    "belief_propagation",
    "dirichlet_sizes",
    "misclustering",
    "mix",
    "nmi",
    "overlap",
    "pairwise_f1",
    "simulate",
    "spectral",
    "theory",
    "zipf_sizes",
]
