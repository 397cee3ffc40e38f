"""Annotators built from data. Each function gives the `Votes` of one, and `combine` joins them.

They share three keywords:

- `items`: the id of each row of the data. By default a pandas object's index, or else 0, 1, ….
- `name`: the annotator's name. By default the function's, with that of a named pandas Series.
- `max_degree`: the most votes that any item gets. The strongest are kept, and among equals a
  random choice that depends only on the data and the name.

A missing value or a blank text takes part in no vote. Without `max_degree`, a rule that gives an
item over 1,000 pairs warns, and over 50,000,000 pairs in all are refused before they are listed.
"""

from ._combine import combine
from ._given import function, graph
from ._keys import clustering, cooccurrence, exclusive, same_key
from ._similar import neighbors, similar_text
from ._time import time_window

__all__ = [
    "clustering",
    "combine",
    "cooccurrence",
    "exclusive",
    "function",
    "graph",
    "neighbors",
    "same_key",
    "similar_text",
    "time_window",
]
