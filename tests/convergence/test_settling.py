"""What `converge` chooses where it is free to, the loss of the greedy policy, and its advice."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

import mdps
from checks import Verdict, converge
from checks.convergence.criteria import PolicyGoal
from checks.limits import limit_of
from checks.updates import check_updates
from examples.converge.my_learners import QLearner, best_next
from harness import RULES, Experiment, Learner, custom_rule
from harness.tags import Tag
from mdps import MDP, InputError

ORDINARY = ["gym:FrozenLake-v1", "gym:FrozenLake8x8-v1", "gym:Taxi-v4", "gym:CliffWalking-v1"]
LOOKING_FURTHER = [name for name, rule in RULES.items() if rule.tags & {Tag.LONG_RETURNS, Tag.PLANNING}]
# From state 0, action 0 ends with 1; action 1 leads to state 1, where the actions end with 0 and 4.
DETOUR = MDP.from_outcomes([0, 0, 1, 1], [0, 1, 0, 1], [2, 1, 2, 2], 1, [1, 0, 0, 4], states=3, actions=2)


def names(result):
    return [note.name for note in result.notes]


@pytest.mark.slow
@pytest.mark.parametrize("problem", ORDINARY)
def test_q_learning_passes_ordinary_problems_with_no_option_but_gamma(problem):
    result = converge(Experiment(problem, "q-learning", 0.99))
    assert result
    assert result.steps * result.seeds < 2 * 10**9
    assert result.loss.optimal == pytest.approx(mdps.solve(result.experiment.mdp, 0.99).start_value)


@pytest.mark.slow
def test_a_plain_rule_is_compiled_and_passes_on_the_lake():
    result = converge(Experiment(ORDINARY[0], Learner(custom_rule(best_next, like="q-learning")), 0.99))
    assert (result.verdict, result.engine, result.notes) == (Verdict.PASS, "compiled", ())


def test_a_rule_that_cannot_be_compiled_is_told_why():
    def drawing(q, reward, discount, next_state, next_action):
        return reward + discount * random.choice([max(q[next_state])])

    result = converge(Experiment(DETOUR, Learner(custom_rule(drawing, like="q-learning")), 0.5), budget=550)
    assert "random.choice" in result.notes[-1].message


@pytest.mark.slow
def test_an_agent_class_passes_the_policy_criterion_on_the_lake():
    result = converge(
        Experiment(ORDINARY[0], Learner("q-learning", agent=QLearner), 0.99), criterion="policy"
    )
    assert result
    assert "alpha" in result.chosen
    earned = [
        mdps.evaluate(result.experiment.mdp, np.nan_to_num(table).argmax(axis=1), 0.99).start_value
        for table in result.estimates
    ]
    assert result.loss.optimal - min(earned) == pytest.approx(result.loss.largest, abs=1e-6)


def test_what_was_left_open_is_chosen_and_shown(cli):
    out = " ".join(cli("converge", "cliff-walking", "--gamma", 0.99).out.split())
    for shown in "random starts yes (chosen)", "time limit 4 (chosen)", "average over the second half":
        assert shown in out


@pytest.mark.parametrize(
    ("changes", "options", "expected"),
    [
        ({}, {}, (True, 4, True)),
        ({"random_starts": False}, {}, (False, None, True)),
        ({"time_limit": 7}, {"table": "last"}, (True, 7, False)),
        ({}, {"steps": 100}, (False, None, False)),
        ({"epsilon": "max(0.5, 0.99^episode)"}, {}, (False, None, True)),
        ({"rule": "n-step-td"}, {}, (True, None, True)),
    ],
)
def test_what_was_given_is_left_as_it_is(changes, options, expected):
    experiment = Experiment(DETOUR, "q-learning", 0.5).changed(**changes)
    result = converge(experiment, budget=55 * 100, engine="simpy", **options)
    assert (result.experiment.random_starts, result.experiment.time_limit, result.averaged) == expected


def test_losses_match_hand_arithmetic():
    goal = PolicyGoal(Experiment(DETOUR, "q-learning", 0.5))
    best, hasty, lost, tied, diverged = (
        np.array([first, second, [np.nan] * 2])
        for first, second in [
            ([1, 2], [0, 4]),
            ([3, 2], [4, 0]),
            ([1, 2], [4, 0]),
            ([0, 0], [0, 0]),
            ([np.nan, 2], [0, 4]),
        ]
    )
    assert goal.optimal == 2
    assert goal.losses(np.array([best, hasty, lost, tied, diverged])).tolist() == [0, 1, 2, 1, math.inf]
    assert goal.tolerance < 1 / 2


def test_a_greedy_policy_that_circles_is_not_credited_with_its_values():
    # At γ = 1, waiting for nothing and leaving with 1 are both worth 1, but only leaving earns it.
    free, costly = (
        PolicyGoal(
            Experiment(
                MDP.from_outcomes(0, [0, 1], [0, 1], 1, [wait, 1], states=2, actions=2), "q-learning", 1
            )
        )
        for wait in (0, -1)
    )
    waits = np.array([[[1 + 1e-9, 1], [np.nan, np.nan]]])
    assert (free.losses(waits)[0], costly.losses(waits)[0]) == (1, math.inf)


def test_the_policy_can_be_right_long_before_the_values():
    experiment = Experiment(DETOUR, Learner("q-learning", alpha=0.02, epsilon=1), 0.9)
    values, policy = (converge(experiment, steps=600, criterion=name) for name in ("values", "policy"))
    assert (values.verdict, policy.verdict) == (Verdict.INCONCLUSIVE, Verdict.PASS)
    assert values.loss == policy.loss
    assert not converge(experiment, steps=3, criterion="policy")


def test_a_fixed_point_whose_own_greedy_policy_loses_is_named():
    # Exploring as much as this, SARSA rightly prefers the sure 1 to a detour that is then worth 0.9.
    result = converge(Experiment(DETOUR, Learner("sarsa", epsilon=1), 0.45), steps=300, criterion="policy")
    assert (result.verdict, "limit-loses" in names(result)) == (Verdict.INCONCLUSIVE, True)


def test_a_learner_of_a_given_policy_has_no_policy_to_judge():
    assert converge(Experiment(DETOUR, "td0-v", 0.5), steps=5).loss is None
    with pytest.raises(InputError, match="no policy to judge"):
        converge(Experiment(DETOUR, "td0-v", 0.5), criterion="policy")


@pytest.mark.parametrize("problem", ["cliff-walking", pytest.param("gym:Taxi-v4", marks=pytest.mark.slow)])
def test_a_constant_step_size_converges_where_nothing_is_random(problem):
    result = converge(Experiment(problem, Learner("q-learning", alpha=0.5), 0.99))
    assert (result.verdict, result.notes) == (Verdict.PASS, ())


def test_advice_names_only_options_that_the_caller_has():
    experiment = Experiment("garnet", "q-learning", 0.8)
    own, other = (
        repr(converge(experiment, budget=55 * 300, engine="simpy", options=options))
        for options in (None, ["--budget"])
    )
    assert "Raise --budget, or loosen --tolerance." in own
    assert other.endswith("is allowed. Raise --budget.")


@pytest.mark.parametrize("name", LOOKING_FURTHER)
def test_the_drift_test_sees_through_updates_of_many_entries(name):
    experiment = Experiment("garnet", name, 0.8)
    limit, target = limit_of(experiment), RULES[name].target
    assert check_updates(experiment, limit, 0, 0.01).verdict is Verdict.PASS
    squared = replace(RULES[name], target=lambda agent, r, gamma, s, a: target(agent, r, gamma**2, s, a))
    assert check_updates(experiment.changed(rule=squared), limit, 0, 0.01).verdict is Verdict.FAIL


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in LOOKING_FURTHER if name not in ("mc", "off-policy-mc")])
def test_each_learner_that_looks_further_reaches_its_fixed_point(name):
    assert converge(Experiment("garnet", name, 0.8))


def test_control_with_long_returns_that_misses_is_inconclusive():
    result = converge(Experiment("garnet", "sarsa-lambda", 0.8), steps=50)
    assert (result.verdict, "no-proof" in names(result)) == (Verdict.INCONCLUSIVE, True)
    assert "no-proof" not in names(converge(Experiment("garnet", "td-lambda", 0.8), steps=50))
