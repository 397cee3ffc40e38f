"""`make reproduce` as a newcomer meets it: in a fresh clone, with no kernel compiled."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .release import ROOT
from .rows import Row


def reproduce() -> Iterator[Row]:
    """It runs the last commit on all cores, and counts the install."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
        env = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels", "PYTHONPATH": ""}
        began, report = time.perf_counter(), Path(folder, "out", "report.html")
        quiet = {"stdout": subprocess.DEVNULL}
        with subprocess.Popen(["make", "reproduce"], cwd=folder, env=env, **quiet) as job:
            while job.poll() is None and not report.exists():
                time.sleep(0.2)
            first = time.perf_counter() - began
        whole = time.perf_counter() - began
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, job.args)
    for what, seconds, most in (("a page with its first figures", first, 2), ("in all", whole, 10)):
        figure, met = f"{seconds / 60:.1f} min", seconds <= 60 * most
        yield Row(f"`make reproduce`, {what}", "–", "–", figure, f"≤ {most} min", met)
