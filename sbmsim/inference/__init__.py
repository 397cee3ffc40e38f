"""One fitting loop: infer the classes, refit the channels, and score the evidence."""

from ._choice import CLEAR, is_proven, levels_of, ranked
from ._fit import Explanation, expectation_maximisation, fit, graph_of
from ._known import matched, pinned
from ._likelihood import Channels, Likelihood
from ._patterns import Patterns, patterns_of
from ._posteriors import Beliefs, Coassignment, Graph, Potts, Samples
from ._search import SMALL, Search, without_strays
from ._starts import majorities, net_votes

__all__ = [
    "CLEAR",
    "SMALL",
    "Beliefs",
    "Channels",
    "Coassignment",
    "Explanation",
    "Graph",
    "Likelihood",
    "Patterns",
    "Potts",
    "Samples",
    "Search",
    "expectation_maximisation",
    "fit",
    "graph_of",
    "is_proven",
    "levels_of",
    "majorities",
    "matched",
    "net_votes",
    "patterns_of",
    "pinned",
    "ranked",
    "without_strays",
]
