"""Each verdict of the convergence check, and that it can come out the other way."""

import random
import shlex
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdps
from checks import Verdict, converge
from checks.drift import DriftTest, mean_targets
from checks.limits import limit_of
from examples.converge.my_learners import QLearner, average_next, best_next
from harness import RULES, Experiment, Learner, Timing, custom_rule
from mdps import MDP, InputError
from tests.strategies import small_mdps

# State 0 leads to state 1, where action 0 pays 0 and action 1 pays 1, and the episode ends.
FORK = MDP.from_outcomes(
    [0, 0, 1, 1], [0, 1, 0, 1], 1, 1.0, [0, 0, 0, 1], [False, False, True, True], states=2, actions=2
)


def names(result):
    return [note.name for note in result.notes]


@pytest.mark.parametrize(
    ("learner", "name", "start_value"),
    [
        (Learner("q-learning", epsilon=0.4), "q*", 0.9),
        (Learner("sarsa", epsilon=0.4), "q_ε", 0.72),
        (Learner("sarsa", epsilon="max(0.4, 1/n)"), "q_ε", 0.72),
        (Learner("sarsa", epsilon="glie"), "q*", 0.9),
        (Learner("sarsa", policy="uniform"), "q_π", 0.45),
        (Learner("off-policy-sampled"), "q*", 0.9),
        (Learner("off-policy-mc", policy=[1, 1]), "v_π", 0.9),
    ],
)
def test_the_limit_follows_from_the_settings(learner, name, start_value):
    limit = limit_of(Experiment(FORK, learner, 0.9))
    assert (limit.name, limit.values.flat[0]) == (name, pytest.approx(start_value))


@pytest.mark.parametrize("rule", RULES)
@settings(max_examples=8)
@given(mdp=small_mdps(), gamma=st.floats(0, 0.95), steps=st.integers(1, 40))
def test_a_correct_learner_never_fails_however_short_the_run(rule, mdp, gamma, steps):
    assert converge(Experiment(mdp, rule, gamma), steps=steps, seeds=2).verdict is not Verdict.FAIL


@settings(max_examples=30)
@given(mdp=small_mdps(), seed=st.integers(0, 99))
def test_the_mean_update_is_the_backup(mdp, seed):
    q = np.where(mdp.available, np.random.default_rng(seed).normal(size=mdp.available.shape), np.nan)
    for rule in ("q-learning", "double-q"):
        np.testing.assert_allclose(
            mean_targets(Experiment(mdp, rule, 0.9), q), mdps.backup_max(mdp, q, 0.9), atol=1e-12
        )


def test_q_learning_on_the_cliff_passes_with_no_other_option_and_its_command_repeats_it(cli):
    first = cli("converge", "gym:CliffWalking-v1", "--agent", "q-learning", "--gamma", 0.99, "--json")
    assert (first.status, first.json["verdict"], first.json["limit"]) == (0, "pass", "q*")
    assert cli(*shlex.split(first.json["replay"])[1:], "--json").json == first.json


@pytest.mark.slow
def test_sarsa_passes_against_its_own_limit_with_a_tolerance_that_excludes_q_star(cli):
    result = cli("converge", "garnet", "--agent", "sarsa", "--gamma", 0.8, "--json").json
    assert (result["verdict"], result["limit"]) == ("pass", "q_ε")
    assert result["rivals"][0]["name"] == "q*"
    assert result["error"] <= result["tolerance"] < result["rivals"][0]["distance"] / 2


def test_too_small_a_budget_is_inconclusive_and_says_what_to_change(cli):
    status, out, _ = cli("converge", "cliff-walking", "--gamma", 0.99, "--steps", 300)
    assert status == 3
    assert "after 300 steps" in out
    assert "Too rarely visited" in out
    assert "Raise --steps" in out


def test_43_seeds_cannot_pass_and_44_can():
    few, enough = (converge(Experiment(FORK, "q-learning", 0.9), steps=300, seeds=n) for n in (43, 44))
    assert (few.verdict, few.within, names(few)) == (Verdict.INCONCLUSIVE, 43, ["too-few-seeds"])
    assert (enough.verdict, enough.coverage) == (Verdict.PASS, pytest.approx(0.01 ** (1 / 44)))
    assert enough
    assert not few


