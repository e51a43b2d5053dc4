import random
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv
from gymnasium.utils.env_checker import check_env

from mdps import InputError, from_gym, load, solve, to_gym


class Coin(gym.Env):
    """Says that heads has probability 0.5, and draws from the global generators."""

    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)

    def __init__(self, heads=0.5, random_start=False):
        self.P = {state: {0: [(0.5, 0, 0.0, False), (0.5, 1, 0.1, False)]} for state in (0, 1)}
        self.heads, self.random_start = heads, random_start

    def reset(self, seed=None, options=None):
        return random.randrange(2) if self.random_start else 1, {}

    def step(self, action):
        state = int(np.random.random() < self.heads)
        return state, np.float32(state / 10), False, False, {}


@pytest.mark.parametrize(
    ("name", "gamma", "value", "limit"),
    [
        ("FrozenLake-v1", 0.99, 0.5420259320, 100),
        ("FrozenLake-v1:max_episode_steps=7", 1, 14 / 17, 7),
        ("FrozenLake-v1:map_name=8x8,is_slippery=false", 0.9, 0.9**13, 100),
        ("FrozenLake-v1:desc=['SF','HG'],is_slippery=False", 0.5, 0.5, 100),
        ("CliffWalking-v1", 1, -13, None),
        ("Taxi-v4", 1, 7.93, 200),
    ],
)
def test_toy_text_values(name, gamma, value, limit):
    mdp = load(f"gym:{name}")
    assert solve(mdp, gamma).start_value == pytest.approx(value, abs=1e-9)
    assert mdp.time_limit == limit


def test_an_environments_name_makes_it_again(meaning):
    mdp = load(gym.make("FrozenLake-v1", desc=["SH", "FG"], max_episode_steps=9, render_mode="ansi"))
    assert mdp.name == "gym:FrozenLake-v1:max_episode_steps=9,desc=['SH', 'FG']"
    assert meaning(load(mdp.name)) == meaning(mdp)
    assert mdp.grid.cells.tolist() == [[0, 1], [2, 3]]


def test_an_edited_environment_does_not_take_the_originals_name():
    env = gym.make("FrozenLake-v1")
    env.unwrapped.P[0][0] = [(1.0, 15, 5.0, True)]
    assert load(env).name == "FrozenLakeEnv"


def test_the_users_environment_and_generators_are_left_alone():
    def play(look):
        env = gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1", map_name="8x8"))
        env.reset(seed=3)
        random.seed(3)
        np.random.seed(3)
        look(env), look(Coin())
        return [env.step(2)[0] for _ in range(9)], env.episode_count, random.random(), np.random.random()

    assert play(load) == play(id)


def test_nothing_is_drawn_during_the_check(monkeypatch):
    monkeypatch.setattr(FrozenLakeEnv, "render", pytest.fail)
    assert load(gym.make("FrozenLake-v1", render_mode="human")).n_states == 16
    assert load(gym.make("FrozenLake-v1", render_mode="rgb_array_list")).n_states == 16


class SecretlyFickle(TaxiEnv):
    def reset(self, **options):
        self.fickle_passenger = True
        return super().reset(**options)


@pytest.mark.skipif(
    not hasattr(TaxiEnv(), "fickle_passenger"), reason="this Gymnasium has no fickle passenger"
)
def test_a_fickle_passenger_is_refused():
    with pytest.raises(InputError, match="fickle passenger"):
        load("gym:Taxi-v4:fickle_passenger=true")
    with pytest.raises(InputError, match="which the table P does not list"):
        load(SecretlyFickle())


def changed(env, **attributes):
    vars(env).update(attributes)
    return env


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            lambda: gym.wrappers.TransformReward(FrozenLakeEnv(), lambda r: 2 * r),
            "reward 2 and terminated=True",
        ),
        (lambda: Coin(heads=0.7), "but the table gives that probability 0.5"),
        (lambda: Coin(random_start=True), "set its initial_state_distrib"),
        (lambda: changed(Coin(), initial_state_distrib=[1, 0]), "reset gave state 1, which is not"),
        (lambda: changed(Coin(), initial_state_distrib=[0.5, 0.5]), "reset gave state . in"),
        (lambda: changed(Coin(), step=lambda action: (0, 0.0, False, {})), "cannot run the environment"),
        (lambda: changed(Coin(), lock=threading.Lock()), "cannot copy"),
        (lambda: "gym:CartPole-v1", "no transition table"),
        (lambda: "gym:FrozenLak-v1", "FrozenLake"),
        (lambda: "gym:FrozenLake-v1:slippery=false", "slippery"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(InputError, match=message):
        load(source())


def test_the_start_is_found_by_resetting_or_is_given():
    assert load(Coin()).start.tolist() == [0, 1]
    assert from_gym(Coin(random_start=True), start=[0.5, 0.5]).start.tolist() == [0.5, 0.5]


def test_another_start_replaces_the_environments_own():
    mdp = from_gym(gym.make("FrozenLake-v1", is_slippery=False), start=14)
    assert (solve(mdp, 0.5).start_value, mdp.name) == (pytest.approx(1), "FrozenLakeEnv")
    assert from_gym(gym.make("Blackjack-v1"), start=(13, 2, 1)).start.max() == 1
    with pytest.raises(InputError, match="the start 16 is not a state"):
        from_gym(FrozenLakeEnv(), start=16)


class Ladder(gym.Env):
    """Three rungs and two actions, both numbered from `first`."""

    def __init__(self, first):
        self.observation_space = gym.spaces.Discrete(3, start=first)
        self.action_space = gym.spaces.Discrete(2, start=first)
        self.first, top = first, first + 2
        self.P = {
            s: {first: [(1.0, s, -1.0, False)], first + 1: [(1.0, min(s + 1, top), -1.0, s == top)]}
            for s in range(first, top + 1)
        }

    def reset(self, seed=None, options=None):
        self.state = self.first
        return self.state, {}

    def step(self, action):
        _, self.state, reward, terminated = self.P[self.state][action][0]
        return self.state, reward, terminated, False, {}


@pytest.mark.parametrize(("first", "starts"), [(1, None), (1, [1, 0, 0]), (1, [0, 1, 0, 0]), (-1, [1, 0, 0])])
def test_spaces_need_not_start_at_0(first, starts):
    mdp = load(changed(Ladder(first), initial_state_distrib=starts))
    assert (mdp.states[0], mdp.actions) == (str(first), (str(first), str(first + 1)))
    assert solve(mdp, 1).v == pytest.approx([-3, -2, -1])
    assert solve(from_gym(Ladder(first), start=first + 1), 1).start_value == pytest.approx(-2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["garnet", "gambler:goal=9", "maximization-bias", "gym:FrozenLake-v1"])
def test_an_exported_environment_passes_both_checks_and_keeps_the_values(name):
    mdp = load(name)
    check_env(to_gym(mdp))
    again = load(to_gym(mdp))
    assert solve(again, 0.9).v == pytest.approx(solve(mdp, 0.9).v)
    assert again.time_limit == mdp.time_limit


def test_an_exported_environment_truncates_at_the_time_limit():
    env = to_gym(load("gym:CliffWalking-v1:max_episode_steps=3"))
    env.reset()
    assert [env.step(3)[2:4] for _ in range(3)] == [(False, False), (False, False), (False, True)]


def test_a_word_is_not_taken_for_true():
    with pytest.raises(InputError, match="is_slippery must be true or false"):
        load("gym:FrozenLake-v1:is_slippery=no")
