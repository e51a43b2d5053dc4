"""Real processes and a real Dask cluster, all on this machine."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from checks.sweeps import cluster as clusters
from checks.sweeps import dispatch, sweep

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="uses SIGKILL")]

# An agent with every kind of randomness that could leak between seeds. If the file `fault` exists when
# α = 0.3 comes up, it does what the file says.
AGENT = """
import os, pathlib, random, time
import numpy as np

RNG = np.random.default_rng(np.random.randint(2**30))
FAULT = pathlib.Path(__file__).with_name("fault")

class Agent:
    def __init__(self, setup):
        self.setup, self.q = setup, np.zeros((setup.n_states, setup.n_actions))
        print("noise")
        if setup.alpha == 0.3 and FAULT.exists():
            fault = FAULT.read_text()
            if fault == "raise":
                raise ZeroDivisionError("planted")
            if fault == "hang":
                pathlib.Path("hung").touch()
                time.sleep(600)
            os._exit(9)

    def choose(self, state):
        return int(random.random() + RNG.random() + np.random.rand() > 1.5)

    def update(self, step):
        target = step.reward + (not step.terminated) * self.setup.gamma * self.q[step.next_state].max()
        self.q[step.state, step.action] += self.setup.alpha * (target - self.q[step.state, step.action])

    def table(self):
        return self.q
