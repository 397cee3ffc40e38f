"""Each annotator's p and q, from the chance that each listed pair is within a class."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from .._base.checks import Array
from ._ballots import Ballots

_STRENGTHS = 2.0 ** np.arange(7)  # votes' worth of the crowd's chance, of which the best is chosen
_CROWD = 8  # annotators, from which they are drawn towards each other
_KNOWN = 0.05  # the least share of the information that is left when the classes are hidden


class Chances(NamedTuple):
    """Arrays are [p or q, annotator]."""

    chance: Array
    size: Array  # the pairs behind each, with the prior's share
    plain: Array  # the shares of yes, with no prior

    def ratios(self, links_only: Array) -> Array:
        """[annotator, vote]: its log-likelihood ratio. A link is set against silence."""
        p, q = self.chance
        no, yes = np.log1p(-p) - np.log1p(-q), np.log(p / q)
        return np.stack([no, yes - no * links_only], axis=1)


def fit_chances(ballots: Ballots, same: Array, pairs: tuple[float, float]) -> Chances:
    """`same` counts each pattern's pairs within classes. `pairs` counts all pairs, listed or not,
    within classes and across.
    """
    cast = (np.stack([same, ballots.count - same]) @ ballots.votes).reshape(2, -1, 2)
    yes, crowd = cast[..., 1], ~ballots.links_only
    shown = np.where(crowd, cast.sum(axis=2), np.maximum(np.reshape(pairs, (2, 1)), yes))
    centre, strength = np.full(yes.shape, 0.5), np.ones(yes.shape)
    if crowd.sum() >= _CROWD:
        for side in range(2):
            centre[side, crowd], strength[side, crowd] = _prior(
                yes[side, crowd], shown[side, crowd]
            )
    plain = np.divide(yes, shown, out=np.full(yes.shape, 0.5), where=shown > 0)
    return Chances((yes + strength * centre) / (shown + strength), shown + strength, plain)


def _prior(yes: Array, shown: Array) -> tuple[float, float]:
    """The mean and strength of the beta law that best explains the crowd's chances."""
    say = 1 / (shown + 20)  # the busiest annotators do not set the mean alone
    centre = float((say @ yes + 0.05) / (say @ shown + 0.1))
    a, b = centre * _STRENGTHS[:, None], (1 - centre) * _STRENGTHS[:, None]
    fit = np.sum(betaln(yes + a, np.maximum(shown - yes, 0) + b) - betaln(a, b), axis=1)
    return centre, float(_STRENGTHS[fit.argmax()])


def standard_errors(ballots: Ballots, found: Chances, together: Array) -> Array:
    """By Louis's formula: the information with known classes, less what hiding them costs."""
    doubt = np.bincount(ballots.pattern, together * (1 - together)) @ ballots.votes
    chance, doubt = found.chance, doubt.reshape(-1, 2)
    whole = found.size / (chance * (1 - chance))
    slopes = np.stack([-1 / (1 - chance), 1 / chance], axis=2) / np.sqrt(whole)[..., None]
    lost, axes = np.linalg.eigh(np.einsum("akv,bkv,kv->kab", slopes, slopes, doubt))
    inflation = np.einsum("kab,kb->ak", axes**2, 1 / np.maximum(1 - lost, _KNOWN))
    return np.minimum(np.sqrt(inflation / whole), 0.5)
