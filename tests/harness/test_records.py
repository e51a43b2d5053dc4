"""A learner is one record, and a repeat command says only what a command line can."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import harness
import mdps
from checks.repeat import repeat_command, settings_of
from examples.converge.my_learners import QLearner, best_next
from harness import RULES, Experiment, Learner, Timing, custom_rule
from mdps import InputError

NEW_LEARNER = '''

def blend(agent, reward, discount, next_state, next_action):
    """r + γ (σ q(s', a') + (1 - σ) Σ π(a|s') q(s', a))"""
    sigma = agent.parameters.sigma
    taken, expected = agent.q(next_state, next_action), agent.expected_q(next_state)
    return reward + discount * (sigma * taken + (1 - sigma) * expected)


SIGMA = Parameter("sigma", 0.5, "How much of the target is sampled.", most=1)
RULES["q-sigma"] = Rule("q-sigma", blend, Aim.OWN, needs_next_action=True, behavior=_EXPLORING,
                        parameters=(SIGMA,))
'''


@pytest.mark.slow
def test_adding_a_learner_with_a_new_parameter_touches_one_file(tmp_path):
    root = Path(harness.__file__).parents[1]
    shutil.copytree(root / "harness", tmp_path / "harness", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "harness/rules.py").open("a", encoding="utf-8") as file:
        file.write(NEW_LEARNER)

    def tdcheck(*words):
        env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, root)))}
        command = [sys.executable, "-m", "tdcheck", *words, "--json"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    assert "--sigma" in tdcheck("list", "learners")["learners"]["q-sigma"]
    converged = tdcheck("converge", "garnet", "--gamma", "0.8", "--agent", "q-sigma", "--sigma", "0.25")
    assert converged["verdict"] == "pass"
    assert "--sigma 0.25" in json.dumps(converged)

    agents = '[{agent = "q-sigma", sigma = 1}, {agent = "sarsa"}, {agent = "q-sigma", sigma = 0.5}]'
    (tmp_path / "grid.toml").write_text(f'mdp = "garnet"\ngamma = 0.8\nsteps = 500\nagent = {agents}\n')
    errors = [row["error"] for row in tdcheck("sweep", "grid.toml")["rows"]]
    assert errors[0] == errors[1] != errors[2]  # σ = 1 is SARSA


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (Learner("sarsa", n=3), "n does not apply to sarsa; it is for n-step-td, n-step-sarsa"),
        (Learner("sarsa", first_visit=True), "first_visit does not apply to sarsa"),
        (Learner("td-lambda", lamda=0.5), "did you mean 'lambda'"),
        (Learner("td-lambda", lambda_=1.5), "lambda must be a number from 0 to 1"),
        (Learner("n-step-td", n=0), "n must be a whole number from 1"),
        (Learner("dyna-q", planning=2.5), "planning must be a whole number"),
        (Learner("watkins-q-lambda", eligibility="true-online"), "Choose from: accumulating, replacing"),
        (Learner("mc-control", exploring_starts=True, random_starts=False), "cannot be turned off"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(learner, message):
    with pytest.raises(InputError, match=message):
        Experiment("garnet", learner, 0.9)


@pytest.mark.parametrize(
    "learner",
    [
        Learner("sarsa-lambda", lambda_=0.3, eligibility="replacing", random_starts=False),
        Learner("mc-control", first_visit=True, exploring_starts=True),
        Learner("dyna-q", planning=0, init=-2, random_starts=True),
    ],
)
def test_a_repeat_command_gives_the_same_settings_again(learner, cli):
    experiment = Experiment("garnet", learner, 0.9, timing=Timing(update=1), time_limit=9)
    command = repeat_command("converge", experiment, steps=5, seeds=2)
    assert (
        cli(*shlex.split(command)[1:], "--json").json["settings"].items() >= settings_of(experiment).items()
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"mdp": mdps.MDP.from_outcomes(0, 0, 0, 1.0, 1.0, states=1, actions=1)},
        {"init": np.ones((4, 2))},
        {"behavior": [[0.5, 0.5]] * 4},
        {"rule": replace(RULES["q-learning"], target=RULES["expected-sarsa"].target)},
        {"rule": custom_rule(lambda *_: 0, like="q-learning")},
    ],
)
def test_what_was_made_in_python_has_no_repeat_command(changes):
    experiment = Experiment("garnet", "q-learning", 0.9).changed(**changes)
    assert repeat_command("converge", experiment) is None
    assert not any("<" in str(value) for value in settings_of(experiment).values())


@pytest.mark.parametrize("own", [{"agent": QLearner}, {"rule": custom_rule(best_next, like="q-learning")}])
def test_a_repeat_command_holds_no_absolute_path(own, tmp_path):
    mdps.save(mdps.load("garnet"), tmp_path / "world.csv")
    experiment = Experiment(str(tmp_path / "world.csv"), "q-learning", 0.9).changed(**own)
    files = [
        Path(word.partition(":")[0])
        for word in shlex.split(repeat_command("converge", experiment))
        if "/" in word
    ]
    assert [(file.is_absolute(), file.is_file()) for file in files] == [(False, True)] * 2
