"""`Model`, and the quantities that the other packages derive from one."""

import hashlib
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import MAX_ITEMS, Array, amount, class_count, probability, propensities, whole
from .._base.ids import by_number
from .._base.memory import fits_in_memory
from .._base.random import Rng, streams
from ..votes import Votes, rows_of
from ._annotator import Annotator
from ._channel import Channel, table_of
from ._law import Answers, PairLaw, answers_of, pair_law
from ._plan import Plan, any_mark, plan
from ._sampler import Marks, as_listing, draw
from ._sizes import checked_sizes

_BYTES_A_VOTE, _BYTES_A_SCORE, _BYTES_AN_ITEM = 9, 70, 28


@dataclass(frozen=True)
class Model:
    r"""A stochastic block model: items in hidden classes, and annotators who vote on their pairs.

    The sampler, the predictions in ``theory``, belief propagation and ``simulate`` all read the
    same model. It is frozen and hashable, and ``dataclasses.replace`` gives a changed copy.

    Parameters
    ----------
    n : int
        The number of items, which must be below :math:`2^{31}`.
    r : int
        The number of classes, from 1 to n.
    annotators : sequence of Channel
        One or more annotators, such as ``Annotator(p, q, rate)``. Their names must differ.
    sizes : sequence of float, optional
        The classes' sizes, as r counts that sum to n or r shares that sum to 1. Shares are rounded
        to counts, with no class left empty. By default the classes are as equal as n allows.
    correlation : float, default 0.0
        The dependence between annotators' answers, from 0 to 1. Each pair has one uniform draw,
        which each annotator reuses with probability :math:`\sqrt{\text{correlation}}`. That leaves
        an annotator's own law unchanged. Identical annotators then have this correlation given the
        classes, on the pairs that both saw.
    shared_pairs : bool, default False
        If true, the annotators' pairs are nested by rate, so that even in a sparse model they see
        the same ones. By default each annotator is shown its own.
    degrees : array_like of shape (n,), optional
        A number of at least 0 for each item, in any unit. An item's propensity :math:`\theta_i` is
        its number divided by the mean, and a pair is listed :math:`\theta_i \theta_j` times as
        often. By default all the propensities are 1.
    features : float, default 0.0
        The signal strength :math:`s^2` of the items' features. An item of class a shows the vector
        :math:`s e_a + N(0, I_r)` in ``votes.features``, where :math:`e_a` is a unit vector.
    revealed : float, default 0.0
        The probability that an item's class is given away in ``votes.known``.

    Attributes
    ----------
    n : int
        The number of items.
    r : int
        The number of classes.
    annotators : tuple of Channel
        The annotators.
    sizes : tuple of int or None
        The classes' sizes as counts, if sizes were given.
    correlation : float
        The dependence between annotators' answers.
    shared_pairs : bool
        Whether the annotators' pairs are nested.
    degrees : numpy.ndarray or None
        A read-only copy of the degrees, in the unit in which they were given.
    features : float
        The features' signal strength.
    revealed : float
        The probability that an item's class is given away.

    Raises
    ------
    ValueError
        If an argument is out of range, if an annotator's table is not for r classes, or if the two
        items of greatest degree would be listed as a pair with a probability above 1.

    See Also
    --------
    sbmsim.graph_model : One sparse graph, by its mean degree and its Kesten–Stigum ratio.
    sbmsim.zipf_sizes, sbmsim.dirichlet_sizes : Class sizes with a long tail.

    Notes
    -----
    Given the classes, pairs are independent. Annotator k lists the answer x on items i and j of the
    classes a and b with probability

    .. math:: \alpha_k \, \theta_i \theta_j \, P_k(x \mid a, b),

    where :math:`\alpha_k` is its rate and :math:`P_k` its channel. This is a labelled stochastic
    block model (Heimlicher et al.) with degree correction (Karrer and Newman).

    A dict or Series of ``sizes`` or ``degrees`` is matched by the labels 0, 1, 2, and so on, since
    a model's classes and items have no names. A Series with other labels goes by position.

    References
    ----------
    Heimlicher, S., Lelarge, M., Massoulié, L. (2012). Community detection in the labelled
    stochastic block model. arXiv:1209.2910.

    Karrer, B., Newman, M. E. J. (2011). Stochastic blockmodels and community structure in
    networks. Physical Review E 83, 016107.

    Examples
    --------
    >>> import sbmsim as sbm
    >>> n = 1000
    >>> voter = sbm.Annotator(p=0.8, q=0.2, rate=4 / n)
    >>> rater = sbm.Annotator.graded([0.1, 0.3, 0.6], [0.6, 0.3, 0.1], rate=4 / n, name="stars")
    >>> model = sbm.Model(n, 3, [voter, rater], sizes=[0.5, 0.3, 0.2], revealed=0.02)
    >>> model.sizes, model.names
    ((500, 300, 200), ('a0', 'stars'))
    """

    n: int
    r: int
    annotators: Sequence[Any]  # each a Channel
    _: KW_ONLY
    sizes: Sequence[float] | None = None
    correlation: float = 0.0
    shared_pairs: bool = False
    degrees: Any = field(default=None, compare=False)
    features: float = 0.0
    revealed: float = 0.0
    # An array has no hash, so models are compared and hashed by this digest of `degrees`.
    _degrees_digest: bytes = field(default=b"", init=False, repr=False)

    def __post_init__(self) -> None:
        n = whole("n", self.n)
        if n > MAX_ITEMS:
            raise ValueError(f"n = {n:,} is past the limit of {MAX_ITEMS:,} items")
        r = class_count(self.r, n)
        checked = {
            "n": n,
            "r": r,
            "annotators": _checked_crowd(self.annotators, r),
            "sizes": None if self.sizes is None else checked_sizes(self.sizes, n, r),
            "correlation": probability("correlation", self.correlation),
            "shared_pairs": bool(self.shared_pairs),
            "features": amount("features", self.features),
            "revealed": probability("revealed", self.revealed),
        }
        if self.degrees is not None:
            propensities(self.degrees, n)
            degrees = np.full(n, by_number("degrees", self.degrees, n, "item"), dtype=float)
            degrees.flags.writeable = False
            checked |= {
                "degrees": degrees,
                "_degrees_digest": hashlib.sha256(degrees.data).digest(),
            }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} annotators are named {name!r}: names must differ")
        _check_hubs(self)

    @property
    def names(self) -> tuple[str, ...]:
        """The annotators' names, as a tuple. One without a name is called a0, a1, … by position."""
        return tuple(f"a{k}" if a.name is None else a.name for k, a in enumerate(self.annotators))

    def sample(self, rng: Rng = None) -> tuple[Votes, Array]:
        """Draw the items' classes and the annotators' votes.

        The classes have exactly the model's sizes, and the items come in random order. The time
        taken follows the number of items and of listed votes, and not the number of pairs.

        Parameters
        ----------
        rng : int or numpy.random.Generator, optional
            The seed or the generator of the random draws.

        Returns
        -------
        votes : Votes
            The answers on the items 0 to n − 1, with any features and revealed labels.
        truth : numpy.ndarray of shape (n,)
            Each item's class, from 0 to r − 1.

        Raises
        ------
        MemoryError
            If the votes would not fit in the memory that is free. This is raised before drawing.

        Examples
        --------
        >>> import numpy as np
        >>> import sbmsim as sbm
        >>> model = sbm.Model(100, 2, [sbm.Annotator(0.8, 0.2, rate=0.1)], sizes=[70, 30])
        >>> votes, truth = model.sample(rng=0)
        >>> np.bincount(truth).tolist()
        [70, 30]
        >>> list(votes.to_frame().columns)
        ['i', 'j', 'annotator', 'vote']
        """
        rng, answers = np.random.default_rng(rng), marks_of(self)
        scored = [k for k, a in enumerate(self.annotators) if a.scores() is not None]
        check_memory(self, _BYTES_A_SCORE if scored else _BYTES_A_VOTE, _BYTES_AN_ITEM)
        marks, truth = draw(plan_of(self), streams(rng))
        scores = _scores(self, marks, scored, truth, rng) if scored else None
        listing = as_listing(marks, answers.owner, answers.value > 0)
        silence = tuple(a.unlisted for a in self.annotators)
        shown = side_information(self, truth, rng)
        votes = Votes(listing, pd.RangeIndex(self.n), self.names, silence, scores, *shown)
        return votes, truth.astype(np.int64)

    def __repr__(self) -> str:
        options = "sizes", "correlation", "shared_pairs", "degrees", "features", "revealed"
        given = {name: getattr(self, name) for name in options}
        more = "".join(f", {name}={x!r}" for name, x in given.items() if np.any(x))
        return f"Model(n={self.n}, r={self.r}, annotators={self.annotators!r}{more})"


