"""Partitioners, which give each item an integer label, or −1 if they reject it.

The methods are spectral clustering, belief propagation, Gibbs sampling and correlation clustering.
Their code shares these terms.

- A pair is *listed* if it has a vote or a score. All unlisted pairs share one value, so that time
  and memory follow the listed pairs and not n².
- An item's *propensity* is its expected degree over the mean, as in a degree-corrected block model.
  An item that stands for a whole class has the sum of its members' propensities.
- The *bulk* is the interval that holds the eigenvalues of noise. An *outlier* is an eigenvalue
  outside it.
- The *evidence* is a log marginal likelihood, in nats.
- A comment such as "[item, class]" names an array's axes. The axis h runs over the kinds of pair:
  within a class and across classes, or all r² pairs of classes if an annotator has a table.
- `state` is the state of a random stream from `_base.random`. Each draw advances it in place.
"""

from ._adjacency import adjacency_spectral
from ._bp import belief_propagation, posterior
from ._correlation import components, correlation_clustering
from ._diagnostics import ConvergenceWarning
from ._objective import disagreement
from ._program import disagreement_bound
from ._spectral import spectral, spectral_operations

# isort: split
# The other packages may also use these names. They are not for users.
from ._bethe import CLIPS, HEADROOM, SAMPLED, bethe_operator
from ._bp import factors_of
from ._eigen import (
    FIRST_GROWTH,
    GROWTH,
    GROWTH_OF_ONE,
    PASSES,
    TOLERANCE as EIGEN_TOLERANCE,
    top_eigenpairs,
)
from ._embedding import FLOOR, SPARSE, SPREAD, embed
from ._factors import (
    DENSE,
    MAX_ODDS,
    Network,
    completed,
    entries,
    every_pair,
    factors_from,
    field_of,
    is_dense,
    message_pairs,
    network,
    pair_weights,
)
from ._gibbs import Rules, joining_weights, sweep_few, sweep_many
from ._inference import FAINT, infer, labels_from
from ._irregular import irregular_labels
from ._kmeans import ROUNDS as KMEANS_ROUNDS, SAMPLE, STARTS, cluster
from ._links import Links, both_ends, contract, renumber
from ._messages import (
    AVERAGED,
    CIRCLING,
    FADED,
    FOR_LABELS,
    STEADY,
    SWEEPS,
    TOLERANCE,
    WINDOW,
    Messages,
)
from ._moves import FEW, exactly, move, move_with_prior, multilevel
from ._spectral import spectral_labels

__all__ = [
    "ConvergenceWarning",
    "adjacency_spectral",
    "belief_propagation",
    "components",
    "correlation_clustering",
    "disagreement",
    "disagreement_bound",
    "posterior",
    "spectral",
    "spectral_operations",
]
