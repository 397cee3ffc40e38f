"""Simulate noisy annotators who vote on pairs of items, and test what can be recovered."""

import importlib
from typing import TYPE_CHECKING, Any

from . import plot, sweep, theory
from ._base.version import __version__
from .batch import DeviceError, simulate
from .fusion import Fusion, fuse
from .metrics import ari, misclustering, nmi, overlap, pairwise_f1
from .mixing import Scores, mix
from .partition import (
    ConvergenceWarning,
    adjacency_spectral,
    belief_propagation,
    components,
    correlation_clustering,
    disagreement,
    disagreement_bound,
    spectral,
    spectral_operations,
)
from .planted import Annotator, Model, dirichlet_sizes, graph_model, zipf_sizes
from .reliability import Estimate, Witness, estimate, witness
from .sweep import Study
from .votes import Votes, annotate, read_votes

if TYPE_CHECKING:
    from . import meta as meta

__all__ = [
    "Annotator",
    "ConvergenceWarning",
    "DeviceError",
    "Estimate",
    "Fusion",
    "Model",
    "Scores",
    "Study",
    "Votes",
    "Witness",
    "__version__",
    "adjacency_spectral",
    "annotate",
    "ari",
    "belief_propagation",
    "components",
    "correlation_clustering",
    "dirichlet_sizes",
    "disagreement",
    "disagreement_bound",
    "estimate",
    "fuse",
    "graph_model",
    "misclustering",
    "mix",
    "nmi",
    "overlap",
    "pairwise_f1",
    "plot",
    "read_votes",
    "simulate",
    "spectral",
    "spectral_operations",
    "sweep",
    "theory",
    "witness",
    "zipf_sizes",
]


def __getattr__(name: str) -> Any:
    """`sbmsim.meta` loads when it is first used, as it imports JAX."""
    if name == "meta":
        return importlib.import_module(".meta", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
