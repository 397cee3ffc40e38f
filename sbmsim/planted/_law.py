"""The law of one pair's votes. The sampler, the theory and the likelihood all read it from here.

Annotators depend on each other only through two uniform draws that the pair shares: one decides
who is shown it, the other how the copiers vote. Each matters only through the interval that it
falls in, between the annotators' rates or between their p's. So a pair is in one of finitely many
hidden states, and given the state the annotators are independent.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.checks import Array
from ._annotator import Annotator, chances_of

SAME, ACROSS = 0, 1

_MAX_ENTRIES = 2 * 10**7  # states × annotators


class PairLaw(NamedTuple):
    """Indexed by the truth h (SAME or ACROSS), the state z, the annotator k and its vote v."""

    weight: Array  # [h, z]: the chance of the state
    listed: Array  # [h, z, k, v]: the chance that k lists the pair with vote v

    @property
    def listing(self) -> Array:
        """[h, z, k]: the chance that k lists the pair."""
        return np.minimum(self.listed.sum(axis=-1), 1.0)

    def mean(self, values: Array) -> Array:
        """[h, ...]: the mean of values[h, z, ...] over the states."""
        return np.einsum("hz,hz...->h...", self.weight, values)


def pair_law(annotators: Sequence[Annotator], correlation: float, shared_pairs: bool) -> PairLaw:
    rate = np.array([a.rate for a in annotators])
    chance = chances_of(annotators)
    copies = math.sqrt(correlation)
    shown_cuts = _cuts(rate if shared_pairs else rate[:0])
    vote_cuts = [_cuts(row if copies else row[:0]) for row in chance]
    most = max(map(len, vote_cuts))
    if (len(shown_cuts) - 1) * (most - 1) * len(rate) > _MAX_ENTRIES:
        raise ValueError(
            f"{len(rate)} dependent annotators have too many distinct values of p, q and rate: "
            f"(distinct p or q) × (distinct rates) × K may be at most {_MAX_ENTRIES:,}"
        )
    cuts = np.array([np.pad(row, (0, most - len(row)), mode="edge") for row in vote_cuts])
    shown = shown_cuts[:-1, None] < rate if shared_pairs else rate[None]
    yes = copies * (cuts[:, :-1, None] < chance[:, None]) + (1 - copies) * chance[:, None]
    answer = np.stack([(1 - yes) * (rate < 1), yes], axis=-1)
    weight = np.diff(cuts)[:, :, None] * np.diff(shown_cuts)
    listed = answer[:, :, None] * shown[:, :, None]
    return PairLaw(weight.reshape(2, -1), listed.reshape(2, -1, len(rate), 2))


def _cuts(values: Array) -> Array:
    return np.unique(np.concatenate(([0.0, 1.0], values)))
