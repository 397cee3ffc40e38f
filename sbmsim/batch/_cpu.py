"""Whole trials on the CPU, made of the kernels that the single-sample functions call."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .._base.checks import Array
from .._base.lanes import padded
from .._base.memory import free_memory
from .._base.progress import if_slow
from .._base.random import Rng, streams
from .._base.threads import allowed_threads, thread_limit
from ..metrics import ari, misclustering, overlap, trial_scores
from ..mixing import Rule, pair_values, score_pairs, scores_of, voted_on
from ..partition import (
    FEW,
    FOR_LABELS,
    MAX_ODDS,
    SWEEPS,
    both_ends,
    factors_from,
    field_of,
    infer,
    labels_from,
    message_pairs,
    move,
    move_with_prior,
    multilevel,
    spectral_labels,
)
from ..planted import Marks, Model, Plan, check_memory, draw, plan_of, shares_of, side_information
from ..theory import log_ratios

_CHUNK = 200_000  # a thread takes trials with about this many votes and items at a time
_SLOW = 10**6  # one trial with this many can take seconds


def run_trials(
    model: Model, method: str, rule: Rule, trials: int, rng: Rng, jobs: int | None
) -> Array:
    """A row for each trial: overlap, misclustering, ARI, and 1 if the iteration converged."""
    plan = plan_of(model)
    # Estimate a trial's memory. A pair with two answers needs a row of likelihoods of its own.
    shared = 0 if rule.alone else min(plan.votes / model.n**2 * 2, 0.5)
    work, bytes_a_vote = plan.votes + model.n, 37 + shared * 28 * len(rule.silent)
    if method == "bp":
        spill = message_pairs(model.n, int(plan.votes), True) / max(plan.votes, 1)
        bytes_a_vote += spill * (40 + 8 * padded(model.r))
    many = method == "correlation" and model.r > FEW
    if method == "correlation":
        bytes_a_vote += 100 if many else 32
    bytes_an_item = 160 if many else 80 + (48 if method == "bp" else 16) * model.r
    size = check_memory(model, bytes_a_vote, bytes_an_item)
    states, out = streams(rng, trials), np.empty((trials, 4))
    chunk = max(int(_CHUNK / work), 1)

    firsts, cores = range(0, trials, chunk), jobs or allowed_threads()
    threads = min(cores, len(firsts))
    if threads > 1:
        threads = min(threads, max(int(free_memory() / size), 1))

    def run(first: int) -> None:
        with thread_limit(cores // threads):  # a few large trials share the spare cores
            for t in range(first, min(first + chunk, trials)):
                out[t] = _trial(model, plan, method, rule, states[t : t + 1].copy())

    if threads == 1:
        if_slow("simulating", map(run, firsts), len(firsts), work > _SLOW)
    else:
        with ThreadPoolExecutor(threads) as pool:
            if_slow("simulating", pool.map(run, firsts), len(firsts), work > _SLOW)
    return out


def _trial(model: Model, plan: Plan, method: str, rule: Rule, state: Array) -> list[float]:
    """Sample, partition and score once, and return the trial's row."""
    marks, truth = draw(plan, state)
    if method == "spectral":
        labels, converged = spectral_labels(score_pairs(marks, rule), model.r, state)
    elif method == "correlation":
        labels, converged = _correlation_labels(
            marks, rule, shares_of(model), plan.propensity, state
        )
        if model.r > FEW:  # there may be more than r labels
            return [metric(labels, truth) for metric in (overlap, misclustering, ari)] + [converged]
    else:
        shown = side_information(model, truth, [int(state[0]), 1])
        factors = factors_from(marks, rule, field_of(model, *shown), plan.propensity)
        shares = shares_of(model)
        marginals, converged, _ = infer(factors, shares, SWEEPS, state, FOR_LABELS)
        labels = labels_from(marginals, factors, shares).astype(np.int32)
    return [*trial_scores(labels, truth, model.r), converged]


def _clipped_ratios(logs: Array, shares: Array) -> Array:
    """Each row's clipped log-likelihood ratio of within a class to across, from logs[row, h]."""
    return np.clip(log_ratios(logs.T, shares), -math.log(MAX_ODDS), math.log(MAX_ODDS))


def _correlation_labels(
    marks: Marks, rule: Rule, shares: Array, propensity: Array, state: Array
) -> tuple[Array, bool]:
    """Correlation clustering of the model's log-likelihood ratios, which need no penalty.

    With few classes, items move among the r classes of a spectral start. With many, multilevel
    search starts from singletons. Returns the labels, and whether any spectral start converged.
    """
    pairs = pair_values(marks, rule)
    r, voted, converged = len(shares), voted_on(pairs), True
    constant = float(_clipped_ratios(pairs.silent[None], shares)[0])
    ratios = _clipped_ratios(pairs.table, shares)[pairs.row] - constant
    theta = voted * (propensity if len(propensity) else 1.0)
    problem = both_ends(pairs.start, pairs.other, ratios), theta, constant
    if r <= FEW:
        scores = scores_of(pairs, rule.contrast)
        labels, converged = spectral_labels(scores, r, state)
        labels[~voted] = 0
        before = labels - 1
        # A call of `move` revisits only the neighbours of an item that moved. But through the
        # unlisted pairs a move affects every item, so the call is repeated until nothing changes.
        while not np.array_equal(labels, before):
            before = labels.copy()
            move(*problem, labels, 1, r, state)
    else:
        labels = multilevel(*problem, np.arange(len(voted), dtype=np.int32), state)
        move_with_prior(*problem, 1.0, labels, 1, len(labels), state)
    labels[~voted] = -1
    return labels, converged