def _checked_crowd(given: Any, r: int) -> tuple[Channel, ...]:
    crowd = (given,) if isinstance(given, Channel) else tuple(given)
    if not crowd or not all(isinstance(a, Channel) for a in crowd):
        raise ValueError(f"annotators must be one or more Annotator values, not {crowd!r}")
    for a in (a for a in crowd if not isinstance(a, Annotator)):
        if not (isinstance(a, Hashable) and hasattr(a, "name")):
            raise ValueError(
                f"{type(a).__name__} must be a frozen dataclass with a rate and a name"
            )
        if (table := table_of(a)).ndim == 3 and len(table) != r:
            raise ValueError(
                f"a model of r = {r} classes needs an {r} × {r} table, not {len(table)} × "
                f"{len(table)}: {a!r:.200}"
            )
    return crowd


def _check_hubs(model: Model) -> None:
    """Refuse degrees that would scale the probability of listing some pair above 1."""
    if len(propensity := propensities_of(model)):
        law = law_of(model)
        most = (any_mark(law) if is_dependent(model) else law.listing).max()
        most *= np.prod(np.partition(propensity, -2)[-2:])
        if most > 1 + 1e-12:
            raise ValueError(
                f"the two items of greatest degree would be listed together with a chance of "
                f"{most:.3g}: cap the degrees, or raise n"
            )


