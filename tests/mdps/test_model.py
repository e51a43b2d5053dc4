import re
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings

from mdps import MDP, Grid, InputError, as_policy, uniform_policy
from tests.strategies import small_mdps

GOOD = {
    "state": [0, 0, 1],
    "action": 0,
    "next_state": [1, 2, 2],
    "probability": [0.25, 0.75, 1],
    "reward": [1, 2, 3],
    "states": 3,
    "actions": 2,
}


def build(**changes):
    return MDP.from_outcomes(**GOOD | changes)


def test_a_state_without_outcomes_is_terminal_and_entering_it_terminates():
    mdp = build()
    assert mdp.terminal.tolist() == [False, False, True]
    assert mdp.outcomes(0, 0) == [(0.25, 1, 1.0, False), (0.75, 2, 2.0, True)]
    assert mdp.outcomes(0, 1) == []


def test_the_table_is_its_own_and_read_only():
    reward = np.array([1.0, 2, 3])
    mdp = build(reward=reward)
    reward[0] = 9
    assert mdp.reward[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        mdp.reward[0] = 9


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"probability": [0.25, 0.65, 1]}, "state 0, action 0: probabilities sum to 0.9, not 1"),
        ({"probability": [0.25, 0.749999, 1]}, "sum to 0.999999"),
        ({"probability": [0.25, 0.75, 0]}, "state 1, action 0: probabilities sum to 0,"),
        ({"probability": [-0.25, 1.25, 1]}, "probability is -0.25"),
        ({"probability": [np.nan, 0.75, 1]}, "probability is nan"),
        ({"reward": [1, np.inf, 3]}, "reward is inf"),
        ({"reward": ["a", "b", "c"]}, "reward must hold real numbers"),
        ({"reward": [1, 2]}, "reward (2,)"),
        ({"terminated": [0, 0.5, 1]}, "terminated is 0.5"),
        ({"next_state": [1, 10**12, 2]}, "entry 1: next_state is 1000000000000"),
        ({"next_state": [1, 10**30, 2]}, "next_state is 1e+30"),
        ({"next_state": [1, -1, 2]}, "next_state is -1"),
        ({"state": [0, 0.5, 1]}, "state is 0.5"),
        ({"action": 2}, "action is 2, not an index from 0 to 1"),
        ({"states": 10**12}, "too large"),
        ({"states": 10**6, "actions": 10**6}, "state-action pairs"),
        ({"states": 2.5}, "number of states"),
        ({"states": ["a", "b", "a"]}, "two states have the label 'a'"),
        ({"start": 3}, "start is 3"),
        ({"start": 2}, "cannot start in state 2"),
        ({"start": [0.5, 0.4, 0]}, "sum to 0.9"),
        ({"start": [1.5, -0.5, 0]}, "1.5 is not a probability"),
        ({"start": [1, 0]}, "start has shape (2,)"),
        ({"time_limit": 0}, "time limit"),
        ({"grid": Grid(np.array([[0, 7]]), ((0, 1), (0, -1)))}, "grid cell is 7"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        build(**changes)


def test_single_precision_probabilities_are_rescaled():
    thirds = np.full(3, 1 / 3, dtype=np.float32)
    mdp = MDP.from_outcomes(0, 0, [0, 1, 2], thirds, 0, states=3, actions=3, start=[1, 0, 0])
    assert mdp.probability == pytest.approx(1 / 3, abs=1e-15)
    grid = MDP.from_outcomes(0, [0, 1, 2], 0, 1, 0, states=1, actions=3)
    assert as_policy(grid, thirds[None]) == pytest.approx(1 / 3, abs=1e-15)


@pytest.mark.parametrize("threshold", [0, 10**6])
@settings(max_examples=25)
@given(small_mdps())
def test_reachable_states_are_the_closure_of_the_starts(threshold, mdp):
    first_only = as_policy(mdp, mdp.available.argmax(axis=1))
    for policy in (None, first_only):
        taken = (uniform_policy(mdp) if policy is None else policy) > 0
        reached = set(np.flatnonzero(mdp.start))
        for _ in mdp.states:
            pairs = [(s, a) for s in reached for a in np.flatnonzero(taken[s])]
            reached |= {to for pair in pairs for _, to, _, end in mdp.outcomes(*pair) if not end}
        with patch("mdps.model.SEARCH_IN_PYTHON", threshold):
            assert set(np.flatnonzero(mdp.reachable(policy))) == reached
