"""Dropping classes that the votes do not need."""

import numpy as np

from .._base.checks import Array
from ..partition._moves import FEW
from ._chain import Chain
from ._proof import CLEAR


def pruned(chain: Chain) -> Chain:
    """Merge classes while that loses no evidence. A stray class must prove itself to stay.

    Samples' evidence varies by more than a spare class costs, so this compares their peaks.
    """

    def peak(labels: Array) -> Chain:
        settled = Chain(chain.posterior, labels, None, chain.state).settled()
        return Chain(chain.posterior, settled, None, chain.state)

    while 2 < chain.r <= FEW:
        stray = np.bincount(chain.labels).min() * chain.r * 4 < len(chain.labels)
        if not stray and chain.evidence <= CLEAR:  # the eigenvalues counted these
            break
        kept = peak(chain.labels)
        merged = kept if kept.r < chain.r else peak(kept.brought_to(kept.r - 1).labels)
        if merged.r < 2 or merged.evidence < kept.evidence - CLEAR * stray:
            break
        chain = merged
    return chain
