"""The learners that look further than one step, each against its definition written out another way."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdps
from harness import Experiment, Learner, Timing, Transition, reference, run
from harness.assembly import assemble
from harness.core.draws import stream_keys
from harness.core.steps import Step
from harness.engines.lists import on_lists
from mdps import MDP

MDP4 = mdps.load("garnet:states=4,actions=2")
ALPHA, GAMMA = 0.3, 0.9
INIT = np.array([[0.5, -1.0], [2.0, 0.25], [-0.5, 1.5], [1.0, 3.0]])
PAIRS = st.tuples(st.integers(0, 3), st.integers(0, 1))


@st.composite
def episode(draw):
    pairs = draw(st.lists(PAIRS, min_size=2, max_size=8))
    steps = [
        Transition(*here, draw(st.integers(-5, 5)), *there, False, False) for here, there in pairwise(pairs)
    ]
    ending = draw(st.sampled_from([{"terminated": True, "next_action": -1}, {"truncated": True}]))
    return [*steps[:-1], steps[-1]._replace(**ending)]


EPISODES = st.lists(episode(), min_size=1, max_size=3)
BOTH_KINDS = pytest.mark.parametrize("learns_v", [True, False])


def learned(rule, episodes, order="textbook", **settings):
    init = INIT[:, 0] if rule in ("n-step-td", "td-lambda") else INIT
    agent = reference(Learner(rule, **{"alpha": ALPHA, "init": init} | settings), MDP4, GAMMA, order=order)
    for steps in episodes:
        for step in steps:
            agent.update(step)
    return agent.table()


def start(learns_v):
    return INIT[:, 0].copy() if learns_v else INIT.copy()


def here(table, step):
    return (step.state, step.action)[: table.ndim]


def next_value(table, step):
    return 0 if step.terminated else table[(step.next_state, step.next_action)[: table.ndim]]


def n_step_return(steps, bootstrap):
    return sum(GAMMA**k * step.reward for k, step in enumerate(steps)) + GAMMA ** len(steps) * bootstrap


def lambda_return(steps, bootstraps, lam):
    """Sutton and Barto's equation 12.9."""
    returns = [n_step_return(steps[: n + 1], bootstraps[n]) for n in range(len(steps))]
    return (
        sum((1 - lam) * lam**n * gain for n, gain in enumerate(returns[:-1]))
        + lam ** (len(steps) - 1) * returns[-1]
    )


@BOTH_KINDS
@settings(max_examples=30)
@given(EPISODES, st.integers(1, 9))
def test_n_step_learners_move_toward_the_n_step_return(learns_v, episodes, n):
    table = start(learns_v)
    for steps in episodes:
        for time, step in enumerate(steps):
            window = steps[time : time + n]
            target = n_step_return(window, next_value(table, window[-1]))
            table[here(table, step)] += ALPHA * (target - table[here(table, step)])
    assert learned("n-step-td" if learns_v else "n-step-sarsa", episodes, n=n) == pytest.approx(table)


@BOTH_KINDS
@pytest.mark.parametrize("eligibility", ["accumulating", "replacing"])
@settings(max_examples=20)
@given(EPISODES, st.floats(0, 1))
def test_sparse_traces_equal_dense_ones(learns_v, eligibility, episodes, lam):
    table = start(learns_v)
    for steps in episodes:
        z = np.zeros_like(table)
        for step in steps:
            error = step.reward + GAMMA * next_value(table, step) - table[here(table, step)]
            z *= GAMMA * lam
            z[here(z, step)] = 1 if eligibility == "replacing" else z[here(z, step)] + 1
            table += ALPHA * error * z
    rule = "td-lambda" if learns_v else "sarsa-lambda"
    assert learned(rule, episodes, lambda_=lam, eligibility=eligibility) == pytest.approx(table)


@BOTH_KINDS
@pytest.mark.parametrize("eligibility", ["accumulating", "true-online"])
@settings(max_examples=20)
@given(EPISODES, st.floats(0, 1))
def test_held_to_the_end_traces_are_the_offline_lambda_return(learns_v, eligibility, episodes, lam):
    """Accumulating traces sum the changes, and true online ones make them one after another."""
    table = start(learns_v)
    for steps in episodes:
        frozen = table.copy()
        bootstraps = [next_value(frozen, step) for step in steps]
        for time, step in enumerate(steps):
            estimate = (frozen if eligibility == "accumulating" else table)[here(table, step)]
            table[here(table, step)] += ALPHA * (
                lambda_return(steps[time:], bootstraps[time:], lam) - estimate
            )
    rule = "td-lambda" if learns_v else "sarsa-lambda"
    assert learned(rule, episodes, "episode-end", lambda_=lam, eligibility=eligibility) == pytest.approx(
        table
    )