def _scores(
    model: Model, marks: Marks, scored: list[int], truth: Array, rng: np.random.Generator
) -> Array:
    """Draw a score for each mark of the `scored` annotators. The other marks get NaN."""
    within = truth[rows_of(marks.start)] == truth[marks.other]
    order, first = np.argsort(marks.mark, kind="stable"), marks_of(model).first
    ends, scores = np.searchsorted(marks.mark[order], first), np.full(len(order), np.nan)
    for k in scored:
        own = order[ends[k] : ends[k + 1]]
        scores[own] = model.annotators[k]._draw(marks.mark[own] - first[k], within[own], rng)
    return scores


def side_information(
    model: Model, truth: Array, seed: np.random.Generator | list[int]
) -> tuple[Array | None, Array | None]:
    """The items' features and their revealed classes, or None where the model has none."""
    if not (model.features or model.revealed):
        return None, None
    features = known = None
    rng = np.random.default_rng(seed)
    if model.features:
        features = rng.standard_normal((model.n, model.r))
        features[np.arange(model.n), truth] += math.sqrt(model.features)
    if model.revealed:
        known = np.where(rng.random(model.n) < model.revealed, truth.astype(np.int64), -1)
    return features, known


def graph_model(n: int, r: int, degree: float, tau: float) -> Model:
    r"""Make the model of one sparse graph with equal classes, from its mean degree and its signal.

    Parameters
    ----------
    n : int
        The number of items.
    r : int
        The number of classes, at least 2.
    degree : float
        The mean degree.
    tau : float
        The Kesten–Stigum ratio τ at large n, from 0 to ``degree``. Efficient detection starts at 1.

    Returns
    -------
    Model
        A model with one annotator of rate 1, with p = a/n, q = b/n and a ≥ b.

    Raises
    ------
    ValueError
        If ``tau`` is out of range, or if n is so small that p would exceed 1.

    Notes
    -----
    For the mean degree d, the numbers a and b solve

    .. math:: d = \frac{a + (r - 1) b}{r}, \qquad \tau = \frac{(a - b)^2}{r^2 d}.

    At finite n, ``theory.ks_ratio`` gives :math:`\tau / (1 - d/n)`, since the missing links carry a
    little information too.

    References
    ----------
    Decelle, A., Krzakala, F., Moore, C., Zdeborová, L. (2011). Asymptotic analysis of the
    stochastic block model for modular networks and its algorithmic applications. Physical
    Review E 84, 066106.

    Examples
    --------
    >>> import sbmsim as sbm
    >>> (graph,) = sbm.graph_model(1000, r=2, degree=4, tau=1).annotators
    >>> graph
    Annotator(p=0.006, q=0.002, rate=1.0)
    """
    n, r = whole("n", n), whole("r", r, 2)
    if not 0 <= tau <= degree:
        raise ValueError(f"tau must be between 0 and the degree, {degree!r}: got {tau!r}")
    gap = math.sqrt(tau * degree)
    if degree + (r - 1) * gap > n:
        raise ValueError(f"degree {degree!r} with tau {tau!r} needs p > 1 at n = {n}: raise n")
    return Model(n, r, [Annotator((degree + (r - 1) * gap) / n, max(degree - gap, 0) / n)])


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, not {type(model).__name__}")


