"""The GPU path against one core. `python -m benchmarks.gpu` needs none of the peers."""

from collections.abc import Iterator
from functools import partial

import sbmsim as sbm
from sbmsim.batch._array.backend import gpu

from .rows import HEADER, Row, Timing, alternate, not_measured, race, timed


def device() -> Iterator[Row]:
    small, large = sbm.graph_model(2000, 4, 16, 2), sbm.graph_model(10**6, 4, 16, 2)
    work = "GPU, 10⁴ trials at n = 2000"
    try:
        name = gpu().xp.cuda.runtime.getDeviceProperties(0)["name"].decode()
    except sbm.DeviceError:
        yield not_measured(work, "no GPU", 100)
        return
    for what, model, method, counts, target in (
        (work, small, "spectral", (10_000, 500), 100),
        ("GPU, the same by belief propagation", small, "bp", (10_000, 200), None),
        ("GPU, one graph of n = 10⁶", large, "spectral", (1, 1), None),
    ):
        runs = [
            partial(_run, model, method, *run) for run in zip(counts, ("gpu", "cpu"), strict=True)
        ]
        alternate(1, *runs)  # compile
        ours, one_core = alternate(3, *runs)
        yield race(f"{what} ({name})", ours, "one core", one_core, target)


def _run(model: sbm.Model, method: str, trials: int, where: str, seed: int) -> Timing:
    seconds, frame = timed(sbm.simulate, model, method, trials, seed, where, jobs=1)
    return Timing(seconds / trials, frame.ari.mean())


if __name__ == "__main__":
    print(HEADER)
    for row in device():
        print(row, flush=True)
