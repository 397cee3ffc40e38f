"""One thread against the peers."""

import os
import random
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path

import igraph
import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

import sbmsim as sbm

from . import peers
from .rows import Row, Timing, alternate, not_measured, race, timed


def signed(n: int) -> sbm.Model:
    """Three annotators, one anti-correlated, with r = 4, 16 votes an item and τ = 2."""

    def model(s: float) -> sbm.Model:
        crowd = [(s, s / 8, 6), (1.5 * s, s / 2, 5), (s / 4, 1.5 * s, 5)]
        return sbm.Model(n, 4, [sbm.Annotator(1 - (1 - p) ** 2, q / 2, d / n) for p, q, d in crowd])

    return model(brentq(lambda s: sbm.theory.ks_ratio(model(s)) - 2, 0.05, 0.66))


def trials() -> Iterator[Row]:
    for kind, make, targets in (
        ("r = 4, degree 16, τ = 2", lambda n: sbm.graph_model(n, 4, 16, 2), (40, 10)),
        ("K = 3 signed annotators", signed, (25, 8)),
    ):
        for n, count, target in zip((200, 2000), (150, 12), targets, strict=True):
            yield _trials(f"A trial, n = {n}, {kind}", make(n), count, target)


def near_threshold() -> Iterator[Row]:
    """Loose eigensolvers lose quality here first."""
    for n, r, degree, count in ((200, 4, 16, 150), (2000, 4, 16, 16), (20_000, 2, 4, 4)):
        model = sbm.graph_model(n, r, degree, 1.15)
        yield _trials(f"A trial, n = {n}, r = {r}, τ = 1.15", model, count, None)


def _trials(work: str, model: sbm.Model, count: int, target: float | None) -> Row:
    crowd = [(a.p, a.q, a.rate) for a in model.annotators]

    def ours(seed: int) -> Timing:
        seconds, frame = timed(sbm.simulate, model, "spectral", 10 * count, seed, jobs=1)
        return Timing(seconds / len(frame), frame.ari.mean())

    def usual(seed: int) -> Timing:
        rng = np.random.default_rng(seed)
        seconds, aris = timed(
            list, (peers.trial(model.n, model.r, crowd, rng) for _ in range(count))
        )
        return Timing(seconds / count, float(np.mean(aris)))

    mine, theirs = alternate(7, ours, usual)
    return race(work, mine, "usual", theirs, target)


def sampling() -> Iterator[Row]:
    model = sbm.graph_model(10**6, 4, 10, 2)
    affinity, sizes = (_affinity(model) / model.n).tolist(), [model.n // 4] * 4
    igraph.set_random_number_generator(None)  # its own, which is much faster than Python's
    mine, theirs = alternate(
        5,
        lambda seed: Timing(timed(model.sample, seed)[0]),
        lambda seed: Timing(timed(igraph.Graph.SBM, affinity, sizes)[0]),
    )
    igraph.set_random_number_generator(random)
    yield race("Sampling, n = 10⁶, degree 10", mine, "igraph", theirs, 6)


def spectral() -> Iterator[Row]:
    samples = [sbm.graph_model(10**5, 4, 16, 1.5).sample(seed) for seed in range(3)]

    def runner(method: Callable[..., np.ndarray]) -> Callable[[int], Timing]:
        def run(seed: int) -> Timing:
            votes, truth = samples[seed]
            graph = sbm.mix(votes, calibration="identity").matrix  # all get the same SciPy matrix
            seconds, labels = timed(method, graph, 4, np.random.default_rng(seed))
            return Timing(seconds, sbm.ari(labels, truth))

        return run

    methods = sbm.spectral, peers.bethe_hessian, peers.regularised_laplacian
    mine, usual, tuned = alternate(3, *map(runner, methods))
    yield race("Spectral, n = 10⁵, r = 4, degree 16, τ = 1.5", mine, "usual", usual, 6)
    yield race("The same", mine, "float32 eigsh at 10⁻³", tuned, 1.5)


def belief_propagation() -> Iterator[Row]:
    n = 10**4
    table = sbm.Annotator.blocks(np.array([[30, 6, 12], [6, 36, 6], [12, 6, 30]]) / n)
    for name, model in {
        "r = 4, τ = 2": sbm.graph_model(n, 4, 16, 2),
        "a table for r = 3": sbm.Model(n, 3, [table]),
    }.items():
        work = f"Belief propagation, n = 10⁴, {name}"
        if python := os.environ.get("GRAPH_TOOL_PYTHON"):
            mine, peer = alternate(3, partial(_bp, model), partial(_graph_tool, python, model))
            yield race(work, mine, "graph-tool", peer, 30)
        else:
            yield not_measured(work, "set GRAPH_TOOL_PYTHON", 30)


def general_model() -> Iterator[Row]:
    """What each extension costs belief propagation, beside a graph of that size and degree."""
    n, plain = 10**4, sbm.graph_model(10**4, 4, 16, 2)
    experts = [np.kron(*pair) for pair in permutations([0.2 + 0.6 * np.eye(2), np.ones((2, 2))])]
    models = {
        "two experts' tables": sbm.Model(n, 4, [sbm.Annotator.blocks(P, 8 / n) for P in experts]),
        "normal scores": sbm.Model(n, 4, [sbm.Annotator.graded(norm(0.9), norm(-0.9), 16 / n)]),
        "uneven degrees": replace(plain, degrees=np.resize([3, 0.5, 0.5, 0.5, 0.5], n)),
    }
    for name, model in models.items():
        _bp(model, 0)  # compile
        ours, base = alternate(5, partial(_bp, model), partial(_bp, plain))
        ratio = f"{ours.seconds / base.seconds:.2g}× its time"
        yield Row(
            f"Belief propagation, n = 10⁴, {name}", str(ours), f"a graph: {base}", ratio, "–", None
        )


def _bp(model: sbm.Model, seed: int) -> Timing:
    votes, truth = model.sample(seed)
    seconds, labels = timed(sbm.belief_propagation, votes, model, seed)
    return Timing(seconds, sbm.ari(labels, truth))


def _graph_tool(python: str, model: sbm.Model, seed: int) -> Timing:
    votes, truth = model.sample(seed)
    with tempfile.TemporaryDirectory() as folder:
        graph, labels = Path(folder, "graph.npz"), Path(folder, "labels.npy")
        edges = votes.to_frame()[["i", "j"]].to_numpy()
        np.savez(graph, n=model.n, edges=edges, affinity=_affinity(model))
        script = Path(__file__).with_name("graph_tool_peer.py")
        seconds = float(subprocess.check_output([python, script, graph, labels]))
        return Timing(seconds, sbm.ari(np.load(labels), truth))


def _affinity(model: sbm.Model) -> np.ndarray:
    (graph,) = model.annotators
    linked = np.asarray(graph.chances())[..., 1]
    return model.n * (linked if linked.ndim == 2 else np.where(np.eye(model.r), *linked))