def need_classes(model: Model) -> None:
    """Refuse anything but a Model with two or more classes."""
    check_model(model)
    if model.r < 2:
        raise ValueError("with r = 1 there is nothing to recover: the model needs r ≥ 2")


def has_equal_classes(model: Model) -> bool:
    """Whether the classes' sizes are as equal as n allows."""
    return model.sizes is None or max(model.sizes) - min(model.sizes) <= 1


def is_dependent(model: Model) -> bool:
    """Whether the annotators depend on each other, given the classes."""
    return bool(model.correlation) or model.shared_pairs


def sizes_of(model: Model) -> tuple[int, ...]:
    return checked_sizes(model.sizes, model.n, model.r)


def shares_of(model: Model) -> Array:
    return np.full(model.r, 1 / model.r) if model.sizes is None else np.divide(model.sizes, model.n)


def propensities_of(model: Model) -> Array:
    """Each item's degree divided by the mean, or an empty array if all the degrees are equal."""
    even = model.degrees is None or model.degrees.min() == model.degrees.max()
    return np.empty(0) if even else model.degrees / model.degrees.mean()


@lru_cache(maxsize=8)
def marks_of(model: Model) -> Answers:
    """The table of all the answers that the model's annotators can give."""
    return answers_of(model.annotators, model.r)


@lru_cache(maxsize=8)
def law_of(model: Model) -> PairLaw:
    return pair_law(marks_of(model), model.correlation, model.shared_pairs)


@lru_cache(maxsize=8)
def plan_of(model: Model) -> Plan:
    sizes, propensity = np.array(sizes_of(model), dtype=np.int64), propensities_of(model)
    return plan(marks_of(model), law_of(model), sizes, propensity, is_dependent(model))


def check_memory(model: Model, bytes_a_vote: float, bytes_an_item: float) -> float:
    """The bytes that the work on one sample needs. Raises a MemoryError if they are not free."""
    votes = plan_of(model).votes
    size = votes * bytes_a_vote + model.n * bytes_an_item
    what = f"this model's {votes:.2g} votes on {model.n:,} items"
    fits_in_memory(size, what, "lower n or the annotators' rates")
    return size
