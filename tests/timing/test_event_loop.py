"""Timelines worked out from the documented rules, on a world whose state counts its moves."""

from itertools import chain, repeat

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Experiment, Learner, Timing, first_difference, run
from mdps import MDP

GAMMA = 0.5


def counter(length):
    """Every action leads one state on, and pays its own number. The last state ends the episode."""
    state, action = np.arange(length)[:, None], np.arange(3)
    return MDP.from_outcomes(state, action, state + 1, 1.0, action, states=length + 1, actions=3)


class Scripted:
    """Stands in for a SciPy distribution: the given durations, then zeros."""

    def __init__(self, *ticks):
        self.ticks = chain(ticks, repeat(0))

    def median(self):
        return 0

    def support(self):
        return 0, np.inf


class ScriptedTiming(Timing):
    def durations(self, name, key, repeats=1):
        given = getattr(self, name)
        return given.ticks.__next__ if isinstance(given, Scripted) else super().durations(name, key, repeats)


def play(steps, *, length=50, order="update-first", **timing):
    """The trace of an agent that chooses 1, 2, 1, 2, ..."""

    class Alternating:
        def __init__(self, setup):
            self.q, self.action = np.zeros((setup.n_states, setup.n_actions)), 2

        def choose(self, state):
            self.action = 3 - self.action
            return self.action

        def update(self, step):
            self.q[step.state, step.action] = step.reward

        def table(self):
            return self.q

    timing = ScriptedTiming(**timing, blind="cycle" in timing)  # so that the agent's states are the world's
    learner = Learner("q-learning", agent=Alternating)
    return run(
        Experiment(counter(length), learner, GAMMA, order=order, timing=timing), steps, trace=True
    ).traces[0]


def pick(trace, kind, *names):
    rows = [tuple(getattr(event, name) for name in names) for event in trace if event.kind == kind]
    return rows if len(names) > 1 else [value for (value,) in rows]


def story(trace, *kinds):
    return ", ".join(f"{event.tick} {event.kind}" for event in trace if event.kind in kinds)


def test_a_waiting_world_takes_the_sum_of_the_costs_and_one_tick_to_move():
    trace = play(2, observe=1, update=2, choose=3, act=4, observation_delay=5, action_delay=6)
    assert story(trace, "observe", "update", "choose", "act", "deliver", "move").startswith(
        "6 observe, 8 update, 11 choose, 15 act, 21 deliver, 22 move, "
        "28 observe, 30 update, 33 choose, 37 act, 43 deliver, 44 move"
    )
    assert set(pick(trace, "deliver", "duration")) == {21}


def test_an_update_after_acting_delays_the_next_observation_but_not_the_reaction():
    trace = play(2, order="act-first", choose=1, update=3)
    assert pick(trace, "observe", "tick") == [0, 4, 8]
    assert pick(trace, "deliver", "tick", "duration") == [(1, 1), (5, 1), (9, 1)]


def test_a_free_action_drives_the_move_of_its_own_tick():
    trace = play(2, cycle=2)
    # A move is stamped with the tick at which it ends.
    assert story(trace, "observe", "act", "deliver", "move").startswith(
        "0 observe, 0 act, 0 deliver, 1 move, 2 move, 2 observe, 2 act, 2 deliver, 3 move"
    )
    assert pick(trace, "move", "action") == [1, 1, 2, 2]


@pytest.mark.parametrize("cause", ["choose", "update", "act", "action_delay"])
def test_within_a_tick_comes_deliver_then_observe_then_move(cause):
    trace = play(2, cycle=2, **{cause: 2})
    assert story(trace, "observe", "deliver", "move").startswith(
        "0 observe, 1 move, 2 move, 2 deliver, 2 observe, 3 move, 4 move, 4 deliver, 4 observe"
    )
    assert pick(trace, "move", "action")[:4] == [0, 0, 1, 1]