@BOTH_KINDS
@settings(max_examples=20)
@given(episode(), st.floats(0, 1))
def test_true_online_is_the_online_lambda_return_after_every_step(learns_v, steps, lam):
    table, bootstraps = start(learns_v), []
    for horizon, newest in enumerate(steps, start=1):
        bootstraps.append(next_value(table, newest))
        table = start(learns_v)
        for time, step in enumerate(steps[:horizon]):
            target = lambda_return(steps[time:horizon], bootstraps[time:], lam)
            table[here(table, step)] += ALPHA * (target - table[here(table, step)])
        rule = "td-lambda" if learns_v else "sarsa-lambda"
        assert learned(rule, [steps[:horizon]], lambda_=lam, eligibility="true-online") == pytest.approx(
            table
        )


@pytest.mark.parametrize("chosen_first", [True, False])
@settings(max_examples=40)
@given(EPISODES, st.floats(0, 1))
def test_watkins_cuts_after_an_action_that_was_not_greedy_when_chosen(chosen_first, episodes, lam):
    q = start(False)
    for steps in episodes:
        z = np.zeros_like(q)
        for step in steps:
            before = q.copy()
            z[here(q, step)] += 1
            future = 0 if step.terminated else q[step.next_state].max()
            q += ALPHA * (step.reward + GAMMA * future - q[here(q, step)]) * z
            row = (before if chosen_first else q)[step.next_state]
            z *= GAMMA * lam if row[step.next_action] == row.max() else 0
    told = [[step if chosen_first else step._replace(next_action=-1) for step in steps] for steps in episodes]
    assert learned("watkins-q-lambda", told, lambda_=lam) == pytest.approx(q)


@pytest.mark.parametrize("first_visit", [True, False])
@settings(max_examples=20)
@given(EPISODES)
def test_monte_carlo_control_averages_the_returns_of_each_pair(first_visit, episodes):
    returns = {}
    episodes = [[*steps[:-1], steps[-1]._replace(terminated=True, truncated=False)] for steps in episodes]
    for steps in episodes:
        for time, step in enumerate(steps):
            if not (first_visit and step[:2] in [earlier[:2] for earlier in steps[:time]]):
                returns.setdefault(step[:2], []).append(n_step_return(steps[time:], 0))
    q = start(False)
    for pair, gains in returns.items():
        q[pair] = np.mean(gains)
    assert learned("mc-control", episodes, alpha="1/n", first_visit=first_visit) == pytest.approx(q)


def test_a_truncated_return_of_monte_carlo_control_bootstraps_from_its_policy():
    q = learned("mc-control", [[Transition(0, 0, 1.0, 3, -1, False, True)]], alpha=1, epsilon=0.5)
    assert q[0, 0] == pytest.approx(1 + GAMMA * (0.25 * 1 + 0.75 * 3))


@pytest.mark.parametrize(
    ("one_step", "rule", "settings"),
    [
        ("td0-v", "n-step-td", {"n": 1}),
        ("sarsa", "n-step-sarsa", {"n": 1}),
        ("td0-v", "td-lambda", {"lambda": 0}),
        ("td0-v", "td-lambda", {"lambda": 0, "eligibility": "true-online"}),
        ("sarsa", "sarsa-lambda", {"lambda": 0, "eligibility": "replacing"}),
        ("q-learning", "watkins-q-lambda", {"lambda": 0}),
        ("q-learning", "dyna-q", {"planning": 0}),
    ],
)
def test_at_one_end_each_is_its_one_step_rule_bit_for_bit(one_step, rule, settings):
    learners = one_step, Learner(rule, **settings)
    plain, general = (run(Experiment(MDP4, learner, GAMMA, time_limit=7), 500) for learner in learners)
    assert plain.tables.tobytes() == general.tables.tobytes()


def test_dyna_plans_on_outcomes_as_often_as_they_were_seen_and_keeps_their_endings():
    # Three outcomes of one pair, worth 0 + γ 3, 6 + γ 3 and 12.
    steps = [Transition(0, 0, reward, 3, -1, reward == 12, False) for reward in (0, 6, 12)]
    q = learned("dyna-q", [steps], alpha=0.001, planning=20_000)
    assert q[0, 0] == pytest.approx((18 + 2 * GAMMA * 3) / 3, abs=0.4)  # four standard deviations
    assert (q.ravel()[1:] == INIT.ravel()[1:]).all()


