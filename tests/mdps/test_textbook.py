"""Blackjack, the Dyna maze and the long walk, against Sutton and Barto (2018) and against Gymnasium."""

import gymnasium as gym
import numpy as np
import pytest

import mdps
from mdps.environments import agreement


def stick_from(mdp, total):
    hits = [label != "end" and int(label[1:].split(",")[0]) < total for label in mdp.states]
    return np.eye(2)[np.array(hits, dtype=int)] * mdp.available


@pytest.mark.parametrize("source", ["blackjack", "gym:Blackjack-v1"])
def test_the_value_of_example_5_4(source):
    mdp = mdps.load(source)
    v = mdps.evaluate(mdp, stick_from(mdp, 20), 1).v
    # The book's -0.27726 is the mean of 10⁸ episodes, with a standard error of 10⁻⁴.
    assert v[mdp.states.index("(13, 2, 1)")] == pytest.approx(-0.27726, abs=1e-4)


def test_a_natural_draws_only_with_another():
    mdp = mdps.load("blackjack")
    v = dict(zip(mdp.states, mdps.solve(mdp, 1).v, strict=True))
    naturals = [v[f"(21, {showing}, 1) natural"] for showing in (1, 5, 10)]
    assert naturals == pytest.approx([9 / 13, 1, 12 / 13])
    assert v["(21, 5, 1)"] < 0.9


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", ":sab=false", ":sab=false,natural=true"])
def test_every_rule_of_blackjack_agrees_with_long_play(options, monkeypatch):
    monkeypatch.setattr(agreement, "STEPS", 40_000)
    mdp = mdps.load(f"gym:Blackjack-v1{options}")
    assert mdp.reward.max() == (1.5 if "natural" in options else 1)


def test_blackjack_under_a_wrapper_that_changes_it_is_refused():
    env = gym.make("Blackjack-v1")
    assert mdps.from_gym(env).name == "gym:Blackjack-v1"
    with pytest.raises(mdps.InputError, match="wrapper"):
        mdps.from_gym(gym.wrappers.TransformReward(env, lambda reward: 2 * reward))


def test_the_dyna_maze():
    mdp = mdps.load("dyna-maze")
    assert mdp.n_states == 47
    assert mdps.solve(mdp, 0.95).start_value == pytest.approx(0.95**13)


def test_the_19_state_walk():
    v = mdps.solve(mdps.load("random-walk:states=19,left=-1"), 1).v
    assert v[1:-1] == pytest.approx((np.arange(1, 20) - 10) / 10, abs=1e-8)
