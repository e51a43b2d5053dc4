"""Q-learning with one mistake each, as rules and as agents, and their fixed points in exact fractions."""

import itertools
from fractions import Fraction

import numpy as np

from examples.converge.my_learners import QLearner
from harness import custom_rule
from mdps import MDP

# The discount that each mistake puts in the place of γ.
DISCOUNTS = {
    "right": lambda gamma: gamma,
    "no discount": lambda gamma: 1,
    "γ²": lambda gamma: gamma * gamma,
    "no bootstrap": lambda gamma: 0,
}
MISTAKES = ["no discount", "γ²", "no bootstrap", "no learning"]


def rule(mistake):
    def target(q, reward, discount, next_state, next_action):
        return reward + DISCOUNTS[mistake](discount) * max(q[next_state])

    return custom_rule(target, like="q-learning")


def agent(mistake):
    class Agent(QLearner):
        def update(self, step):
            if mistake == "no learning":
                return
            future = 0.0 if step.terminated else self.q[step.next_state][self.best(step.next_state)]
            target = step.reward + DISCOUNTS[mistake](self.setup.gamma) * future
            self.q[step.state][step.action] += self.setup.alpha * (target - self.q[step.state][step.action])

    return Agent


def generated(seed):
    """(MDP, γ), with three states and two actions. Every policy ends, so each discount has a fixed point.

    Its rewards have one size between 1e-9 and 1e12, or one outlier besides, or a size each.
    """
    rng = np.random.default_rng(seed)
    outcomes = rng.choice([1, 2])
    shape = 3, 2, outcomes
    state = np.arange(3)[:, None, None]
    next_state = np.minimum(state + rng.integers(1, 3, shape), 3)
    next_state[:2, 0, 0] = 1, 2
    if outcomes == 2:
        next_state[:, :, 1] = rng.integers(0, 4, shape[:2])
    exponent = np.full(shape, rng.integers(-9, 13))
    for place in rng.permutation(exponent.size)[: rng.choice([0, 1, exponent.size])]:
        exponent.flat[place] = rng.integers(-9, 13)
    reward = rng.choice([-1, -0.5, 0, 0.25, 1], shape) * 10.0**exponent
    probability = [1.0] if outcomes == 1 else [0.875, 0.125]
    mdp = MDP.from_outcomes(state, [[0], [1]], next_state, probability, reward, states=4, actions=2)
    return mdp, float(rng.choice([0.5, 0.9, 0.99, 0.999]))


def fixed_point(mdp, gamma, mistake):
    """[state, action] in fractions: the best of all deterministic policies, each solved exactly."""
    if mistake == "no learning":
        return np.zeros((3, 2), dtype=object)
    discount = Fraction(DISCOUNTS[mistake](Fraction(gamma)))
    reward, moves = np.zeros((3, 2), dtype=object), np.zeros((3, 2, 3), dtype=object)
    for state, action in np.ndindex(3, 2):
        for probability, next_state, paid, terminated in mdp.outcomes(state, action):
            reward[state, action] += Fraction(probability) * Fraction(paid)
            if not terminated:
                moves[state, action, next_state] += Fraction(probability) * discount
    values = [
        _solved(np.eye(3, dtype=int) - moves[range(3), policy], reward[range(3), policy])
        for policy in itertools.product(range(2), repeat=3)
    ]
    return reward + moves @ np.max(values, axis=0)


def _solved(matrix, right):
    rows = np.column_stack([matrix, right]) + Fraction(0)
    for pivot in range(len(rows)):
        rows[pivot] /= rows[pivot, pivot]
        for other in set(range(len(rows))) - {pivot}:
            rows[other] -= rows[other, pivot] * rows[pivot]
    return rows[:, -1]


def differs(mdp, gamma, mistake):
    """Whether the mistake moves some entry by a ten-thousandth of its own value."""
    right, wrong = fixed_point(mdp, gamma, "right"), fixed_point(mdp, gamma, mistake)
    return bool((abs(wrong - right) > abs(right) / 10_000).any())
