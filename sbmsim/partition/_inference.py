"""Where belief propagation starts, and which of its fixed points is the answer.

If the model tells the classes apart, a run can find the right clusters but take each for the wrong
class. A *naming* says which class each cluster is, and the likeliest naming gives another start.
"""

import itertools
from operator import attrgetter

import numpy as np
from scipy import sparse

from .._base.checks import Array
from ..mixing import scores_of, voted_on
from ..theory import by_class
from ..votes import rows_of
from ._factors import MAX_ODDS, Factors, network, pair_weights
from ._messages import TOLERANCE, FixedPoint, propagate
from ._spectral import spectral_labels

# Three levels of trust in a starting label: the share of an item's first belief that goes to it.
FAINT, _FAIR, SURE = 0.01, 0.5, 0.999
_TRIED = 50  # the sweeps that each start gets, before the best goes on alone
_ALIKE = 0.98  # two classes count as merged if the cosine between their beliefs is above this
_DRIFT = 0.03  # the relative error that a class's share may have at a typical fixed point
_RENAMINGS = 3  # the most new namings that are tried
_SPECTRAL = 0.7  # about the τ below which spectral labels are not worth a run of their own
_EXHAUSTIVE = 6  # with at most this many classes, every naming is tried


def infer(
    factors: Factors, shares: Array, sweeps: int, state: Array, precision: float = TOLERANCE
) -> FixedPoint:
    """Run belief propagation from suitable starts, and return the best fixed point.

    If all classes are alike, it starts from spectral labels. Otherwise it starts from the fields,
    and from spectral labels too if that run looks stuck. It then tries the better result under its
    likeliest naming, and keeps whichever has the most evidence.
    """
    net, (pairs, field, propensity, _, contrast) = network(factors), factors
    n, r = len(pairs.start) - 1, len(shares)
    scores = scores_of(pairs, contrast)
    tau = 2 * float(np.linalg.norm(scores.excess + scores.constant)) ** 2 / n
    tau *= float(np.mean(propensity**2)) if len(propensity) else 1
    if len(pairs.silent) == 2 and not np.ptp(field):
        labels = spectral_labels(scores, r, state, fit=False)[0]
        start = biased_beliefs(field, labels, spectral_trust(r, tau))
        return propagate(net, factors, shares, start, sweeps, False, precision)

    def run(start: Array) -> FixedPoint:
        return propagate(net, factors, shares, start, min(sweeps, _TRIED), True, precision)

    def named(member: Array) -> Array:
        return member[:, np.argsort(_best_names(factors, member))]

    best = run(
        biased_beliefs(field, np.random.default_rng(state[0]).integers(r, size=n), 10 * FAINT)
    )
    if tau > _SPECTRAL and not _is_typical(best, shares):
        member = named(biased_beliefs(np.zeros((1, r)), spectral_labels(scores, r, state)[0], 1.0))
        labels = np.where(voted_on(pairs), member.argmax(axis=1), -1)
        best = max(
            best,
            run(biased_beliefs(field, labels, spectral_trust(r, tau))),
            key=attrgetter("evidence"),
        )
    for _ in range(_RENAMINGS):
        member = best.marginals
        # Each item's own field would support the naming that the beliefs already have, so one sweep
        # is made without those fields.
        if len(field) > 1:
            unaided = factors._replace(field=np.log(shares)[None])
            member = propagate(net, unaided, shares, member, 1, False).marginals
        renamed = named(member)
        if np.array_equal(renamed, member) or (other := run(renamed)).evidence <= best.evidence:
            break
        best = other
    if best.converged or sweeps <= _TRIED:
        return best
    return propagate(net, factors, shares, best.marginals, sweeps - _TRIED, False, precision)


def _is_typical(found: FixedPoint, shares: Array) -> bool:
    """Whether the run converged with each class at its share, and no two classes merged."""
    marginals = found.marginals
    products = marginals.T @ marginals
    lengths = np.sqrt(np.diag(products)) + 1e-300
    merged = (np.triu(products / np.outer(lengths, lengths), 1) > _ALIKE).any()
    return found.converged and not merged and np.allclose(marginals.mean(axis=0), shares, _DRIFT, 0)


def spectral_trust(r: int, tau: float) -> float:
    """The share of each starting belief to give to the item's spectral label.

    With many classes and τ near 1 the spectral labels are mostly wrong, and beliefs that start out
    too sure of them can oscillate for ever. A faint start lets the true classes outgrow them.
    """
    return FAINT if r >= 5 and tau < 1.5 else _FAIR


def biased_beliefs(field: Array, labels: Array, trust: float) -> Array:
    """Beliefs from the fields, with the share `trust` moved to each label that is not −1."""
    beliefs = np.exp(field - field.max(axis=1, keepdims=True))
    share = trust * (labels >= 0)
    beliefs = beliefs / beliefs.sum(axis=1, keepdims=True) * (1 - share)[:, None]
    beliefs[np.arange(len(labels)), labels] += share
    return beliefs


def labels_from(marginals: Array, factors: Factors, shares: Array) -> Array:
    """Each item's likeliest class, or −1 if it has no votes and nothing else favours one."""
    labels, voted = marginals.argmax(axis=1), voted_on(factors.pairs)
    if not voted.all():
        silence = by_class(factors.pairs.silent, shares)
        if np.ptp(silence) <= 1e-9 * np.abs(silence).max():
            labels[~voted & (np.ptp(factors.field, axis=1) == 0)] = -1
    return labels


def _best_names(factors: Factors, member: Array) -> Array:
    """The likeliest class of each cluster, given the memberships member[item, cluster].

    With many classes and a table, it swaps two names at a time for as long as that gains.
    """
    from scipy.optimize import linear_sum_assignment

    (start, other, row, table, silent), field, propensity, *_ = factors
    r, labels, member = field.shape[1], member.argmax(axis=1), member.T
    field = np.maximum(field - field.max(axis=1, keepdims=True), -np.log(MAX_ODDS))
    alone = member @ field if len(field) > 1 else np.outer(member.sum(axis=1), field)
    names = linear_sum_assignment(alone, maximize=True)[1]
    if len(silent) == 2:
        return names

    logs, unlisted = pair_weights(table, silent)
    places = labels[rows_of(start)] * r + labels[other], row
    counts = sparse.csr_array((np.ones(len(places[0])), places), shape=(r * r, len(logs)))
    sizes = np.bincount(labels, propensity if len(propensity) else None, r)
    # The entry [c, d, a, b] is the log-likelihood of the pairs between the clusters c and d, if
    # those are the classes a and b.
    between = counts @ logs + np.outer(np.outer(sizes, sizes), unlisted) / 2
    between, every = between.reshape(r, r, r, r), np.arange(r)

    def likeliest(tried: Array) -> Array:
        pairs = between[every[:, None], every, tried[:, :, None], tried[:, None]]
        likelihood = alone[every, tried].sum(axis=1) + pairs.sum(axis=(1, 2))
        return tried[np.argmax(likelihood >= likelihood.max() - 1e-9 * abs(likelihood.max()))]

    if r <= _EXHAUSTIVE:
        return likeliest(np.array(list(itertools.permutations(every))))
    swaps = np.tile(every, (r * (r - 1) // 2 + 1, 1))
    for swap, (a, b) in zip(swaps[1:], itertools.combinations(every, 2), strict=True):
        swap[[a, b]] = b, a
    while not np.array_equal(better := likeliest(names[swaps]), names):
        names = better
    return names
