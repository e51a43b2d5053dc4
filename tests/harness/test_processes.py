"""What can only be seen from outside a process: the kernel cache, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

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


def test_a_cached_kernel_is_reused_but_never_after_a_callee_in_another_file_changes(tmp_path):
    (tmp_path / "main.py").write_text(STALE)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}

    def learned(value):
        (tmp_path / "bonus.py").write_text(f"def bonus():\n    return {value}\n")
        out = subprocess.check_output([sys.executable, "-B", "main.py"], cwd=tmp_path, env=env, text=True)
        return float(out.split()[-1]), "data loaded" in out

    assert [learned(3.0), learned(3.0), learned(4.0)] == [(3.0, False), (3.0, True), (4.0, False)]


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
