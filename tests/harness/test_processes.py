"""What can only be seen from outside a process: the kernel cache, and Ctrl-C."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import BrokenExecutor

import psutil
import pytest

from harness.processes import process_pool

pytestmark = pytest.mark.slow

STALE = """
from dataclasses import replace
import harness, mdps
import bonus

def target(agent, reward, discount, next_state, next_action):
    return bonus.bonus()

mdp = mdps.MDP.from_outcomes(0, 0, 0, 1.0, 0.0, states=1, actions=1)
learner = harness.Learner(replace(harness.RULES["td0-v"], target=target), alpha=1)
print(harness.run(harness.Experiment(mdp, learner, 0.5), 1, engine="compiled").tables.item())
"""


@pytest.fixture
def learned(tmp_path):
    """What a fresh process learns from a bonus, and whether it loaded its kernel from the cache."""

    def run(bonus, prelude=""):
        (tmp_path / "main.py").write_text(prelude + STALE)
        (tmp_path / "bonus.py").write_text(f"def bonus():\n    return {bonus}\n")
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
        out = subprocess.check_output([sys.executable, "-B", "main.py"], cwd=tmp_path, env=env, text=True)
        return float(out.split()[-1]), "data loaded" in out and "data saved" not in out

    return run


def test_a_cached_kernel_is_reused_but_never_after_a_callee_in_another_file_changes(learned):
    assert [learned(3.0), learned(3.0), learned(4.0)] == [(3.0, False), (3.0, True), (4.0, False)]


def test_a_damaged_cache_is_replaced(learned, tmp_path):
    def zero_the_middle(content):
        middle = len(content) // 3
        return content[:middle] + bytes(200) + content[middle + 200 :]

    learned(3.0)
    for ending, damage in [
        ("nbc", zero_the_middle),
        ("nbc", lambda content: b""),
        ("nbi", lambda content: content[:20]),
    ]:
        (file,) = (tmp_path / "cache").rglob(f"*.{ending}")
        file.write_bytes(damage(file.read_bytes()))
        assert learned(3.0) == (3.0, False)
    assert learned(3.0) == (3.0, True)


def test_with_nowhere_to_keep_a_kernel_it_is_compiled_all_the_same(learned, tmp_path):
    # File modes do not bind root, so every write is refused where Python opens the file.
    read_only = """
import os, sys
def refuse(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise PermissionError(30, "Read-only file system")
import numba
sys.addaudithook(refuse)
"""
    assert learned(3.0, read_only) == (3.0, False)
    assert not (tmp_path / "cache").exists()


def test_workers_end_when_their_parent_is_killed():
    script = """
    import os, time
    from harness.processes import process_pool
    with process_pool(1) as pool:
        print(pool.submit(os.getpid).result(), flush=True)
        pool.submit(time.sleep, 600).result()
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(script)], **pipes) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    deadline = time.monotonic() + 30
    with contextlib.suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_ctrl_c_stops_a_compiled_run_that_would_take_days():
    script = """
    import harness, signal
    from harness.engines.compiled import engine as compiled
    signal.signal(signal.SIGINT, signal.default_int_handler)
    compiled.WORTH_SPECIALISING = 10**30
    runs = harness.Runs(harness.Experiment("garnet", "q-learning", 0.9), seeds=8, engine="compiled")
    runs.advance(10**13, lambda done: print("running", flush=True))
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(script)], text=True, **pipes) as child:
        try:
            assert child.stdout.readline() == "running\n"
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_a_pool_takes_more_work_after_a_worker_has_died():
    with process_pool(1) as pool:
        with pytest.raises(BrokenExecutor):
            pool.submit(os._exit, 9).result()
        worker = pool.submit(os.getpid).result()
    assert worker != os.getpid()
    assert not psutil.pid_exists(worker)
