import importlib.util
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from checks import verify
from checks.returns import lambda_return, n_step_return
from checks.verification import Kind
from checks.verification.judge.networks.next_values import NextValue
from checks.verification.judge.networks.recording import Loss, Row, _linked
from checks.verification.judge.networks.targets import Inputs, Rule, paid
from mdps.errors import InputError
from tests.networks.corpus import FAULTS, MEASURED, VALID, Case, case, judged_together

EXAMPLES = Path(__file__).parents[2] / "examples" / "networks"
CASES = [*map(Case, MEASURED), *VALID, *FAULTS]
TOGETHER = 10


def needs(package):
    """Only the child imports it, which saves this process the seconds."""
    is_missing = importlib.util.find_spec(package) is None
    return lambda test: pytest.mark.slow(pytest.mark.skipif(is_missing, reason=f"needs {package}")(test))


@cache
def batch(number):
    return judged_together([each.source for each in CASES[number * TOGETHER :][:TOGETHER]])


def judged(planted):
    number, place = divmod(CASES.index(planted), TOGETHER)
    return batch(number)[place]


def named(each):
    return f"{each.style}-{each.name}"


def verified(tmp_path, planted, learner=None, **options):
    (tmp_path / "program.py").write_text(planted.source)
    return verify(tmp_path / "program.py", learner, **options)


@needs("torch")
@pytest.mark.parametrize("style", MEASURED)
def test_correct_programs_pass_with_their_settings_measured(style):
    seen = judged(Case(style))
    assert (seen.verdict, seen.learner, seen.settings) == ("pass", *MEASURED[style])
    assert set(seen.checks.values()) == {"pass"}


@needs("torch")
@pytest.mark.parametrize("planted", VALID, ids=named)
def test_valid_variants_pass_with_their_assumption(planted):
    seen = judged(planted)
    assert seen.verdict == "pass"
    assert {found.name for found in seen.findings} - {"returns-assume-an-end"} <= {planted.name}
    assert not planted.name or planted.name in {found.name for found in seen.findings}


@needs("torch")
@pytest.mark.parametrize("planted", FAULTS, ids=named)
def test_each_fault_fails_under_its_name_with_a_line_and_true_arithmetic(planted):
    seen = judged(planted)
    found = next(each for each in seen.findings if each.name == planted.name)
    assert (seen.verdict, found.kind) == ("fail", Kind.FAULT)
    assert re.search("loss|Loss|errors|advantages|wanted", found.code)
    if found.example and found.example.observed_arithmetic:
        shown = eval(found.example.observed_arithmetic.replace("×", "*"))
        assert shown == pytest.approx(found.example.observed, rel=1e-3, abs=1e-4)
        assert found.example.expected != pytest.approx(found.example.observed, rel=1e-6)


@needs("torch")
def test_plain_dqn_that_is_declared_double_picks_with_the_wrong_network(tmp_path):
    result = verified(tmp_path, Case("dqn_script"), "double-dqn")
    assert [found.name for found in result.findings] == ["double-picks-with-wrong-network"]


@needs("torch")
def test_a_declared_lambda_must_be_the_one_that_is_used(tmp_path):
    result = verified(tmp_path, case("ppo_arrays", "", "gamma * gae_lambda", "gamma"), lambda_=0.9)
    assert [found.name for found in result.findings] == ["wrong-setting"]


@needs("torch")
def test_old_gym_cannot_tell_a_time_limit_so_masking_on_done_is_an_assumption(tmp_path):
    edits = "reward, terminated, truncated, _", "reward, terminated, _", " or truncated", ""
    edits += "state, _ = env.reset()", "state = env.reset()", "env.reset()[0]", "env.reset()"
    result = verified(tmp_path, Case("dqn_script", "", edits), old_gym=True)
    assert result.verdict == "pass"
    assert [(found.name, found.kind) for found in result.findings] == [("time-limit-as-end", Kind.ASSUMPTION)]


@needs("torch")
def test_a_rule_that_is_not_known_is_inconclusive(tmp_path):
    softened = case("dqn_script", "", "frozen(s2).max(1).values", "frozen(s2).logsumexp(1)")
    result = verified(tmp_path, softened)
    assert (result.verdict, result.checks["episode-ends"]) == ("inconclusive", "not-checked")


@needs("torch")
@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (
            ("online(s)", "online(s / 2)", "frozen(s2)", "frozen(s2 / 2)", "< 0.7", "< 1"),
            "could not be matched",
        ),
        (("nn.functional.mse_loss(", "torch.dot("), "no loss pulls a value towards a target"),
        (("step > 100", "step < 0", "20_000", "300"), "never trained its network"),
        (("loss.backward()", "loss.backward(); 1 / (step - 120)"), "ZeroDivisionError"),
    ],
)
def test_what_cannot_be_followed_gets_its_reason(tmp_path, edits, message):
    with pytest.raises(InputError, match=message):
        verified(tmp_path, Case("dqn_script", "", edits))


@needs("stable_baselines3")
@pytest.mark.parametrize(
    ("algorithm", "learner", "default"),
    [
        ("dqn", "dqn", {"n": "1"}),
        ("n-step-dqn", "dqn", {"n": "3"}),
        ("a2c", "gae", {"λ": "1"}),
        ("ppo", "gae", {"λ": "0.95"}),
    ],
)
def test_stable_baselines3_passes(algorithm, learner, default):
    result = verify(EXAMPLES / "sb3.py", learner, arguments=[algorithm])
    assert (result.verdict, result.learners[0].settings) == ("pass", {"γ": "0.99", **default})


@pytest.mark.parametrize(("lam", "n"), [(0.0, 1), (0.0, 4), (0.8, 1), (1.0, 1)])
def test_the_sums_that_are_shown_are_the_reference_returns(lam, n):
    rng, length = np.random.default_rng(0), 200
    rewards, next_values = rng.normal(size=(2, length))
    terminated, truncated = rng.random((2, length)) < 0.15
    arrays = rewards, next_values, terminated, truncated, 0.9
    targets = lambda_return(*arrays, lam) if lam else n_step_return(*arrays, n)
    recorded, observation = [], 0
    for t in range(length):
        step = {"time": t, "lane": 0, "observation": observation, "next_observation": t + 1, "action": None}
        step |= {"reward": rewards[t], "terminated": terminated[t], "truncated": truncated[t]}
        observation = -t - 2 if terminated[t] or truncated[t] else t + 1
        recorded.append(
            step
            | {"is_forced": False, "is_long": False}
            | ({"reset_to": observation} if observation < 0 else {})
        )
    rows = [
        Row(length, 0, step.observation, 0, 0.0, target, True, step, length)
        for step, target in zip(_linked(recorded), targets, strict=True)
    ]
    loss = Loss(None, None, rows, [], 1, None, False, True)
    value = NextValue("gae", "", lambda observation, *_: next_values[observation - 1], ())
    inputs = Inputs(loss, value, paid, is_per_rollout=False)
    assert all(map(Rule(inputs, 0.9, lam, n).fits, rows))
    assert not all(map(Rule(inputs, 0.901, lam, n).fits, rows))
