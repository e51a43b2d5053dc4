"""The command, and the helpers for test suites."""

import shlex
from pathlib import Path

import pytest

from checks import assert_learner, parametrize_with_checks
from checks.verification import AssumptionWarning

EXAMPLES = Path(__file__).parents[2] / "examples" / "verify"
BUGGY, CORRECT = f"{EXAMPLES}/buggy.py:train", f"{EXAMPLES}/q_learning.py:train"


def test_a_failure_is_repeated_by_its_command(cli):
    first = cli("verify", BUGGY, "--as", "Q_Learning", "--seed", 5, "--json")
    found = first.json["findings"][0]
    assert (first.status, first.json["verdict"], found["name"]) == (1, "fail", "time-limit-as-end")
    again = cli(*shlex.split(first.json["command"])[1:])
    assert again.status == 1
    assert found["message"] in again.out
    assert (found["kind"], found["line"], found["file"].endswith("buggy.py")) == ("fault", 14, True)
    assert f"= {found['example']['expected_arithmetic']} =" in again.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--as", "qlearning"], "did you mean 'q-learning'"),
        (["--set", "alpha"], "NAME=VALUE"),
        (["--set", "alhpa=1"], "did you mean 'alpha'"),
        (["--bind", "alpha=speed"], "unknown role 'speed'"),
        (["--gamma", "2"], "from 0 to 1"),
        (["--shape", "1", "4"], "states must be"),
        (["--timeout", "0"], "timeout must be"),
    ],
)
def test_bad_options(cli, arguments, message):
    outcome = cli("verify", CORRECT, *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@parametrize_with_checks(CORRECT, "q-learning")
def test_a_correct_learner_passes_each_check(check):
    check()


def test_only_the_broken_check_raises():
    mark = parametrize_with_checks(BUGGY, "q-learning")
    checks = dict(zip(mark.kwargs["ids"], mark.args[1], strict=True))
    checks["updates"]()
    with pytest.raises(AssertionError, match="time-limit-as-end"):
        checks["episode-ends"]()


@pytest.mark.slow
def test_an_unmade_check_is_a_skip_and_an_assumption_a_warning(write):
    edits = ", epsilon", "", "< epsilon", "< 0.2", "reward if terminated else ", ""
    code = write(Path(EXAMPLES, "q_learning.py").read_text(), *edits)
    mark = parametrize_with_checks(f"{code}:train", "q-learning")
    checks = dict(zip(mark.kwargs["ids"], mark.args[1], strict=True))
    with pytest.raises(pytest.skip.Exception, match="no setting named epsilon"):
        checks["actions"]()
    with pytest.warns(AssumptionWarning, match="no-terminal-mask"):
        checks["episode-ends"]()


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["mc", "off-policy-td0"])
def test_another_learner_than_the_one_named_fails(learner):
    with pytest.raises(AssertionError, match="q-learning-target"):
        assert_learner(CORRECT, learner)


def test_inconclusive_raises():
    with pytest.raises(AssertionError, match=r"(?s)INCONCLUSIVE.*too-few-steps"):
        assert_learner(CORRECT, "q-learning", set={"episodes": 1})
