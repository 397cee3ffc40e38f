"""The laws P and Q of a pair's vote pattern, without listing all 3^K patterns.

Patterns are extended one annotator at a time. Should they grow too many, they are thinned. If
votes are independent, patterns with nearly the same likelihood ratio are merged, which loses
only in second order. If they are correlated, a merged pattern would forget the shared draw, so
light patterns are dropped at random and the rest weighted up, which is unbiased.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._base.checks import Array
from ..planted import Model
from ..planted._law import ACROSS, SAME, PairLaw
from ..planted._model import law_of, need_classes
from ._approximation import Approximation

_MOST = 8192  # patterns kept from one annotator to the next
_DRAWS = 4  # independent random thinnings, whose spread is the error


class Patterns(NamedTuple):
    """P and Q of each pattern, or group of patterns. The first is the one that nobody lists."""

    same: Array
    across: Array

    def log_ratio(self) -> Array:
        """L = log P/Q: infinite where one truth is ruled out, 0 where both are."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.log(self.same) - np.log(self.across)
        return np.where(np.isnan(ratio), 0.0, ratio)


def evaluate(model: Model, formula: Callable[[Patterns], float]) -> float:
    """`formula` of the model's patterns: exact if they were never thinned."""
    values = [float(formula(version)) for version in patterns_of(model)]
    if len(values) == 1:
        return values[0]
    if model.correlation:
        error = float(np.std(values, ddof=1)) / _DRAWS**0.5
        return Approximation(float(np.mean(values)), error, "vote patterns were sampled")
    return Approximation(values[0], abs(values[0] - values[1]), "similar vote patterns were merged")


@lru_cache(maxsize=64)
def patterns_of(model: Model) -> list[Patterns]:
    """One exact set of patterns, or several thinned ones, the finest first."""
    need_classes(model)
    # A fixed order makes the result independent of how the annotators were listed.
    crowd = sorted(model.annotators, key=lambda a: (a.p, a.q, a.rate))
    crowd = [replace(a, name=None) for a in crowd if a.rate > 0] or crowd[:1]
    law = law_of(replace(model, annotators=crowd))
    rng = np.random.default_rng(0)
    if model.correlation:
        thinners = [lambda joint: _sample(joint, rng)] * _DRAWS
    else:
        thinners = [lambda joint: _merge(joint, _MOST), lambda joint: _merge(joint, _MOST // 2)]
    first, thinned = _expand(law, thinners[0])
    return [first, *(_expand(law, thin)[0] for thin in thinners[1:] if thinned)]


def _expand(law: PairLaw, thin: Callable[[Array], Array]) -> tuple[Patterns, bool]:
    outcome = np.concatenate([1 - law.listing[..., None], law.listed], axis=-1)
    joint, thinned = law.weight[None], False  # [pattern, h, z]
    for k in range(outcome.shape[2]):
        if len(joint) > _MOST:
            joint, thinned = np.concatenate([joint[:1], thin(joint[1:])]), True
        joint = np.concatenate([joint * outcome[:, :, k, v] for v in range(3)])
        possible = np.append(True, joint[1:].any(axis=(1, 2)))
        joint = joint[possible]
    return _marginal(joint), thinned


def _marginal(joint: Array) -> Patterns:
    return Patterns(joint[:, SAME].sum(axis=-1), joint[:, ACROSS].sum(axis=-1))


def _merge(joint: Array, bins: int) -> Array:
    ratio = _marginal(joint).log_ratio()
    finite = np.isfinite(ratio)
    position = np.arcsinh(ratio / 0.05)  # fine near 0, relative far from it
    reach = np.abs(position[finite]).max(initial=1e-300)
    key = np.round(np.clip(position / reach, -2, 2) * (bins // 2 - 2))
    group = np.unique(key, return_inverse=True)[1]
    member = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    return (member @ joint.reshape(len(joint), -1)).reshape(-1, *joint.shape[1:])


def _sample(joint: Array, rng: np.random.Generator) -> Array:
    """Systematic sampling along the likelihood ratio. Heavy patterns are always kept."""
    patterns = _marginal(joint)
    order = np.argsort(patterns.log_ratio(), kind="stable")
    # Half the effort goes where P and Q overlap, which is what the error exponent sums.
    mass, shared = patterns.same + patterns.across, np.sqrt(patterns.same * patterns.across)
    worth = (mass / mass.sum() + shared / max(shared.sum(), 1e-300))[order]
    chance = np.minimum(worth * _MOST / worth.sum(), 1.0)
    for _ in range(3):
        chance = np.minimum(chance * _MOST / chance.sum(), 1.0)
    kept = np.diff(np.floor(np.cumsum(chance) + rng.random()), prepend=0) > 0
    return joint[order[kept]] / chance[kept, None, None]