def test_a_table_that_starts_at_the_limit_does_not_pass_untouched():
    learner = Learner("q-learning", init=mdps.solve(FORK, 0.9).q)
    assert converge(Experiment(FORK, learner, 0.9), steps=1).verdict is Verdict.INCONCLUSIVE


@pytest.mark.slow
def test_a_wrong_rule_fails_and_the_rival_is_named():
    right, wrong = (
        converge(Experiment(FORK, Learner(custom_rule(rule, like="q-learning"), behavior="uniform"), 0.9))
        for rule in (best_next, average_next)
    )
    assert (right.verdict, wrong.verdict, names(wrong)) == (Verdict.PASS, Verdict.FAIL, ["drift", "rival"])
    assert "-0.45" in wrong.notes[0].message
    assert "q_μ" in wrong.notes[1].message


@pytest.mark.parametrize(("drawn_with", "drifts"), [(0.001, False), (0.1, True)])
def test_a_rule_with_rare_hidden_draws_is_not_accused(drawn_with, drifts):
    def redrawn(q, reward, discount, next_state, next_action):
        row = q[next_state]
        return reward + discount * (random.choice(row) if random.random() < drawn_with else max(row))

    experiment = Experiment(FORK, Learner(custom_rule(redrawn, like="sarsa"), epsilon=0.001), 0.9)
    found = [DriftTest(experiment, limit_of(experiment), seed).drift(1e-5) is not None for seed in range(3)]
    assert any(found) == drifts


class Averager(QLearner):
    def update(self, step):
        row, eps = self.q[step.next_state], self.setup.epsilon
        future = 0.0 if step.terminated else eps * sum(row) / len(row) + (1 - eps) * max(row)
        super().update(step._replace(reward=step.reward + self.setup.gamma * future, terminated=True))


@pytest.mark.slow
def test_an_agent_with_another_learners_target_fails_by_reaching_its_fixed_point():
    right, wrong = (
        converge(Experiment(FORK, Learner("q-learning", agent=a), 0.9)) for a in (QLearner, Averager)
    )
    assert (right.verdict, wrong.verdict) == (Verdict.PASS, Verdict.FAIL)
    assert "settles at q_ε" in wrong.summary


class Sluggish(QLearner):
    def __init__(self, setup):
        super().__init__(replace(setup, alpha=0.02))


@pytest.mark.slow
def test_an_agent_that_is_only_passing_a_rival_on_its_way_is_not_accused(no_replay):
    # One state, where action 1 pays 1. The table climbs to q* = (9, 10) past the values of acting at random.
    mdp = MDP.from_outcomes(0, [0, 1], 0, 1.0, [0.0, 1.0], states=1, actions=2)
    experiment = Experiment(mdp, Learner("q-learning", agent=Sluggish, alpha=0.5, epsilon=1), 0.9)
    result = converge(experiment, steps=1100, tolerance=1.5)
    assert (result.goal.errors(result.estimates, result.rivals[0].values) < 1.5).all()
    assert result.verdict is Verdict.INCONCLUSIVE
    assert "behind-built-in" in names(result)


def test_a_constant_step_size_is_judged_as_it_was_given():
    large, small = (converge(Experiment("garnet", Learner("q-learning", alpha=a), 0.8)) for a in (0.3, 0.01))
    assert (large.verdict, names(large)) == (Verdict.INCONCLUSIVE, ["biased", "band"])
    assert (large.settings["alpha"], large.band.alpha) == ("0.3", 0.3)
    assert large.band.offset > large.tolerance > small.band.offset
    assert (small.verdict, names(small)) == (Verdict.PASS, ["band"])


@pytest.mark.slow
def test_a_real_time_environment_has_the_delayed_limit():
    experiment = Experiment("delay-example", "q-learning", 0.95, timing=Timing(cycle=4, update=2))
    result = converge(experiment, tolerance=0.3)
    assert result.verdict is Verdict.PASS
    assert result.goal.limit.values[0].max() == pytest.approx(4.0212, abs=1e-4)


