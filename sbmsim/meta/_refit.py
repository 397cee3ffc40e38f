"""Refitting the backbone's directions to the gate's present mixtures."""

from itertools import compress, repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ._backbone import Backbone
from ._directions import Subspace, classmates, discriminant, shared_subspace
from ._partitioner import Mix
from ._pool import Pool
from ._state import Faint, State


def refit(
    state: State, backbone: Backbone, pool: Pool, rng: np.random.Generator, first: bool
) -> State:
    """Clear features get the discriminant directions of the tasks' partitions. Faint ones cannot
    wait for partitions, which may be no better than chance, and get theirs from the votes.
    """
    recipe, count, mixes = state.recipe, state.whitening["basis"].shape[1], [*pool.mixes(state)]
    alone = recipe.gate.form == "backbone"
    voted = [mix.without_last() if recipe._own_votes and not alone else mix for mix in mixes]
    linear = recipe._own_votes and not (alone or backbone.hidden or pool.augment)
    if linear and (state.faint or first):
        found, record = _subspace(pool, voted, count), {}
        weak = found.is_faint and found.strength < 1
        if state.faint and (weak or _agreement(found) <= _agreement(state.faint)):
            return state  # the gate has had nothing to go by, and its mixtures are no better
        if weak:
            record = _record(pool, voted, found)
            weights = (np.array([record.get(name, 1) for name in s.names]) for s in pool.sample)
            weighted = [mix._replace(w=w) for mix, w in zip(voted, weights, strict=True)]
            found = _subspace(pool, weighted, count) if record else found
        if found.is_faint:
            faint = Faint(tuple(found.signal.tolist()), found.strength, tuple(record.items()))
            return state._replace(whitening=found.whitening(pool.components, count), faint=faint)

    rows, mates = [], []
    for source, x, mix in zip(pool.sample, pool.reduced, voted if first else mixes, strict=True):
        if (taught := pool.taught(source)).any():
            labels = recipe.partitioner._quick(mix.table, mix.scores(), rng)[taught]
            rows.append(x[taught] - x[taught].mean(0))
            mates.append(classmates(rows[-1], labels))
    if not rows or not (x := np.concatenate(rows)).any():
        return state
    between, total = x.T @ np.concatenate(mates) / len(x), x.T @ x / len(x) + pool.jitter
    basis = pool.components.vectors @ discriminant(between, total, count)
    return state._replace(whitening=state.whitening | {"basis": basis.astype("f")}, faint=None)


def _agreement(fit: Subspace | Faint) -> float:
    """How well the votes and the features bear each other out, on held-out items."""
    return float(fit.strength * np.linalg.norm(np.divide(fit.signal, np.add(fit.signal, 1))))


def _subspace(pool: Pool, mixes: list[Mix], count: int) -> Subspace:
    task = np.repeat(np.arange(len(mixes)), [source.n for source in pool.sample])
    scores = sparse.block_diag([*map(_centred_matrix, mixes)], "csr")
    return shared_subspace(np.concatenate(pool.reduced), scores, task, count)


def _centred_matrix(mix: Mix) -> sparse.coo_array:
    """A matrix that acts on centred vectors as S does, once S is centred and has standard norm."""
    t, scores = mix.table, mix.scores()
    scores = t.scaled(scores - scores @ t.count / t.count.sum())
    excess, items = scores[:-1] - scores[-1], np.arange(t.n)
    values = np.concatenate([excess, excess, np.full(t.n, -scores[-1])], dtype=np.float32)
    ends = np.concatenate([t.i, t.j, items]), np.concatenate([t.j, t.i, items])
    return sparse.coo_array((values, ends))


def _record(pool: Pool, mixes: list[Mix], found: Subspace) -> dict[Any, float]:
    """Each annotator's √τ, up to a factor, from how its votes follow the features in all the tasks.

    It is drawn towards the annotators' mean, as far as chance explains their differences.
    """
    if not len(found.signal):
        return {}
    rows: list[tuple] = []
    explained = found.signal / (1 + found.signal)
    for source, x, mix in zip(pool.sample, pool.reduced, mixes, strict=True):
        t, z = mix.table, x @ found.basis / np.sqrt(found.signal * (1 + found.signal))
        c, size = t.standard, explained @ explained
        products = 2 * (c[:, :-1] - c[:, -1:]) @ (z[t.i] * z[t.j]) - c[:, -1:] * np.sum(z**2, 0)
        rows += compress(
            zip(source.names, products @ explained / size, repeat(t.n)), np.abs(c).sum(1)
        )
    sums = pd.DataFrame(rows, columns=["name", "total", "n"]).groupby("name", sort=False).sum()
    own = sums.total / sums.n
    # The directions were fitted to these votes, which inflates every estimate and its noise alike.
    noise = 2 / sums.n / size * max(own @ own / found.strength**2, 1)
    spread = max(own.var() - noise.mean(), 0) if len(own) > 1 else 0
    return (own.mean() + (own - own.mean()) * spread / (spread + noise)).to_dict()
