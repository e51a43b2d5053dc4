"""A pass means something at every scale of reward."""

import numpy as np
import pytest

import mdps
from checks import Verdict, converge, updates
from checks.limits import limit_of
from checks.tolerance import goal_of
from examples.converge.my_learners import QLearner
from harness import Experiment, Learner, custom_rule
from mdps import MDP
from tests.convergence.planted import MISTAKES, agent, differs, fixed_point, generated, rule

BUDGET = 55 * 2000


@pytest.fixture
def penalty_map(tmp_path):
    (tmp_path / "map.txt").write_text("hole = -1e9\nS..\n.HG\n")
    return mdps.load(tmp_path / "map.txt")


def table(exact):
    return np.vstack([exact.astype(float), [np.nan, np.nan]])[None]


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 400), marks=pytest.mark.slow)])
def test_the_tolerance_admits_the_exact_table_and_no_mistaken_one(seeds):
    excluded = 0
    for seed in seeds:
        mdp, gamma = generated(seed)
        experiment = Experiment(mdp, Learner("q-learning", alpha=0.1), gamma)
        goal = goal_of(experiment, limit_of(experiment))
        assert goal.misses(table(fixed_point(mdp, gamma, "right"))) < 0.01, seed
        for mistake in MISTAKES:
            if differs(mdp, gamma, mistake):
                assert goal.misses(table(fixed_point(mdp, gamma, mistake))) > 2, (seed, mistake)
                excluded += 1
    assert excluded > 2 * len(seeds)


def verdicts(seeds, learner_with, mistakes):
    """Of the right learner, and of each wrong one whose fixed point differs, on each generated problem."""
    right, wrong = {}, {}
    for seed in seeds:
        mdp, gamma = generated(seed)
        for mistake in ["right", *(mistake for mistake in mistakes if differs(mdp, gamma, mistake))]:
            result = converge(Experiment(mdp, learner_with(mistake), gamma), seed=seed, budget=BUDGET)
            (right if mistake == "right" else wrong)[seed, mistake] = result.verdict
    return right, wrong


def those(found, verdict):
    return [case for case in found if found[case] is verdict]


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 40), marks=pytest.mark.slow)])
def test_every_wrong_rule_fails_and_no_right_one(seeds):
    right, wrong = verdicts(seeds, lambda mistake: Learner(rule(mistake)), MISTAKES[:3])
    assert those(wrong, Verdict.FAIL) == list(wrong)
    assert those(right, Verdict.FAIL) == []
    assert len(those(right, Verdict.PASS)) >= len(seeds) / 3


@pytest.mark.slow
def test_no_wrong_agent_passes_and_no_right_one_fails_even_without_replay(no_replay):
    right, wrong = verdicts(range(12), lambda m: Learner("q-learning", agent=agent(m)), MISTAKES)
    assert those(wrong, Verdict.PASS) == those(right, Verdict.FAIL) == []
    assert len(those(right, Verdict.PASS)) >= 3
    assert len(those(wrong, Verdict.FAIL)) >= len(wrong) / 3


def test_a_rule_that_never_bootstraps_fails_beside_a_huge_penalty(penalty_map):
    result = converge(Experiment(penalty_map, Learner(rule("no bootstrap")), 0.9))
    assert result.verdict is Verdict.FAIL
    assert "no bootstrap" in result.notes[1].message
    assert result.tolerance < 0.1


class OnlyPenalties(QLearner):
    def update(self, step):
        if step.reward < 0:
            super().update(step)


@pytest.mark.slow
def test_an_agent_must_learn_the_small_values_too(penalty_map, no_replay):
    right, wrong = (
        converge(Experiment(penalty_map, Learner("q-learning", agent=a), 0.9), budget=55 * 4000)
        for a in (QLearner, OnlyPenalties)
    )
    assert (right.verdict, wrong.verdict) == (Verdict.PASS, Verdict.INCONCLUSIVE)
    assert "on 2 with far larger values" in right.summary


def test_a_huge_prize_does_not_hide_a_branch_with_small_values():
    # From state 0, action 0 wins 1e9, and action 1 leads to a state that pays 1 or 2.
    mdp = MDP.from_outcomes([0, 0, 1, 1], [0, 1, 0, 1], [2, 1, 2, 2], 1, [1e9, 0, 1, 2], states=3, actions=2)
    experiment = Experiment(mdp, Learner("q-learning", epsilon=0.5), 0.5)
    goal = goal_of(experiment, limit_of(experiment))
    forgetful = np.array([[[1e9, 1], [0, 2], [np.nan, np.nan]]])
    assert not goal.within(forgetful)
    assert goal.within(forgetful + np.array([[1e6, 0], [1, 0], [0, 0]]))


def test_a_huge_random_penalty_is_judged_by_its_own_size():
    mdp = MDP.from_outcomes(0, [0, 1, 1], 1, [1, 0.5, 0.5], [1, 0, -1e9], states=2, actions=2)
    assert converge(Experiment(mdp, "q-learning", 0.9))


def test_an_agent_that_grows_through_the_fixed_point_does_not_pass(no_replay):
    # Paid 1 for ever, q* is 100. With no discount and α = 0.5 the value is half the steps, and so passes 100.
    mdp = MDP.from_outcomes(0, 0, 0, 1, 1, states=1, actions=1)
    learner = Learner("q-learning", agent=agent("no discount"), alpha=0.5)
    result = converge(Experiment(mdp, learner, 0.99), steps=200, table="last")
    assert (result.within, result.verdict) == (result.seeds, Verdict.INCONCLUSIVE)
    assert [note.name for note in result.notes] == ["passing-by"]


@pytest.mark.slow
def test_a_right_agent_that_has_hardly_moved_is_not_taken_for_one_that_never_learns(no_replay):
    class Timid(QLearner):
        def __init__(self, setup):
            super().__init__(type(setup)(**vars(setup) | {"alpha": 1e-9}))

    mdp = MDP.from_outcomes(0, 0, 1, 1, 1, states=2, actions=1)
    timid, idle = (
        converge(Experiment(mdp, Learner("q-learning", agent=a), 0.9), steps=50)
        for a in (Timid, agent("no learning"))
    )
    assert (timid.verdict, idle.verdict) == (Verdict.INCONCLUSIVE, Verdict.FAIL)


@pytest.mark.slow
def test_an_agent_with_no_discount_fails_on_the_cliff(no_replay):
    learner = Learner("q-learning", agent=agent("no discount"))
    result = converge(Experiment("gym:CliffWalking-v1", learner, 0.99))
    assert (result.verdict, "no discount" in result.summary) == (Verdict.FAIL, True)


def test_a_rule_in_single_precision_is_not_accused(penalty_map):
    def single(q, reward, discount, next_state, next_action):
        return np.float32(reward) + np.float32(discount) * np.float32(max(q[next_state]))

    experiment = Experiment(penalty_map, Learner(custom_rule(single, like="q-learning")), 0.9)
    assert updates.check_updates(experiment, limit_of(experiment), 0, 0.01).verdict is Verdict.PASS