"""
EXPERIMENT = """
mdp = "garnet"
gamma = 0.8
steps = 300
seeds = 3
alpha = [0.1, 0.2, 0.3]
agent = [
    "sarsa",
    {agent = "q-learning", engine = "compiled", steps = 3000},
    {agent = "mine.py:Agent", as = "q-learning"},
]
"""
SLOW = """
mdp = "garnet"
gamma = 0.8
steps = 500
alpha = [0.1, 0.2, 0.3]
agent = "mine.py:Agent"
as = "q-learning"
"""
COMMAND = (
    "import sys, tdcheck.cli, checks.sweeps.dispatch as d; d.HOSTED_BATCH = 0; sys.exit(tdcheck.cli.main())"
)


@pytest.fixture
def full(write):
    write("mine.py", AGENT)
    return write("full.toml", EXPERIMENT)


@pytest.fixture
def slow(write, monkeypatch):
    monkeypatch.setattr(dispatch, "HOSTED_BATCH", 0)
    write("mine.py", AGENT)
    return write("slow.toml", SLOW)


@pytest.fixture
def expected(slow, here, tmp_path):
    """The table of an undisturbed sweep."""
    sweep(slow, executor=here, store=tmp_path / "apart", allow_code=True).write(tmp_path / "expected.csv")
    return (tmp_path / "expected.csv").read_text()


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as running:
        yield running


def table_of(path):
    return path.with_suffix(".results.csv").read_text()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def hung_host(pid):
    """The process under this one in which the agent hangs. Its working folder is a scratch copy."""
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            if Path(child.cwd(), "hung").exists():
                return child
    return None


def started(path):
    arguments = [sys.executable, "-c", COMMAND, "sweep", path, "--allow-code", "--workers", "1"]
    return subprocess.Popen(arguments, stdout=subprocess.DEVNULL)


def test_one_core_two_cores_and_dask_give_identical_tables(cli, full, cluster, monkeypatch):
    tables = []
    for batch, where in (
        (9, ["--workers", 1]),
        (0, ["--workers", 2]),
        (0.02, ["--scheduler", cluster.scheduler_address]),
    ):
        monkeypatch.setattr(dispatch, "BATCH", batch)
        monkeypatch.setattr(dispatch, "HOSTED_BATCH", batch)
        outcome = cli("sweep", full, "--allow-code", "--fresh", "--json", *where)
        assert (outcome.status, outcome.json["computed"]) == (0, 27)
        tables.append(table_of(full))
    assert tables[0] == tables[1] == tables[2]
    assert pd.read_csv(full.with_suffix(".results.csv")).error.nunique() == 27


def test_a_sweep_killed_midway_leaves_no_worker_and_resumes_to_the_same_table(slow, expected, write, here):
    def kept():
        with suppress(sqlite3.Error), closing(sqlite3.connect(slow.with_suffix(".cells.sqlite"))) as store:
            return store.execute("SELECT count(*) FROM runs").fetchone()[0]

    def ended(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.status() == psutil.STATUS_ZOMBIE
        return True

    fault = write("fault", "hang")
    with started(slow) as process:
        try:
            until(lambda: hung_host(process.pid) and kept() == 2)
            workers = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(signal.SIGKILL)
    until(lambda: all(map(ended, workers)))
    fault.unlink()
    resumed = sweep(slow, executor=here, allow_code=True, resume=True)
    resumed.write(slow.with_suffix(".results.csv"))
    assert (resumed.computed, resumed.reused) == (1, 2)
    assert table_of(slow) == expected


def test_an_interrupted_sweep_ends_its_workers_at_once(capfd):
    def is_worker(process):
        return process.status() != psutil.STATUS_ZOMBIE and "popen_loky" in " ".join(process.cmdline())

    def interrupt(doing, _):
        if doing.endswith("runs"):
            workers.extend(child for child in psutil.Process().children() if is_worker(child))
            raise KeyboardInterrupt

    workers = []
    grid = {"mdp": "garnet", "gamma": 0.8, "engine": "simpy", "steps": [50_000, 10**9], "seeds": 8}
    with pytest.raises(KeyboardInterrupt):
        sweep(grid, workers=1, progress=interrupt)
    assert [worker.is_running() for worker in workers] == [False]
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize(("on_dask", "victim"), [(False, "host"), (False, "worker"), (True, "worker")])
def test_a_lost_process_changes_nothing(cli, slow, expected, write, here, cluster, on_dask, victim):
    def kill_the_worker():
        until(lambda: hung_host(os.getpid()))
        fault.unlink()
        host = hung_host(os.getpid())
        (host if victim == "host" else host.parent()).kill()

    fault = write("fault", "hang")
    killing = here.submit(kill_the_worker)
    where = ["--scheduler", cluster.scheduler_address] if on_dask else ["--workers", 1]
    assert cli("sweep", slow, "--allow-code", *where).status == 0
    killing.result()
    assert table_of(slow) == expected


@pytest.mark.parametrize(
    ("fault", "message"), [("raise", "line 15: planted"), ("die", "ended its process (status 9)")]
)
def test_one_failing_cell_is_reported_and_only_it_is_run_again(
    cli, slow, expected, write, here, monkeypatch, fault, message
):
    monkeypatch.setattr(dispatch, "HOSTED_BATCH", 9)  # so that the others share its batch
    monkeypatch.setattr(dispatch, "ATTEMPTS", 1)
    planted = write("fault", fault)
    status, out, _ = cli("sweep", slow, "--allow-code", "--workers", 1)
    assert status == 2
    assert "cell 2, failed" in out
    assert message in out
    assert table_of(slow).splitlines()[:3] == expected.splitlines()[:3]
    planted.unlink()
    again = sweep(slow, executor=here, allow_code=True, resume=True)
    assert (again.computed, again.reused, again.failed) == (1, 2, ())


def test_two_sweeps_at_once_share_a_store(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "BATCH", 0)
    grid = {"mdp": "garnet", "gamma": 0.8, "steps": 20, "seed": range(25)}
    with ThreadPoolExecutor(2) as both:
        results = list(both.map(lambda _: sweep(grid, store=tmp_path / "cells"), range(2)))
    results.append(sweep(grid, store=tmp_path / "cells"))
    assert results[2].reused == 25
    assert {repr(list(result.rows())) for result in results} == {repr(list(sweep(grid).rows()))}


def test_a_worker_with_another_tdcheck_is_refused(slow, cluster, another_tdcheck):
    another_tdcheck()
    with clusters.dask_executor(cluster.scheduler_address) as executor:
        result = sweep(slow, executor=executor, allow_code=True)
    assert len(result.failed) == 3
    assert "a worker has source" in result.failed[0].shown.message


def test_a_closed_executor_fails_the_cells(slow, here):
    here.shutdown()
    assert "takes no more work" in sweep(slow, executor=here, allow_code=True).failed[0].shown.message


def test_an_unreachable_scheduler_and_a_missing_dask_are_named(cli, slow, monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:  # bound but not listening, so nothing else can answer
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        status, _, err = cli("sweep", slow, "--scheduler", address)
        assert status == 2
        assert f"cannot reach a Dask scheduler at {address}" in err
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "tdcheck[dask]" in cli("sweep", slow, "--scheduler", address).err
