import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from .._base.checks import MAX_ITEMS, Array, class_count, probability, whole
from .._base.memory import fits_in_memory
from .._base.random import Rng, streams
from ..votes import Votes
from ._annotator import Annotator
from ._law import PairLaw, pair_law
from ._sampler import Plan, draw, plan
from ._sizes import checked_sizes

_BYTES_A_VOTE, _BYTES_AN_ITEM = 9, 28


@dataclass(frozen=True)
class Model:
    """n items in r hidden classes, and the annotators who vote on their pairs.

    sizes: None for equal classes, counts that sum to n, or shares that sum to 1.
    correlation: an annotator reuses the pair's shared uniform draw with probability
        √correlation. That keeps p and q, and gives identical annotators this correlation given
        the truth, on the pairs that both saw.
    shared_pairs: nests the annotators' pairs by rate, where by default each is shown its own.
    """

    n: int
    r: int
    annotators: Sequence[Annotator]
    _: KW_ONLY
    sizes: Sequence[float] | None = None
    correlation: float = 0.0
    shared_pairs: bool = False

    def __post_init__(self) -> None:
        n = whole("n", self.n)
        if n > MAX_ITEMS:
            raise ValueError(f"n = {n:,} is past the limit of {MAX_ITEMS:,} items")
        r = class_count(self.r, n)
        crowd = (self.annotators,) if isinstance(self.annotators, Annotator) else self.annotators
        crowd = tuple(crowd)
        if not crowd or not all(isinstance(a, Annotator) for a in crowd):
            raise ValueError(f"annotators must be one or more Annotator values, not {crowd!r}")
        checked = {
            "n": n,
            "r": r,
            "annotators": crowd,
            "sizes": None if self.sizes is None else checked_sizes(self.sizes, n, r),
            "correlation": probability("correlation", self.correlation),
            "shared_pairs": bool(self.shared_pairs),
        }
        for field, value in checked.items():
            object.__setattr__(self, field, value)
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} annotators are named {name!r}: names must differ")

    @property
    def names(self) -> tuple[str, ...]:
        """The annotators' names. One without is called "a" and its position: a0, a1, ..."""
        return tuple(f"a{k}" if a.name is None else a.name for k, a in enumerate(self.annotators))

    def sample(self, rng: Rng = None) -> tuple[Votes, Array]:
        """Draw the classes, in random order, and the votes. Returns (votes, truth)."""
        layout = plan_of(self)
        check_memory(self, _BYTES_A_VOTE, _BYTES_AN_ITEM)
        listing, truth = draw(layout, streams(rng))
        votes = Votes(listing, pd.RangeIndex(self.n), self.names, silence_of(self))
        return votes, truth.astype(np.int64)


def graph_model(n: int, r: int, degree: float, tau: float) -> Model:
    """One sparse graph, p = a/n and q = b/n with a ≥ b, of a given mean degree and KS ratio.

    degree = (a + (r − 1) b) / r and tau = (a − b)² / (r² degree). At finite n, `ks_ratio` is
    tau / (1 − degree/n), as missing links say a little too.
    """
    n, r = whole("n", n), whole("r", r, 2)
    if not 0 <= tau <= degree:
        raise ValueError(f"tau must be between 0 and the degree, {degree!r}: got {tau!r}")
    gap = math.sqrt(tau * degree)
    if degree + (r - 1) * gap > n:
        raise ValueError(f"degree {degree!r} with tau {tau!r} needs p > 1 at n = {n}: raise n")
    return Model(n, r, [Annotator((degree + (r - 1) * gap) / n, max(degree - gap, 0) / n)])


def silence_of(model: Model) -> tuple[str, ...]:
    return tuple("no" if a.rate == 1 else "abstain" for a in model.annotators)


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, not {type(model).__name__}")


def need_classes(model: Model) -> None:
    check_model(model)
    if model.r < 2:
        raise ValueError("with r = 1 there is nothing to recover: the model needs r ≥ 2")


def has_equal_classes(model: Model) -> bool:
    """As equal as n allows."""
    return model.sizes is None or max(model.sizes) - min(model.sizes) <= 1


def sizes_of(model: Model) -> tuple[int, ...]:
    return checked_sizes(model.sizes, model.n, model.r)


@lru_cache(maxsize=8)
def law_of(model: Model) -> PairLaw:
    return pair_law(model.annotators, model.correlation, model.shared_pairs)


@lru_cache(maxsize=8)
def plan_of(model: Model) -> Plan:
    return plan(law_of(model), sizes_of(model))


def check_memory(model: Model, bytes_a_vote: float, bytes_an_item: float) -> float:
    """The bytes that one sample's work needs. Refuses a model for which they are not there."""
    votes = plan_of(model).votes
    size = votes * bytes_a_vote + model.n * bytes_an_item
    what = f"this model's {votes:.2g} votes on {model.n:,} items"
    fits_in_memory(size, what, "lower n or the annotators' rates")
    return size
