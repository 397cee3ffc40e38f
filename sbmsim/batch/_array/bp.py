"""Belief propagation for each trial of a batch, with the fixed points of `partition._messages`.

All items are updated at once, where the CPU takes them in turn. Left alone that oscillates, so
messages are damped, and so is the change in the classes' expected sizes.
"""

import math
from typing import Any

from ..._base.checks import Array
from ...partition._messages import AVERAGED, FADED, MAX_ODDS, TOLERANCE, idle_odds, spectral_trust
from .backend import Backend, over_items
from .graph import Graph, subset

_STEP = 0.7  # the share of a message that a sweep renews


def propagate(
    device: Backend, graph: Graph, labels: Any, host_prior: Array, sweeps: int
) -> tuple[Any, Any]:
    """Labels [trial, item], starting from `labels`, and whether each trial settled."""
    xp, n, r, trials = device.xp, graph.n, len(host_prior), len(labels)
    prior = xp.asarray(host_prior)
    complete = len(graph.row) == trials * n * (n - 1)
    idle = 1.0 if complete else idle_odds(graph.constant, r)
    odds = (listed_odds(xp, graph, r) / idle).astype(xp.float32)[:, None]

    member = labels[:, :, None] == xp.arange(r)
    rank = xp.argsort(xp.argsort(-member.sum(axis=1), axis=1), axis=1)
    names = xp.argsort(-prior)[rank]  # the k-th largest cluster is the k-th likeliest class
    labels = names[xp.arange(trials)[:, None], labels]
    tau = float(((graph.excess + graph.constant) ** 2).sum()) / (trials * n)
    trust = spectral_trust(r, tau) * graph.voted[:, :, None]
    beliefs = (1 - trust) * prior + trust * (labels[:, :, None] == xp.arange(r))
    # cavity[e] is the belief of the entry's column, leaving out its row.
    cavity = beliefs.reshape(-1, r).astype(xp.float32)[graph.column]

    voted, live = graph.voted, xp.arange(trials)  # the trials still in `graph`
    settled, summed = xp.zeros(trials, bool), xp.zeros((trials, n, r))
    for sweep in range(sweeps):
        incoming = (1 - cavity) + odds * cavity
        logs = device.row_sums(graph.start, xp.log(incoming)).reshape(-1, n, r)
        new = _beliefs(xp, logs + xp.log(prior), beliefs, math.log(idle))
        change, distance = (((new - v) ** 2).sum(axis=(1, 2)) / n for v in (beliefs, prior))
        beliefs, done = new, settled[live]
        if sweep < 2 * AVERAGED:  # these sweeps do about half as much as the CPU's
            summed[live] = summed[live] + beliefs
        labels[live] = xp.where(done[:, None], labels[live], beliefs.argmax(axis=2))
        done = done | (change <= (_STEP * TOLERANCE / 2) ** 2 * distance) | (distance < FADED**2)
        settled[live], left = done, len(live) - int(done.sum())
        if not left:
            break
        outgoing = new.reshape(-1, r).astype(xp.float32)[graph.row] / incoming
        outgoing = outgoing / outgoing.sum(axis=1, keepdims=True)
        cavity = xp.minimum((1 - _STEP) * cavity + _STEP * outgoing[graph.reverse], 1)
        if 2 * left <= len(live):  # a few slow trials must not keep the whole batch working
            graph, kept = subset(xp, graph, ~done)
            live, beliefs, cavity, odds = live[~done], beliefs[~done], cavity[kept], odds[kept]
    labels = xp.where(settled[:, None], labels, summed.argmax(axis=2))
    return xp.where(voted, labels, -1), settled


def listed_odds(xp: Any, graph: Graph, r: int) -> Any:
    """e^L for each entry, from the best scores."""
    score = graph.excess.astype(xp.float64) + graph.constant
    return xp.clip((1 + (r - 1) * score) / xp.maximum(1 - score, 1e-300), 1 / MAX_ODDS, MAX_ODDS)


def _beliefs(xp: Any, logs: Any, old: Any, field: float) -> Any:
    """Add the unlisted pairs' pull, and a spring against any change in the classes' sizes."""
    (_, n, r), sizes = old.shape, over_items(xp, old)
    logs = logs + field * (sizes - old)
    stiffness, shift = 2 * abs(field) + 2 * r / n, 0.0
    for step in range(3):  # Newton's method on shift = −stiffness × (new sizes − sizes)
        new = logs + shift
        new = xp.exp(new - new.max(axis=2, keepdims=True))
        new = new / new.sum(axis=2, keepdims=True)
        if step < 2:
            slope = over_items(xp, new * (1 - new)) * r / (r - 1)
            miss = shift + stiffness * (over_items(xp, new) - sizes)
            shift = shift - xp.clip(miss / (1 + stiffness * slope), -1, 1)
    return new