def test_planning_updates_cost_ticks_and_add_no_visits():
    experiment = Experiment(
        MDP4, Learner("dyna-q", planning=3), GAMMA, timing=Timing(cycle=9, choose=1, update=2)
    )
    result = run(experiment, 20, trace=True)
    assert experiment.reaction == 9
    assert {event.duration for event in result.traces[0] if event.kind == "deliver"} == {9}
    assert result.visits.sum() == 20
    with pytest.raises(mdps.InputError, match=r"5 × update \+ choose \+ act cost 11 ticks"):
        experiment.changed(planning=4)


def test_an_update_says_which_entries_it_wrote_and_old_traces_are_dropped():
    states = np.arange(5000)
    chain = MDP.from_outcomes(states, 0, (states + 1) % 5000, 1.0, 1.0, states=5000, actions=1)
    agent = reference(Learner("td-lambda", lambda_=0.5), chain, 1)
    for state in range(200):
        agent.update(Transition(state, 0, 1.0, state + 1, 0, False, False))
    assert agent.written == [(state, 0) for state in range(200 - 53, 200)]  # a float has 53 bits


@pytest.mark.parametrize("rule", ["sarsa-lambda", "n-step-sarsa", "dyna-q", "mc-control"])
def test_a_snapshot_misses_no_write(rule):
    timing = Timing() if rule == "mc-control" else Timing(queue=1, sync=2)
    experiment = Experiment(MDP4, Learner(rule, behavior="episodic:0.1"), GAMMA, timing=timing)
    parts = on_lists(assemble(experiment), stream_keys(0, 0), {})
    live = parts.agent.table
    snapshots = [snapshot for snapshot in (parts.updater.snapshot, parts.stale) if snapshot]
    for state in range(4):
        parts.updater.update(Step(state, 0, 1.0 + state, GAMMA, (state + 1) % 4, 0, state == 3, False, 1))
        for snapshot in snapshots:
            snapshot.publish()
            assert snapshot.stale.values == live.values
    assert all(live.values[::2])


@pytest.mark.parametrize("learner", [Learner("n-step-td", n=50), Learner("td-lambda", lambda_=1)])
def test_no_return_reaches_across_the_steps_that_a_queue_lost(learner):
    """Only leaving state 0 pays, so a later state can earn only by looking into another episode."""
    states = np.arange(5)
    chain = MDP.from_outcomes(states, 0, states + 1, 1.0, (states == 0) * 1.0, states=6, actions=1)
    result = run(Experiment(chain, replace(learner, alpha=0.5), 1, timing=Timing(queue=1, update=3)), 300)
    assert result.tables[0, 0] == pytest.approx(1, abs=1e-3)
    assert (result.tables[0, 1:5] == 0).all()


def test_random_starts_reach_every_state_that_can_be_reached_and_no_other():
    # From 0 to 1 to the end; 2 cannot be reached.
    chain = MDP.from_outcomes([[0], [1], [2]], [0, 1], [[1], [3], [3]], 1.0, 0.0, states=4, actions=2)
    plain = Experiment(chain, Learner("mc-control", init=[1.0, 0.0], epsilon=0, alpha=0.001), 1, time_limit=1)
    assert (run(plain, 200).visits[0] > 0).tolist() == [[1, 0], [0, 0], [0, 0], [0, 0]]
    assert (run(plain.changed(random_starts=True), 200).visits[0] > 0).tolist() == [
        [1, 0],
        [1, 0],
        [0, 0],
        [0, 0],
    ]
    assert (run(plain.changed(exploring_starts=True), 200).visits[0] > 0).tolist() == [
        [1, 1],
        [1, 1],
        [0, 0],
        [0, 0],
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "epsilon"),
    [
        (Learner("mc-control", epsilon=0.3), 0.3),
        (Learner("mc-control", exploring_starts=True), 0),
        (Learner("n-step-td"), None),
        (Learner("td-lambda", eligibility="true-online"), None),
        (Learner("n-step-sarsa", epsilon=0.3), 0.3),
        (Learner("sarsa-lambda", epsilon=0.3), 0.3),
        (Learner("watkins-q-lambda", epsilon=0.3), 0),
        (Learner("dyna-q", epsilon=0.3), 0),
    ],
)
def test_each_reaches_its_fixed_point(learner, epsilon):
    if epsilon is None:
        exact = mdps.evaluate(MDP4, mdps.uniform_policy(MDP4), 0.8).v
    else:
        exact = mdps.solve(MDP4, 0.8, epsilon=epsilon).q
    result = run(Experiment(MDP4, replace(learner, alpha="5/(4+n)"), 0.8), 2_000_000, seeds=4)
    rival = abs(mdps.solve(MDP4, 0.8, epsilon=0.3).q - mdps.solve(MDP4, 0.8).q).max()
    assert abs(result.tables - exact).max() < rival / 4
