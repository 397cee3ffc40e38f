"""Whole trials in compiled code, made of the kernels that the single-sample functions call."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from .._base.checks import Array
from .._base.jit import kernel
from .._base.memory import free_memory
from .._base.random import Rng, streams
from ..metrics import trial_scores
from ..mixing._rule import Rule, score_pairs
from ..partition._bp import prior_of
from ..partition._messages import SWEEPS, bp_labels, message_pairs
from ..partition._moves import FEW
from ..partition._spectral import spectral_labels
from ..planted import Model
from ..planted._model import check_memory, plan_of
from ..planted._sampler import Plan, draw
from ._correlation import correlation_trials

_CHUNK = 200_000  # votes and items in one compiled call, which Ctrl-C has to wait for


def run_trials(
    model: Model, method: str, rule: Rule, trials: int, rng: Rng, jobs: int | None
) -> Array:
    """A row for each trial: overlap, misclustering, ARI, and 1 if the iteration converged."""
    plan, prior = plan_of(model), prior_of(model)
    work, bytes_a_vote = plan.votes + model.n, 25.0
    if method == "bp":
        spill = message_pairs(model.n, int(plan.votes), 1.0) / max(plan.votes, 1)
        bytes_a_vote += spill * (32 + 8 * model.r)
    many = method == "correlation" and model.r > FEW
    if method == "correlation":
        bytes_a_vote += 100 if many else 32
    size = check_memory(model, bytes_a_vote, 160 if many else 80 + 16 * model.r)
    states, out = streams(rng, trials), np.empty((trials, 4))
    chunk = max(int(_CHUNK / work), 1)

    def run(first: int) -> None:
        part = slice(first, first + chunk)
        if method == "bp":
            _bp_trials(plan, rule, prior, SWEEPS, states[part], out[part])
        elif method == "correlation":
            correlation_trials(plan, rule, states[part], out[part])
        else:
            _spectral_trials(plan, rule, states[part], out[part])

    firsts = range(0, trials, chunk)
    threads = min(jobs or numba.config.NUMBA_NUM_THREADS, len(firsts))
    if threads == 1:
        for first in firsts:
            run(first)
    else:
        room = max(int(free_memory() / size), 1)
        with ThreadPoolExecutor(min(threads, room)) as pool:
            list(pool.map(run, firsts))
    return out


@kernel
def _spectral_trials(plan: Plan, rule: Rule, states: Array, out: Array) -> None:
    r, state = len(plan.sizes), np.empty(1, np.uint64)
    for t in range(len(states)):
        state[0] = states[t]
        listing, truth = draw(plan, state)
        labels, out[t, 3] = spectral_labels(score_pairs(listing, rule), r, state)
        out[t, 0], out[t, 1], out[t, 2] = trial_scores(labels, truth, r)


@kernel
def _bp_trials(
    plan: Plan, rule: Rule, prior: Array, sweeps: int, states: Array, out: Array
) -> None:
    r, state = len(plan.sizes), np.empty(1, np.uint64)
    for t in range(len(states)):
        state[0] = states[t]
        listing, truth = draw(plan, state)
        labels, _, out[t, 3] = bp_labels(score_pairs(listing, rule), prior, sweeps, state)
        out[t, 0], out[t, 1], out[t, 2] = trial_scores(labels, truth, r)
