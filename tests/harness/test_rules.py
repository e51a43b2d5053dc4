"""Each rule against hand arithmetic, with numbers for which the wrong rules give other answers."""

import math
from dataclasses import replace

import numpy as np
import pytest

from examples.converge.my_learners import QLearner
from examples.verify.agent import FusedAdapter
from harness import RULES, Experiment, Learner, Transition, custom_rule, reference, run
from mdps import MDP, InputError, load

MDP3 = load("garnet:states=3,actions=2")
Q = np.array([[1.0, 2.0], [3.0, 7.0], [0.0, 0.0]])
V = np.array([1.0, 3.0, 5.0])
PI, MU = [[0.2, 0.8]] * 3, [[0.5, 0.5]] * 3
STEP = Transition(0, 0, 2.0, 1, 0, False, False)


def after(rule, steps, **settings):
    init = V if rule in ("td0-v", "mc", "off-policy-mc") else Q
    agent = reference(Learner(rule, alpha=0.5, init=init, **settings), MDP3, 0.9)
    for step in steps:
        agent.update(step)
    return agent.table()


@pytest.mark.parametrize(
    ("rule", "settings", "next_value"),
    [
        ("td0-v", {}, 3),
        ("td0-q", {}, 3),
        ("sarsa", {}, 3),
        ("q-learning", {}, 7),
        ("expected-sarsa", {"epsilon": 0.4}, 0.2 * 3 + 0.8 * 7),
        ("expected-sarsa", {"policy": [[0.25, 0.75]] * 3}, 0.25 * 3 + 0.75 * 7),
        ("expected-sarsa", {"behavior": "softmax:2"}, (3 + 7 * math.e**2) / (1 + math.e**2)),
        ("off-policy-sampled", {"policy": "greedy"}, 7),
        ("off-policy-td0", {"policy": PI, "behavior": MU}, 0.2 / 0.5 * 3),
    ],
)
def test_one_step(rule, settings, next_value):
    bootstrapped = 1 + 0.5 * (2 + 0.9 * next_value - 1)
    assert after(rule, [STEP], **settings).flat[0] == pytest.approx(bootstrapped)
    assert after(rule, [STEP._replace(truncated=True)], **settings).flat[0] == pytest.approx(bootstrapped)
    assert after(rule, [STEP._replace(terminated=True)], **settings).flat[0] == 1 + 0.5 * (2 - 1)


def test_a_new_target_reads_the_present_maximum_even_where_the_old_one_kept_none():
    rule = replace(RULES["td0-q"], target=RULES["q-learning"].target)
    raised = Transition(1, 0, 37.0, 2, -1, True, False)  # q(1, 0) rises from 3 to 20
    assert after(rule, [raised, STEP])[0, 0] == pytest.approx(1 + 0.5 * (2 + 0.9 * 20 - 1))


def test_double_q_picks_with_one_table_and_values_with_the_other():
    found = set()
    for seed in range(12):
        agent = reference(Learner("double-q", alpha=1), MDP3, 0.5, seed=seed)
        agent.core.halves[4:8] = [9.0, 2.0, 4.0, 6.0]  # state 1: the first table is (9, 4), the second (2, 6)
        agent.update(STEP)
        found.add(tuple(agent.core.halves[:2]))
    assert found == {(2 + 0.5 * 2, 0), (0, 2 + 0.5 * 4)}


def test_a_policy_that_improves_by_the_episode_keeps_its_choice_until_then():
    demote = Transition(1, 1, -13.0, 2, -1, False, False)  # q(1, 1) falls from 7 to -3
    settings = {"behavior": "uniform", "policy": "episodic:0"}
    for rule in ("off-policy-sampled", "expected-sarsa"):
        assert after(rule, [demote, STEP], **settings)[0, 0] == pytest.approx(1 + 0.5 * (2 + 0.9 * -3 - 1))
        ended = demote._replace(truncated=True)
        assert after(rule, [ended, STEP], **settings)[0, 0] == pytest.approx(1 + 0.5 * (2 + 0.9 * 3 - 1))


