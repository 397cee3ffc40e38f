"""This version against release 0.1.0, which is taken from the repository's history."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from .rows import Row, Timing, alternate, race, timed
from .workloads import WORKLOADS

RELEASE, ROOT = "6c38046", Path(__file__).parent.parent
_TURNS = 21  # with fewer, the mean ARI of a small graph is too noisy to compare to 0.01
_STARTS = {
    "a first result": "sbm.simulate(sbm.graph_model(200, 4, 16, 2), trials=1)",
    "the sliders' first full picture": (
        "sbm.phase.Explorer(lambda tau: sbm.graph_model(2000, 2, 8, tau), {'tau': [1, 2]}).wait()"
    ),
}


@contextmanager
def _versions() -> Iterator[list[dict[str, str]]]:
    """The environment for each, today's first. Each has one thread and no compiled kernels."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "sbmsim"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "NUMBA")}
        yield [
            os.environ | threads | {"PYTHONPATH": path, "NUMBA_CACHE_DIR": f"{folder}/cache{k}"}
            for k, path in enumerate((str(ROOT), folder))
        ]


def _ask(worker: subprocess.Popen, name: str, seed: int) -> Timing:
    print(json.dumps([name, seed]), file=worker.stdin, flush=True)
    return Timing(*json.loads(worker.stdout.readline()))


def cold_start() -> Iterator[Row]:
    for name, script in _STARTS.items():
        command = [sys.executable, "-P", "-W", "ignore", "-c", f"import sbmsim as sbm; {script}"]
        with _versions() as versions:
            cold = [Timing(timed(subprocess.run, command, env=v, check=True)[0]) for v in versions]
        yield race(f"From a cold start to {name}", cold[0], "0.1.0", cold[1], 2)


def first_release() -> Iterator[Row]:
    with _versions() as versions, ExitStack() as stack:
        command = [sys.executable, "-P", ROOT / "benchmarks" / "workloads.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = [stack.enter_context(subprocess.Popen(command, env=v, **pipes)) for v in versions]
        for name, (target, _) in WORKLOADS.items():
            for worker in workers:
                _ask(worker, name, 99)  # compile
            ours, theirs = alternate(_TURNS, *(partial(_ask, worker, name) for worker in workers))
            yield race(name, ours, "0.1.0", theirs, target)
