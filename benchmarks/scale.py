"""Growth with cores and size, start-up, and the sparse product against the memory's speed."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np

import sbmsim as sbm
from sbmsim._base.lanes import LANES
from sbmsim.mixing._scores import as_pairs
from sbmsim.partition._bethe import bethe_operator
from sbmsim.partition._block import multiply

from .rows import Row, Timing, alternate, race, timed

_PIPELINE = """
import resource, sbmsim as sbm
votes, truth = sbm.graph_model({n}, 2, 10, 2).sample(0)
ari = sbm.ari(sbm.spectral(sbm.mix(votes), 2, 0), truth)
print(ari, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def _trial(rng: np.random.Generator, tau: float) -> dict[str, float]:
    return {"ari": sbm.simulate(sbm.graph_model(2000, 4, 16, tau), trials=10, rng=rng).ari.mean()}


def cores() -> Iterator[Row]:
    """A stored sweep of 36,000 trials, with the workers' start-up counted."""
    study = sbm.Study(_trial, {"tau": np.linspace(0.5, 3, 30)})

    def run(jobs: int) -> Timing:
        with tempfile.TemporaryDirectory() as folder:
            seconds, results = timed(study.run, 120, 0, f"{folder}/store", jobs=jobs)
        return Timing(seconds, results.frame.ari.mean())

    yield race("A sweep on two cores", run(2), "one core", run(1), 1.8)


def one_graph() -> Iterator[Row]:
    def run(jobs: int, seed: int) -> Timing:
        model = sbm.graph_model(10**6, 4, 16, 1.5)
        seconds, frame = timed(sbm.simulate, model, "spectral", 1, seed, jobs=jobs)
        return Timing(seconds, frame.ari[0])

    two, one = alternate(3, partial(run, 2), partial(run, 1))
    yield race("One trial on two cores, n = 10⁶, r = 4, τ = 1.5", two, "one core", one, 1)


def growth() -> Iterator[Row]:
    def run(n: int, trials: int, seed: int) -> Timing:
        model = sbm.graph_model(n, 2, 10, 2)
        seconds, frame = timed(sbm.simulate, model, "spectral", trials, seed, jobs=1)
        return Timing(seconds / trials, frame.ari.mean())

    sizes = ((4, 200), (5, 20), (6, 3), (7, 1))
    times = alternate(3, *(partial(run, 10**power, trials) for power, trials in sizes))
    for power, small, large in zip("⁵⁶⁷", times, times[1:], strict=False):
        ratio, work = large.seconds / small.seconds, f"A trial, n = 10{power}, degree 10"
        yield Row(work, str(large), f"a tenth: {small}", f"{ratio:.3g}×", "≤ 15×", ratio <= 15)


def memory() -> Iterator[Row]:
    """Run from a small go-between, since a process inherits its parent's peak."""
    command = [sys.executable, "-c", _PIPELINE.format(n=10**7)]
    script = f"import subprocess; subprocess.check_call({command!r})"
    seconds, (ari, peak) = timed(_python, script, NUMBA_NUM_THREADS="1")
    size = float(peak) / (2**30 if sys.platform == "darwin" else 2**20)
    ours, work = Timing(seconds, float(ari)), "Sample, mix and partition, n = 10⁷, degree 10"
    yield Row(work, str(ours), "–", f"{size:.2f} GiB", "< 4 GiB", size < 4)


def start() -> Iterator[Row]:
    script = "import sbmsim as s; print(s.simulate(s.graph_model(200, 4, 16, 2), trials=1).ari[0])"
    _python(script)  # compile
    seconds = float(np.median([timed(_python, script)[0] for _ in range(5)]))
    work = "From a cached start to a first result"
    yield Row(work, "–", "–", f"{seconds:.2g} s", "< 2 s", seconds < 2)


def bandwidth() -> Iterator[Row]:
    """Against one thread adding 1 in place to 1 GB, which also reads and writes what it touches."""
    stream = np.ones(2**28, np.float32)
    (scan,) = alternate(5, lambda _: Timing(timed(np.add, stream, 1, out=stream)[0]))
    peak = 2 * stream.nbytes / scan.seconds / 1e9
    for n, power in ((10**5, "⁵"), (10**7, "⁷")):
        seconds, pairs = _product(n)
        # A pair: its index and weight, and 32 bytes read and written back, as a 64-byte line is
        # from memory. An item: its row start, its u, and its own 32 bytes both ways.
        useful, lines = ((pairs * (8 + 2 * size) + 76 * n) / seconds / 1e9 for size in (32, 64))
        ours = f"{seconds / pairs * 1e9:.2g} ns a pair, {useful:.0f} GB/s ({lines:.0f} in lines)"
        work = f"Sparse product, 4 vectors, n = 10{power}"
        yield Row(work, ours, f"stream: {peak:.0f} GB/s", f"{useful / peak:.0%}", "–", None)


def _product(n: int) -> tuple[float, int]:
    operator = bethe_operator(as_pairs(sbm.mix(sbm.graph_model(n, 2, 10, 2).sample(0)[0])))
    panel, along = np.ones(2 * LANES * n, np.float32), np.zeros(LANES, np.float32)

    def step(k: int) -> Timing:
        return Timing(timed(multiply, operator, panel, k % 2, along, (0.0, 1.0, -1.0))[0])

    return alternate(7, step)[0].seconds, len(operator.other)


def _python(script: str, **env: str) -> list[str]:
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=os.environ | env, check=True, capture_output=True, text=True)
    return done.stdout.split()