EPISODE = [
    Transition(0, 0, 1.0, 1, -1, False, False),
    Transition(1, 1, 10.0, 0, -1, False, False),
    Transition(0, 1, 100.0, 2, -1, True, False),
]
G2, G1, G0 = 100, 10 + 0.9 * 100, 1 + 0.9 * (10 + 0.9 * 100)


def test_monte_carlo():
    assert after("mc", EPISODE) == pytest.approx([((1 + G2) / 2 + G0) / 2, (3 + G1) / 2, 5])
    assert after("mc", EPISODE, first_visit=True) == pytest.approx([(1 + G0) / 2, (3 + G1) / 2, 5])
    assert after("mc", EPISODE[:2]) == pytest.approx(V)
    cut = [EPISODE[0]._replace(truncated=True)]
    assert after("mc", cut)[0] == pytest.approx((1 + 1 + 0.9 * 3) / 2)


def test_off_policy_monte_carlo_weights_by_the_ratios_to_the_end():
    table = after("off-policy-mc", EPISODE, policy=PI, behavior=MU)
    assert table[:2] == pytest.approx([((1 + 1.6 * G2) / 2 + 0.4 * 1.6**2 * G0) / 2, (3 + 1.6**2 * G1) / 2])


def test_a_time_limit_bootstraps_and_restarts():
    loop = MDP.from_outcomes(0, 0, 0, 1.0, 1.0, states=1, actions=1)
    result = run(Experiment(loop, Learner("sarsa", alpha=0.5), 0.9, time_limit=4), 2000)
    assert result.tables.item() == pytest.approx(10)
    assert (result.episodes.item(), result.mean_reward.item()) == (500, 4)
    assert result.mean_return.item() == pytest.approx(1 + 0.9 + 0.81 + 0.729)


def test_a_rule_of_your_own_can_equal_the_built_in_one():
    def mine(q, reward, discount, next_state, next_action):
        return reward + discount * max(q[next_state])

    rules = custom_rule(mine, like="q-learning"), "q-learning"
    own, built_in = (
        run(Experiment("gambler:goal=8", Learner(rule, init=-1), 0.9), 2000).tables for rule in rules
    )
    assert own.tobytes() == built_in.tobytes()


def test_an_error_in_your_rule_names_your_line():
    def mine(q, reward, discount, next_state, next_action):
        return 1 / 0

    with pytest.raises(InputError, match=r"ZeroDivisionError at .*test_rules.py, line \d+"):
        run(Experiment(MDP3, Learner(custom_rule(mine, like="sarsa")), 0.9), 50)


class Wanderer:
    def __init__(self, setup):
        self.q = np.zeros((setup.n_states, setup.n_actions))

    def choose(self, state):
        return np.random.randint(2)

    def update(self, step):
        self.q[step.state, step.action] += step.reward

    def table(self):
        return self.q


def test_an_agent_that_uses_the_global_generator_is_repeatable_and_leaves_it_alone():
    experiment = Experiment(MDP3, Learner("q-learning", agent=Wanderer), 0.9)
    before = np.random.get_state()[1].copy()
    both, second = (run(experiment, 200, seeds=seeds).tables for seeds in (2, range(1, 2)))
    assert (both[1] == second[0]).all()
    assert (both[0] != both[1]).any()
    assert (np.random.get_state()[1] == before).all()


def test_an_agent_that_picks_an_unavailable_action_is_told_so():
    with pytest.raises(InputError, match="no such action"):
        run(Experiment("garnet:actions=1", Learner("q-learning", agent=Wanderer), 0.9), 200)


def test_an_agent_is_told_which_actions_each_state_has():
    experiment = Experiment("gambler:goal=8", Learner("q-learning", agent=QLearner), 0.9)
    assert run(experiment, 500).visits[0][experiment.entries].sum() == 500


def test_a_fused_agent_is_updated_before_it_is_asked_to_choose():
    experiment = Experiment(MDP3, Learner("sarsa", agent=FusedAdapter), 0.9)
    kinds = [event.kind for event in run(experiment, 5, trace=True).traces[0]]
    assert [kind for kind in kinds if kind in ("update", "choose")][:4] == ["update", "choose"] * 2
    with pytest.raises(InputError, match="only order is update-first"):
        experiment.changed(order="act-first")