def test_the_first_cycle_of_every_episode_is_padded_and_starts_idle():
    trace = play(4, length=8, cycle=4, choose=1, update=2, idle=2)
    # The first episode ends at 8 and its last update at 10, when the second begins.
    assert pick(trace, "deliver", "tick", "duration") == [(3, 3), (7, 3), (13, 3), (17, 3)]
    assert pick(trace, "update", "tick", "state")[:4] == [(2, None), (6, 0), (10, 4), (12, None)]
    assert pick(trace, "move", "action") == [2, 2, 2, 1, 1, 1, 1, 2] * 2


def test_a_cycle_pays_its_rewards_discounted_by_the_tick():
    trace = play(2, cycle=3, choose=1)  # The moves are under 0, 1, 1 and then 1, 2, 2.
    assert pick(trace, "observe", "reward") == [None, 0 + 1 / 2 + 1 / 4, 1 + 2 / 2 + 2 / 4]


def test_a_late_observation_shows_the_state_as_it_was():
    trace = play(3, cycle=2, observation_delay=3)
    assert pick(trace, "observe", "tick", "state") == [(3, 0), (5, 2), (7, 4), (9, 6)]
    assert pick(trace, "move", "action")[:9] == [0, 0, 0, 1, 1, 2, 2, 1, 1]


def test_termination_ends_the_cycle_and_drops_actions_in_flight():
    trace = play(4, length=3, cycle=2, action_delay=4)
    assert pick(trace, "observe", "tick", "state")[:4] == [(0, 0), (2, 2), (3, 3), (3, 0)]
    # Both actions of the first episode arrive during the second, which must go on idling.
    assert pick(trace, "drop", "tick", "action") == [(4, 1), (6, 2)]
    assert pick(trace, "move", "action") == [0] * 6
    assert not pick(trace, "deliver", "tick") + pick(trace, "overtaken", "tick")


def test_a_time_limit_counts_whole_cycles():
    experiment = Experiment(counter(50), "q-learning", GAMMA, timing=Timing(cycle=3), time_limit=2)
    assert pick(run(experiment, 4, trace=True).traces[0], "move", "next_state") == [1, 2, 3, 4, 5, 6] * 2


def test_after_an_overrun_the_agent_takes_the_newest_observation_and_all_the_rewards():
    trace = play(2, order="act-first", cycle=2, update=Scripted(5))
    assert pick(trace, "overrun", "tick", "state") == [(5, 2)]
    assert pick(trace, "observe", "tick", "state", "reward") == [
        (0, 0, None),
        (5, 4, 1 + 1 / 2 + 1 / 4 + 1 / 8),
        (6, 6, 1 + 2 / 2),
    ]
    assert pick(trace, "deliver", "tick", "duration")[:2] == [(0, 0), (5, 1)]


def test_an_observation_that_arrives_as_the_agent_finishes_is_the_newest():
    trace = play(1, order="act-first", cycle=2, update=Scripted(4))
    assert pick(trace, "observe", "tick", "state") == [(0, 0), (4, 4)]


def test_an_overrun_discounts_the_next_value_by_every_cycle_that_passed():
    timing = ScriptedTiming(cycle=2, update=Scripted(5), blind=True)
    learner = Learner("td0-v", policy=[0] * 51, alpha=1, init=16)
    trace = run(
        Experiment(counter(50), learner, GAMMA, order="act-first", timing=timing), 2, trace=True
    ).traces[0]
    assert pick(trace, "write", "state", "value") == [(0, 16 / 2**4), (4, 16 / 2**2)]


def test_an_action_that_was_overtaken_is_ignored():
    trace = play(3, cycle=2, action_delay=Scripted(3, 0, 1))
    assert pick(trace, "overtaken", "tick", "action") == [(3, 1)]
    assert pick(trace, "move", "action") == [0, 0, 2, 2, 2, 1]


def test_observations_never_overtake():
    trace = play(3, cycle=2, observation_delay=Scripted(0, 3, 0, 0))
    assert pick(trace, "observe", "tick", "state") == [(0, 0), (5, 2), (5, 4), (6, 6)]


