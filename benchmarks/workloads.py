"""Work that both this version and release 0.1.0 can do, timed in whichever is on the path.

It reads lines of a workload's name and a seed, and answers each with the seconds and the mean ARI.
"""

import json
import sys
import time
import warnings
from functools import partial

import sbmsim as sbm


def trial(method, n, tau, trials, seed):
    model, began = sbm.graph_model(n, 4, 16, tau), time.perf_counter()
    frame = sbm.simulate(model, method, trials, seed, jobs=1)
    return (time.perf_counter() - began) / trials, frame.ari.mean()


def message(seed):
    """From the cost of twelve more sweeps, in a run that has not yet settled."""
    model, seconds = sbm.graph_model(20_000, 4, 16, 1.5), []
    votes, _ = model.sample(seed)
    for sweeps in (2, 14):
        began = time.perf_counter()
        sbm.belief_propagation(votes, model, seed, start="random", max_sweeps=sweeps)
        seconds.append(time.perf_counter() - began)
    return (seconds[1] - seconds[0]) / (12 * 2 * len(votes)), None


def prediction(r, seed):
    """The seed moves τ a little, so that no answer comes from a cache.

    Each version has the population that gives it the same Monte Carlo error.
    """
    population, began = 20_000 if sbm.__version__ == "0.1.0" else 10_000, time.perf_counter()
    for tau in (1.2, 2):
        model = sbm.graph_model(10**5, r, 16, tau + seed / 1000)
        sbm.theory.predicted_overlap(model, population=population)
    return (time.perf_counter() - began) / 2, None


# By name: the speed-up that is the target, and the work.
WORKLOADS = {
    "A message of belief propagation, r = 4": (4, message),
    "A `bp` trial, n = 20,000, τ = 2": (2.5, partial(trial, "bp", 20_000, 2, 4)),
    "A `bp` trial, n = 200, τ = 2": (6, partial(trial, "bp", 200, 2, 100)),
    "A `bp` trial, n = 500, τ = 1.3": (None, partial(trial, "bp", 500, 1.3, 24)),
    "A spectral trial, n = 2,000, τ = 2": (1.4, partial(trial, "spectral", 2000, 2, 100)),
    "`predicted_overlap`, r = 2": (8, partial(prediction, 2)),
    "`predicted_overlap`, r = 4, to the same error": (8, partial(prediction, 4)),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        name, seed = json.loads(line)
        print(json.dumps(WORKLOADS[name][1](seed)), flush=True)
