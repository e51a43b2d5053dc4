"""A rule and an agent of your own, for `tdcheck converge` and `tdcheck timing`."""

import numpy as np


def best_next(q, reward, discount, next_state, next_action):
    """A rule is just its target. This one is Q-learning's."""
    return reward + discount * max(q[next_state])


def average_next(q, reward, discount, next_state, next_action):
    """Not Q-learning: it learns the values of acting at random."""
    return reward + discount * sum(q[next_state]) / len(q[next_state])


class QLearner:
    """An agent owns its table, its choices and its updates."""

    def __init__(self, setup):
        self.setup, self.rng = setup, np.random.default_rng(setup.seed)
        self.q = [[0.0] * setup.n_actions for _ in range(setup.n_states)]
        self.actions = [np.flatnonzero(row).tolist() for row in setup.available]

    def best(self, state):
        return max(self.actions[state], key=self.q[state].__getitem__)

    def choose(self, state):
        if self.rng.random() < self.setup.epsilon:
            return self.actions[state][int(self.rng.random() * len(self.actions[state]))]
        return self.best(state)

    def update(self, step):
        future = 0.0 if step.terminated else self.q[step.next_state][self.best(step.next_state)]
        row = self.q[step.state]
        row[step.action] += self.setup.alpha * (step.reward + self.setup.gamma * future - row[step.action])

    def table(self):
        return self.q
