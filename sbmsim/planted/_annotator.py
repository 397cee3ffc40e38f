from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.checks import Array, probability


@dataclass(frozen=True)
class Annotator:
    """Is shown a pair with probability `rate`, then votes 1 with probability p if the two items
    share a class and q if they do not.

    With `rate=1` it answers every pair, so only its 1-votes are listed and an unlisted pair means
    "no". That is a plain graph, or a must-link-only source. Otherwise it lists both answers and
    an unlisted pair is an abstention.
    """

    p: float
    q: float
    rate: float = 1.0
    name: str | None = None

    def __post_init__(self) -> None:
        for field in ("p", "q", "rate"):
            object.__setattr__(self, field, probability(field, getattr(self, field)))

    def __repr__(self) -> str:
        name = "" if self.name is None else f", name={self.name!r}"
        return f"Annotator(p={self.p!r}, q={self.q!r}, rate={self.rate!r}{name})"


def chances_of(annotators: Sequence[Annotator]) -> Array:
    """[p or q, annotator]"""
    return np.array([[a.p for a in annotators], [a.q for a in annotators]])
