"""Who to trust: the table of annotators, and the planted model that it amounts to."""

import numpy as np
import pandas as pd

from .._base.checks import Array
from ..planted import Annotator, Model
from ..votes import Votes
from ._ballots import Ballots
from ._chances import fit_chances, standard_errors
from ._copies import originals

_SURE = 3.0  # standard errors between p and q, from which their order is taken as known
_NAMED = 5  # annotators, in one warning
INVERTED, COPY, GUESSING = "inverted", "repeats", "not told from guessing"


def named(names: pd.Index) -> str:
    more = f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
    return ", ".join(map(str, names[:_NAMED])) + more


def describe(
    votes: Votes, ballots: Ballots, together: Array, share: float, proven: bool
) -> tuple[pd.DataFrame, Array]:
    """The table, and which annotators are copies.

    `together` is each listed pair's chance of being within a class, and `share` that of any pair.
    Unless the classes are proven, p and q are plain shares of yes, and claim no precision.
    """
    n, cast = len(votes.items), ballots.cast
    pairs = n * (n - 1) / 2
    same = np.bincount(ballots.pattern, together)
    found = fit_chances(ballots, same, (pairs * share, pairs * (1 - share)))
    if proven:
        (p, q), (p_se, q_se) = found.chance, standard_errors(ballots, found, together)
        source = originals(ballots, found.chance, same)
    else:
        (p, q), (p_se, q_se) = found.plain, np.full(found.plain.shape, 0.5)
        source = np.arange(len(p))
    copies, z = source != np.arange(len(p)), (p - q) / np.hypot(p_se, q_se)
    notes = [
        f"{COPY} {votes.annotators[source[k]]}"
        if copies[k]
        else INVERTED
        if z[k] < -_SURE
        else GUESSING * bool(z[k] < 2)
        for k in range(len(p))
    ]
    rate = np.where(ballots.links_only, 1.0, cast.sum(axis=1) / pairs)
    columns = {"p": p, "q": q, "rate": rate, "p_se": p_se, "q_se": q_se}
    names = pd.Index(votes.annotators, name="annotator", tupleize_cols=False)
    table = pd.DataFrame(columns | {"votes": cast.sum(axis=1).astype(int), "note": notes}, names)
    return table, copies


def as_model(table: pd.DataFrame, copies: Array, labels: Array, share: float) -> Model:
    """Classes that are equal to within chance are given as equal, which is what theory covers."""
    mean = share * table.p + (1 - share) * table.q
    columns = table.p.mask(copies, mean), table.q.mask(copies, mean), table.rate, table.index
    sizes = np.bincount(labels[labels >= 0])
    equal = np.abs(sizes - sizes.mean()).max() <= max(0.05 * sizes.mean(), 0.99)
    crowd = [Annotator(*values) for values in zip(*columns, strict=True)]
    return Model(len(labels), len(sizes), crowd, sizes=None if equal else sizes / sizes.sum())
