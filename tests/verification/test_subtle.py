"""Faults that sit close to a valid variant, each beside the correct code that it resembles."""

import random

import numpy as np
import pytest

from checks import verify

pytestmark = pytest.mark.slow


def sarsa(later_rate="epsilon", fade=1.0, start=0.0, swapped=False):
    def train(env, episodes, alpha, gamma, epsilon):
        q, actions = {}, range(env.action_space.n)
        weight = 1 - alpha if swapped else alpha

        def choose(state, rate):
            if random.random() < rate:
                return random.choice(actions)
            return max(actions, key=lambda action: q.get((state, action), start))

        for _ in range(episodes):
            state, _ = env.reset()
            action, ended = choose(state, epsilon), False
            while not ended:
                next_state, reward, terminated, truncated, _ = env.step(action)
                next_action = choose(next_state, epsilon if later_rate == "epsilon" else alpha)
                target = reward + gamma * q.get((next_state, next_action), start) * (not terminated)
                q[state, action] = (1 - weight) * q.get((state, action), start) + weight * target
                state, action, ended = next_state, next_action, terminated or truncated
            epsilon *= fade if reward > 0 else 1
        return q

    return train


def names(result):
    return {finding.name for finding in result.findings}


def test_alpha_passed_for_epsilon():
    assert verify(sarsa(), "sarsa").verdict == "pass"
    assert "other-setting-as-epsilon" in names(verify(sarsa(later_rate="alpha"), "sarsa"))


@pytest.mark.parametrize("seed", range(3))
def test_exploration_that_fades_only_on_success_is_not_accused(seed):
    assert verify(sarsa(fade=0.98), "sarsa", seed=seed).verdict == "pass"


def test_a_start_value_that_the_dict_never_stores_is_worked_out():
    right, wrong = (verify(sarsa(start=1.5, swapped=swapped), "sarsa") for swapped in (False, True))
    assert (right.verdict, right.level) == ("pass", "replay")
    assert (wrong.verdict, "step-size-reversed" in names(wrong)) == ("fail", True)


@pytest.mark.parametrize(("forgets", "verdict"), [(False, "pass"), (True, "fail")])
def test_a_policy_read_off_without_the_discount(forgets, verdict):
    def value_iteration(env, gamma):
        v = np.zeros(env.nS)

        def look(state, discount):
            rows = env.P[state].values()
            return [sum(p * (r + discount * v[s] * (not end)) for p, s, r, end in row) for row in rows]

        for _ in range(100):
            v[:] = [max(look(state, gamma)) for state in range(env.nS)]
        return v, np.array([np.argmax(look(state, 1 if forgets else gamma)) for state in range(env.nS)])

    assert verify(value_iteration, "value-iteration").verdict == verdict
