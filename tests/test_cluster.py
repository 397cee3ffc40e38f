"""A real Dask scheduler and two worker processes, all on 127.0.0.1."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import sbmsim as sbm
from sbmsim.cli import main
from sbmsim.sweep import SweepError, TrialError, read_store

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    shared = ["--host", "127.0.0.1", "--scheduler-file", folder / "scheduler.json"]
    shared += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["dask_scheduler", "--port", "0"]] + [
        ["dask_worker", "--nthreads", "1", "--no-nanny"]
    ] * 2
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.{name}", *flags, *shared],
            cwd=folder,
            stderr=subprocess.DEVNULL,
        )
        for name, *flags in commands
    ]
    try:
        file = str(folder / "scheduler.json")
        with distributed.Client(scheduler_file=file, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_command_line_gives_the_local_results(cluster, tmp_path):
    claims = []
    for flags in (["--scheduler", cluster[0]], ["--jobs", "1"]):
        out = tmp_path / flags[0].strip("-")
        assert main(["reproduce", "exponential-error", "--out", str(out), *flags]) == 0
        claims.append(json.loads((out / "claims.json").read_text())["claims"])
    assert claims[0] == claims[1]


def test_a_failing_trial_is_reported(cluster):
    with pytest.raises(TrialError, match="ZeroDivisionError") as caught:
        sbm.Study(lambda rng, x: {"y": 1 / x}, {"x": [1, 0]}).run(1, scheduler=cluster[0])
    assert caught.value.cell == {"x": 0}


def test_workers_with_other_code_are_refused(cluster, monkeypatch):
    monkeypatch.setattr("sbmsim.sweep._workers.NUMERICS", "another")
    with pytest.raises(SweepError, match="another version of sbmsim"):
        sbm.Study(lambda rng, x: {"y": x}, {"x": 1}).run(1, scheduler=cluster[0])


def test_a_worker_killed_mid_run_changes_no_result(cluster, tmp_path):
    (address, workers), store = cluster, tmp_path / "store"

    def trial(rng, tau):
        import os

        time.sleep(0.02)
        row = sbm.simulate(sbm.graph_model(300, 3, 10, tau), trials=1, rng=rng).iloc[0]
        return {**row, "process": os.getpid()}

    def stored():
        return read_store(store).result.tolist() if store.exists() else []

    study = sbm.Study(trial, {"tau": [1, 2, 3]})
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(study.run, 100, 0, store, scheduler=address)
        while len({result["process"] for result in stored()}) < 2:
            assert not running.done()
            time.sleep(0.05)
        workers[0].kill()
        assert len(stored()) < 300
        remote = running.result(timeout=120).frame
    local = study.run(100, jobs=1).frame
    pd.testing.assert_frame_equal(
        remote.drop(columns="process"), local.drop(columns="process"), check_exact=True
    )
    assert set(remote.process) == {worker.pid for worker in workers}


def test_a_bad_address_gets_a_message():
    with pytest.raises(SweepError, match="no Dask scheduler answers at nowhere://"):
        sbm.Study(lambda rng, x: {"y": x}, {"x": 1}).run(1, scheduler="nowhere://127.0.0.1")