# Sutton and Barto's example 5.5: "left" loops with probability 0.9, and the target policy always takes it.
LOOPS = MDP.from_outcomes(0, [0, 0, 1], 0, [0.9, 0.1, 1], [0, 1, 0], [False, True, True], states=1, actions=2)
# Waiting is free, and leaving pays -1 or 1.
FREE_WAIT = MDP.from_outcomes(
    0, [0, 1, 1], 0, [1, 0.5, 0.5], [0, -1, 1], [False, True, True], states=1, actions=2
)


@pytest.mark.parametrize(
    ("experiment", "name"),
    [
        (Experiment(LOOPS, Learner("off-policy-mc", policy=[0]), 1), "infinite-variance"),
        (Experiment(FREE_WAIT, "q-learning", 1), "zero-reward-cycle"),
        (Experiment(FORK, Learner("sarsa", behavior="softmax:1"), 0.9), "no-unique-limit"),
        (Experiment(FORK, "sarsa", 0.9, timing=Timing(cycle=2, blind=True)), "partially-observed"),
        (Experiment(FORK, "sarsa", 0.9, timing=Timing(cycle=2, update="poisson(1)")), "random-timing"),
        (Experiment("garnet", Learner("q-learning", alpha="0.5^n"), 0.9), "step-size"),
    ],
)
def test_what_cannot_be_shown_is_inconclusive_by_name(experiment, name):
    result = converge(experiment, steps=500)
    assert result.verdict is Verdict.INCONCLUSIVE
    assert name in names(result)


def test_a_behavior_that_hides_an_action_from_q_learning_is_an_error():
    with pytest.raises(InputError, match="never takes action 1"):
        converge(Experiment(FORK, Learner("q-learning", behavior=[0, 0]), 0.9))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--gamma 1.5", "gamma must be"),
        ("--gamma nan", "gamma must be"),
        ("--gamma 0.9 --alpha 2", "alpha must be"),
        ("--gamma 0.9 --agent sarsaa", "did you mean 'sarsa'"),
        ("--gamma 0.9 --steps 0", "steps must be"),
        ("--gamma 0.9 --tolerance -1", "tolerance must be"),
        ("--gamma 0.9 --agent examples/converge/my_learners.py:QLearner", "meant to be"),
        ("--gamma 0.9 --agent td0-v --criterion policy", "no policy to judge"),
        ("--gamma 1", "infinite"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, options, message):
    status, out, err = cli("converge", "river-swim", *options.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


class Myopic(QLearner):
    def update(self, step):
        super().update(step._replace(terminated=True))


@pytest.mark.slow
def test_a_huge_penalty_does_not_loosen_the_tolerance(no_replay):
    # As FORK, with a third action that is forbidden by its price.
    rewards, ends = [0, 0, -1e6, 0, 1, -1e6], [False, False, True, True, True, True]
    mdp = MDP.from_outcomes([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2, 1, 1.0, rewards, ends, states=2, actions=3)
    right, wrong = (
        converge(Experiment(mdp, Learner("q-learning", alpha=0.5, agent=agent), 0.9), steps=1000)
        for agent in (QLearner, Myopic)
    )
    assert right.tolerance < 0.9 / 2
    assert (right.verdict, wrong.verdict) == (Verdict.PASS, Verdict.FAIL)


def test_a_rare_prize_does_not_let_an_unmoved_table_pass():
    lottery = MDP.from_outcomes(0, 0, 0, [1 - 1e-6, 1e-6], [0, 2e6], True, states=1, actions=1)
    assert not converge(Experiment(lottery, Learner("q-learning", alpha=1e-12), 0.9), steps=100)


@pytest.mark.slow
def test_an_agent_that_prints_does_not_spoil_json(cli, tmp_path):
    text = "class Loud(QLearner):\n    def update(self, step):\n        print('hello')\n"
    (tmp_path / "loud.py").write_text(f"from examples.converge.my_learners import QLearner\n{text}")
    agent = "--agent", f"{tmp_path}/loud.py:Loud", "--as", "q-learning"
    result = cli("converge", "garnet", "--gamma", 0.9, *agent, "--steps", 2, "--json")
    assert (result.json["verdict"], "hello" in result.err) == ("inconclusive", True)
