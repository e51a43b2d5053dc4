"""What every command shares."""

import os
import subprocess
import sys

import pytest

from harness import RULES
from harness.custom import learner_named
from mdps import InputError
from tdcheck.cli import COMMANDS


def test_help_lists_the_commands_without_loading_anything_slow():
    script = "import sys; from tdcheck.cli import main; main(['--help']); print(sorted(sys.modules))"
    out = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(name in out for name in COMMANDS)
    assert not any(f"'{slow}'" in out for slow in ("numpy", "numba", "scipy", "matplotlib", "gymnasium"))


def test_each_command_explains_itself(cli):
    for name in COMMANDS:
        status, out, _ = cli(name, "--help")
        assert (status, f"Usage: tdcheck {name}" in out) == (0, True)


def test_list(cli):
    listed = cli("list", "--json").json
    assert list(listed["learners"]) == list(RULES)
    assert {"dp-td-v", "cliff-walking"} <= set(listed["claims"])
    assert all(text for topic in listed.values() for text in topic.values())
    status, out, _ = cli("list", "orders")
    assert (status, "act-first" in out, "garnet" in out) == (0, True, False)


def test_a_mistyped_command_or_option_exits_2(cli):
    for arguments in (["convrge"], ["converge", "garnet"], ["converge", "garnet", "--gamma", "high"]):
        status, out, err = cli(*arguments)
        assert (status, out, err.startswith("error: ")) == (2, "", True)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("garnet", "--gamma is required"),
        ("garnet --gamma 0.9 --episodes 500", "use --steps"),
        ("garnet --gamma 0.9 --as sarsa", "write --agent sarsa"),
        ("garnet --gamma 0.9 --agent mine.py", "tdcheck verify mine.py"),
        ("mine.py --gamma 0.9", "tdcheck verify mine.py"),
    ],
)
def test_a_common_slip_is_told_what_to_type(cli, words, advice):
    status, _, err = cli("converge", *words.split())
    assert (status, advice in err) == (2, True), err


@pytest.mark.parametrize("parameters", ["env, episodes, alpha, gamma, epsilon", "q, reward, next_state"])
def test_a_function_that_is_no_rule_or_agent_is_sent_to_verify(tmp_path, parameters):
    (tmp_path / "mine.py").write_text(f"def train({parameters}):\n    pass\n")
    with pytest.raises(InputError, match="use tdcheck verify"):
        learner_named(f"{tmp_path}/mine.py:train", "q-learning")


def test_a_crash_never_reads_as_the_verdict_fail(cli, monkeypatch):
    monkeypatch.delenv("TDCHECK_DEBUG")
    monkeypatch.setattr("tdcheck.commands.list._topics", lambda: 1 / 0)
    status, _, err = cli("list")
    assert (status, "ZeroDivisionError" in err, "Traceback" in err) == (2, True, False)


def test_output_that_cannot_be_encoded_is_escaped():
    command = [sys.executable, "-m", "tdcheck", "solve", "garnet", "--gamma", "0.9", "--epsilon", "0.1"]
    assert rb"q_\u03b5" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
