"""Rows for each episode, against a trace of the same run."""

from dataclasses import fields

import numpy as np
import pytest

import mdps
from examples.converge.my_learners import QLearner
from harness import Experiment, Learner, Timing, episodes, run, run_episodes
from mdps import MDP, InputError

GARNET = mdps.load("garnet")
EXACT = mdps.solve(GARNET, 0.9).q


@pytest.mark.parametrize("learner", [Learner("watkins-q-lambda"), Learner("q-learning", agent=QLearner)])
def test_each_row_agrees_with_the_trace(learner):
    experiment = Experiment(GARNET, learner, 0.9, time_limit=12)
    exact = np.where(np.arange(4)[:, None] == 3, np.nan, EXACT)
    found = run_episodes(experiment, 9, seeds=2, exact=exact)
    for seed in range(2):
        (trace,) = run(experiment, 9 * 12, seeds=range(seed, seed + 1), trace=True).traces
        q = np.zeros_like(EXACT)
        for row in range(9):
            events = [event for event in trace if event.episode == row + 1]
            moves = [event for event in events if event.kind == "move"]
            for write in (event for event in events if event.kind == "write"):
                q[write.state, write.action] = write.value
            rewards, errors = [move.reward for move in moves], abs(q - EXACT)[:3]
            assert (found.lengths[seed, row], found.first_actions[seed, row]) == (len(moves), moves[0].action)
            assert found.rewards[seed, row] == pytest.approx(sum(rewards))
            assert found.returns[seed, row] == pytest.approx(np.polyval(rewards[::-1], 0.9))
            assert found.rms_errors[seed, row] == pytest.approx(np.sqrt((errors**2).mean()))
            assert found.largest_errors[seed, row] == errors.max()
        assert (found.result.tables[seed] == q).all()


@pytest.mark.parametrize(
    "timing", [Timing(), pytest.param(Timing(cycle=2, update=3, queue=2), marks=pytest.mark.slow)]
)
def test_the_engines_give_the_same_rows(timing):
    experiment = Experiment(GARNET, "q-learning", 0.9, timing=timing)
    exact = mdps.solve(experiment.seen, experiment.discount).q
    both = [run_episodes(experiment, 40, seeds=5, exact=exact, engine=name) for name in ("simpy", "compiled")]
    for field in fields(both[0])[:-1]:
        assert getattr(both[0], field.name).tobytes() == getattr(both[1], field.name).tobytes()
    assert both[0].result.tables.tobytes() == both[1].result.tables.tobytes()
    assert both[1].result.episodes.tolist() == [40] * 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "published"),
    [
        (Learner("n-step-td", n=4, alpha=0.4), 0.27),
        (Learner("td-lambda", eligibility="true-online", alpha=0.4), 0.26),
    ],
)
def test_the_best_errors_on_the_19_state_walk_are_those_of_sutton_and_barto(learner, published):
    walk = mdps.load("random-walk:states=19,left=-1")
    exact = mdps.evaluate(walk, mdps.uniform_policy(walk), 1).v
    found = run_episodes(Experiment(walk, learner, 1), 10, seeds=2000, exact=exact)
    assert found.rms_errors.mean() == pytest.approx(published, abs=0.015)  # as well as a figure can be read


def test_without_an_exact_table_there_are_no_errors():
    assert np.isnan(run_episodes(Experiment(GARNET, "sarsa", 0.9), 3).rms_errors).all()


def test_episodes_that_never_end_are_refused(monkeypatch):
    loop = MDP.from_outcomes(0, 0, 0, 1.0, 1.0, states=1, actions=1)
    with pytest.raises(InputError, match="ever ends; give a time limit"):
        run_episodes(Experiment(loop, "sarsa", 0.9), 1)
    monkeypatch.setattr(episodes, "MAX_EPISODE_STEPS", 1000)
    stays = MDP.from_outcomes(0, [0, 1], [0, 1], 1.0, 0.0, states=2, actions=2)
    with pytest.raises(InputError, match="has not ended after 1,000 steps"):
        run_episodes(Experiment(stays, Learner("td0-v", policy=[0, 0]), 0.9), 1)
