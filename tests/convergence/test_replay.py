"""An agent's updates are replayed, so a wrong one fails even if it would end near the right table."""

import pytest

from checks import Verdict, check_baseline, converge, save_baseline
from examples.converge.my_learners import QLearner
from harness import Experiment, Learner
from mdps import MDP
from tests.convergence.planted import MISTAKES, agent, differs, generated

pytestmark = pytest.mark.slow

# Action 1 moves along a chain of three states to a reward of 1, and action 0 stays.
CHAIN = MDP.from_outcomes(
    [[0], [1], [2]], [0, 1], [[0, 1], [1, 2], [2, 3]], 1, [[0, 0], [0, 0], [0, 1]], states=4, actions=2
)


def with_agent(factory, mdp="gridworld:size=2", gamma=0.99, **settings):
    return Experiment(mdp, Learner("q-learning", agent=factory), gamma, **settings)


class OnlyPenalties(QLearner):
    def update(self, step):
        if step.reward < 0:
            super().update(step)


class EndsAtTheTimeLimit(QLearner):
    def update(self, step):
        super().update(step._replace(terminated=step.terminated or step.truncated))


def test_no_discount_fails_by_name_even_within_a_tolerance_that_admits_it():
    result = converge(with_agent(agent("no discount"), "gym:CliffWalking-v1"), tolerance=5)
    assert (result.verdict, result.notes[0].name, result.steps) == (Verdict.FAIL, "no-discount", 0)
    assert "a discount of 1, but gamma is 0.99" in result.notes[0].message


def test_a_right_agent_passes_with_short_episodes():
    result = converge(with_agent(QLearner, CHAIN, 0.9))
    assert (result.verdict, result.experiment.time_limit) == (Verdict.PASS, 4)


def test_a_time_limit_that_the_user_never_set_is_not_held_against_an_agent():
    assert converge(with_agent(EndsAtTheTimeLimit, CHAIN, 0.9))
    limited = converge(with_agent(EndsAtTheTimeLimit, time_limit=50))
    assert (limited.verdict, limited.notes[0].name) == (Verdict.FAIL, "time-limit-as-end")


def test_an_agent_that_learns_only_penalties_fails(tmp_path):
    (tmp_path / "map.txt").write_text("hole = -1e9\nS..\n.HG\n")
    assert converge(with_agent(OnlyPenalties, str(tmp_path / "map.txt"), 0.9)).verdict is Verdict.FAIL


def test_a_wrong_agent_fails_its_baseline_though_it_is_no_slower(tmp_path):
    right = with_agent(QLearner).changed(alpha=0.01, epsilon=0.5)
    save_baseline(right, tmp_path / "b.json", steps=1000, seeds=44)
    result = check_baseline(right.changed(agent=agent("no discount")), tmp_path / "b.json")
    assert all(result.stages)
    assert (result.verdict, result.notes[0].name) == (Verdict.FAIL, "no-discount")


@pytest.mark.parametrize("seed", range(100, 102))
def test_at_any_scale_a_wrongly_discounted_agent_fails_and_a_right_one_does_not(seed):
    mdp, gamma = generated(seed)
    assert converge(with_agent(agent("right"), mdp, gamma), budget=55_000).verdict is not Verdict.FAIL
    for mistake in MISTAKES[:3]:
        if differs(mdp, gamma, mistake):
            assert converge(with_agent(agent(mistake), mdp, gamma), budget=55_000).verdict is Verdict.FAIL
