"""From ballots to one decision: the likeliest partition, unless there is a reason to doubt it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._base.checks import Array
from .._base.random import streams
from ..votes import Votes
from ._annotators import named
from ._asked import Asked, reconsider, were_chosen
from ._ballots import Ballots
from ._camps import camps
from ._chain import Chain, Summary
from ._groups import across_groups
from ._plain import face_value, fitted_to, in_triangles
from ._posterior import Posterior, pairs_together
from ._proof import CLEAR, agree
from ._search import Found, Search

_EFFORT = 3e7  # pairs × sweeps, in the final averages
_TRANSITIVE, _COMPLETE = 0.15, 0.25  # the most `overruled` and `gaps` of a majority that stands
_CLOSED = 0.1  # the least `in_triangles` at which it is worth finding out
_UNDISPUTED = 0.03  # the most `disputed` at which votes that prove nothing are still followed
_FINER = 0.8  # of the likeliest partition's pairs within classes

NO_STRUCTURE = "Found no structure: no partition fits the votes clearly better than chance would. "


class Decision(NamedTuple):
    """For the voted items."""

    labels: Array
    confidence: Array
    summary: Summary | None  # None if no structure was found
    warnings: list[str]
    trusting: bool = False  # that the labels take unchecked votes at face value
    clear: bool = False  # that one partition is proof by itself


def decide(votes: Votes, ballots: Ballots, r: int | None, rng: np.random.Generator) -> Decision:
    n, warnings = ballots.n, []
    if r in (1, n):
        warning = f"Found no structure: r = {r:,} leaves only one way to partition the voted items."
        return Decision(np.arange(n) % r, np.ones(n), None, [warning])
    found = Search(Posterior(ballots), r, rng).run()
    split = camps(votes, found.chain, rng) if found.proven else None
    if split:
        found = Found(split.followed, True)
        names = named(pd.Index(votes.annotators, tupleize_cols=False)[split.set_aside])
        warnings.append(
            f"Annotators who draw unrelated classes, and were not followed: {names}. "
            "To see their classes, fuse their votes alone."
        )
    if found.proven and were_chosen(ballots, found.chain.fit):
        free, found = found.chain, reconsider(votes, found.chain, rng)
        if found.proven and found.chain is not free:
            warnings.append(
                "The pairs that were asked about form clusters of their own. The classes follow "
                "the answers, not those clusters."
            )
    elif not split and (finer := _finer(ballots, found, r, rng)):
        if found.proven and not r:
            warnings.append(
                "The classes are those on which most annotators agree. A coarser grouping "
                "explains more of the votes."
            )
        found = Found(finer, True)
    if found.proven and (decision := _summarised(found.chain, r, warnings)):
        return decision
    return _unproven(ballots, found.chain, r)


def _summarised(chain: Chain, r: int | None, warnings: list[str]) -> Decision | None:
    """None if the averages leave one class, or no two items together."""
    ballots = chain.posterior.ballots
    sweeps = int(np.clip(_EFFORT / len(ballots.i), 40, 300))
    summary = chain.learn(sweeps // 15 + 4).summarise(sweeps)
    count = len(np.unique(summary.labels))
    if count in (1, ballots.n):
        return None
    if r and count < r:
        warnings = [*warnings, f"The votes support only {count:,} of the {r:,} classes asked for."]
    clear = isinstance(chain.posterior, Asked) or chain.evidence > CLEAR
    confidence, apart = across_groups(ballots, summary.labels, summary.confidence)
    return Decision(summary.labels, confidence, summary, [*warnings, *apart], clear=clear)


def _finer(ballots: Ballots, found: Found, r: int | None, rng: np.random.Generator) -> Chain | None:
    """Classes can nest in groups that explain more votes, as papers do in journals. Where the
    majority draws the finer classes almost without contradiction, they are the ones meant.
    """
    if in_triangles(ballots) < _CLOSED:
        return None
    plain = face_value(ballots, streams(rng))
    stands = plain.overruled <= _TRANSITIVE and plain.gaps <= _COMPLETE and plain.grouped >= 0.5
    if not stands or (r and not r / 2 <= plain.labels.max() + 1 <= 2 * r):
        return None
    chain = Chain(Posterior(ballots, even=True), plain.labels, None, streams(rng)).learn(4)
    chain = chain.brought_to(r).learn(2) if r else chain
    finer = pairs_together(chain.labels) < _FINER * pairs_together(found.chain.labels)
    return chain if chain.evidence > CLEAR and (finer or not found.proven) else None


def _unproven(ballots: Ballots, chain: Chain, r: int | None) -> Decision:
    n, plain = ballots.n, face_value(ballots, chain.state)
    if plain.disputed <= _UNDISPUTED and (not r or 0.8 <= r / (plain.labels.max() + 1) <= 1.25):
        warning = (
            "Too few pairs check each other, so the classes rest on the annotators' agreement, "
            "and on their errors being independent."
        )
        if agree(ballots) and (
            decision := _summarised(Asked(ballots, False).start(r, chain.state), r, [warning])
        ):
            return decision
        labels = fitted_to(r, ballots, plain.labels, chain.state) if r else plain.labels
        advice = "They hardly conflict, so the labels take each pair's majority at face value."
        return Decision(labels, np.full(n, 0.5), None, [NO_STRUCTURE + advice], True)
    if r:
        labels = chain.summarise(20).labels
        return Decision(labels, np.full(n, 1 / r), None, [NO_STRUCTURE + "The labels are a guess."])
    advice = "All the voted items are put in one class."
    return Decision(np.zeros(n, int), np.zeros(n), None, [NO_STRUCTURE + advice])
