"""All of `fuse` against one spectral partition of the same votes."""

from collections.abc import Iterator

import numpy as np

import sbmsim as sbm

from . import peers
from .rows import Row, Timing, alternate, timed

VOTES, SLOWER = 10**6, 10


def million_votes() -> Iterator[Row]:
    sbm.fuse(_model(1000, 2, 3, 10**4).sample(0)[0], rng=0)  # compile, or load from the cache
    for n, r, annotators, told in [
        (10**5, 2, 5, True),
        (10**5, 2, 5, False),
        (5 * 10**4, 4, 1000, True),
        (5 * 10**4, 4, 1000, False),
    ]:
        work = f"`fuse`, 10⁶ votes, K = {annotators:,}, r = {r} {'given' if told else 'not given'}"
        ours, peer = _race(_model(n, r, annotators, VOTES), told)
        ratio = ours.seconds / peer.seconds
        met = ratio <= SLOWER and (ours.ari or 0) >= (peer.ari or 0)
        yield Row(work, str(ours), f"SciPy: {peer}", f"{ratio:.3g}× its time", f"≤ {SLOWER}×", met)


def _model(n: int, r: int, annotators: int, votes: int) -> sbm.Model:
    rate = 2 * votes / n**2 / annotators
    crowd = [sbm.Annotator(p, 1 - p, rate) for p in np.linspace(0.55, 0.9, annotators)]
    return sbm.Model(n, r, crowd)


def _race(model: sbm.Model, told: bool) -> list[Timing]:
    """The peer is told r, and is given the matrix of centred votes ready made."""
    votes, truth = model.sample(0)
    scores = sbm.mix(votes).matrix

    def ours(seed: int) -> Timing:
        seconds, found = timed(sbm.fuse, votes, model.r if told else None, seed)
        return Timing(seconds, sbm.ari(found.labels, truth))

    def peer(seed: int) -> Timing:
        seconds, labels = timed(peers.bethe_hessian, scores, model.r, np.random.default_rng(seed))
        return Timing(seconds, sbm.ari(labels, truth))

    return alternate(3, ours, peer)
