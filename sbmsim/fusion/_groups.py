"""Votes that fall into groups of items, with no pair between them."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._base.checks import Array
from ._ballots import Ballots

_NOTABLE = 0.05  # of the items


def across_groups(ballots: Ballots, labels: Array, confidence: Array) -> tuple[Array, list[str]]:
    """The confidences and any warning. Outside the group that holds most of its class, an item's
    label is as likely as that class's share: the sampler cannot rename a whole group to show it.
    """
    b = ballots
    listed = sparse.csr_array((np.ones(len(b.j), bool), b.j, b.start), (b.n, b.n))
    count, group = connected_components(listed, directed=False)
    if count == 1:
        return confidence, []
    held = pd.DataFrame({"label": labels, "group": group}).value_counts().reset_index()
    home = held.drop_duplicates("label").set_index("label").group[labels].to_numpy()
    away, share = group != home, np.bincount(labels)[labels] / b.n
    second = np.sort(np.bincount(group))[-2] / b.n * (not b.links_only.any())
    warning = (
        f"The votes fall into {count:,} groups of items with no pair between them, so classes "
        "cannot be matched from one group to another. Add votes across the groups."
    )
    capped = np.where(away, np.minimum(confidence, share), confidence)
    return capped, [warning] if max(away.mean(), second) >= _NOTABLE else []