@pytest.mark.parametrize(
    ("held", "writes"),
    [
        # A step takes 2 + 1 ticks, so the episode ends at 15; what is still held then costs 2 ticks each.
        ("update", [(5, 0), (8, 1), (11, 2), (14, 3), (17, 4)]),
        ("update(2)", [(11, 0), (14, 1), (21, 2), (21, 3), (21, 4)]),
        # A step takes 1 tick, and the five updates 10.
        ("update(end)", [(15, state) for state in range(5)]),
    ],
)
def test_held_updates_are_paid_for_and_made_before_the_next_episode(held, writes):
    trace = play(6, length=5, order=f"observe {held} choose act", update=2)
    assert pick(trace, "write", "tick", "state")[:5] == writes
    assert pick(trace, "write", "episode")[:5] == [1] * 5
    assert pick(trace, "observe", "tick", "state")[6] == (writes[-1][0], 0)


def test_a_slow_learner_never_holds_up_the_actor_and_loses_its_oldest_transitions():
    trace = play(10, update=3, queue=2)
    assert pick(trace, "choose", "tick") == list(range(11))
    # The transition from state s is queued at tick s + 1. The learner takes one up at ticks 1, 4 and 7.
    assert pick(trace, "write", "tick", "state") == [(4, 0), (7, 1), (10, 4)]
    assert pick(trace, "overflow", "tick", "state") == [(5, 2), (6, 3), (8, 5), (9, 6)]


@pytest.mark.parametrize(
    ("timing", "stale_choices"),
    [
        ({}, 1),
        ({"queue": 99}, 2),  # The actor chooses before it first yields to the learner.
        ({"queue": 99, "update": 3}, 4),  # Queued at tick 1, written at 4, and seen by that tick's choice.
        ({"queue": 99, "update": 1, "sync": 5}, 6),  # The fifth write is at tick 6.
        ({"queue": 99, "update": 2, "sync": 3}, 7),
        ({"queue": 99, "update": 1, "choose": 1}, 1),  # The write and the second choice both end at tick 3.
    ],
)
def test_the_actor_follows_its_stale_table_until_that_is_refreshed(timing, stale_choices):
    """In one state, action 0 looks best until its first update has been seen."""
    mdp = MDP.from_outcomes(0, [0, 1], 0, 1.0, [-1.0, 0.0], states=1, actions=2)
    learner = Learner("q-learning", alpha=1, epsilon=0, init=[[1.0, 0.0]])
    trace = run(Experiment(mdp, learner, 0.0, timing=Timing(**timing)), 11, trace=True).traces[0]
    assert pick(trace, "choose", "action") == [0] * stale_choices + [1] * (12 - stale_choices)


def test_writes_that_are_still_queued_are_no_difference():
    prompt, queued = play(9, length=4), play(9, length=4, update=2, queue=20)
    assert first_difference(prompt, queued, queued=21) is None
    assert first_difference(prompt, queued).kind == "write"


TICKS = st.integers(0, 3) | st.sampled_from(["poisson(2)", "geom(0.4)"])
TIMES = st.fixed_dictionaries(
    {},
    optional=dict.fromkeys(
        ["observe", "choose", "act", "update", "observation_delay", "action_delay"], TICKS
    ),
)


@settings(max_examples=15)
@given(TIMES, st.sampled_from(["choose-first", "act-first", "episode-end"]))
def test_in_a_waiting_world_time_changes_no_outcome(times, order):
    free = Experiment("garnet", "sarsa", 0.9, order=order)
    left, right = (run(each, 60, trace=True) for each in (free, free.changed(timing=Timing(**times))))
    assert first_difference(*left.traces, *right.traces) is None
    assert left.tables.tobytes() == right.tables.tobytes()


@settings(max_examples=15)
@given(TIMES, st.integers(1, 3))
def test_however_late_the_agent_no_reward_is_lost(times, cycle):
    timing = Timing(cycle=cycle, **(times | {"update": "poisson(2)"}), blind=True)
    result = run(Experiment("garnet", "q-learning", 0.9, timing=timing), 80, trace=True)
    (trace,), (episodes,) = result.traces, result.episodes
    rewards = pick(trace, "move", "episode", "reward")
    returns = [
        np.polyval([r for e, r in rewards if e == episode + 1][::-1], 0.9) for episode in range(episodes)
    ]
    assert result.total_return[0] == pytest.approx(sum(returns))
