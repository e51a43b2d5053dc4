"""Two agents of the usual shapes, and the adapters that let tdcheck run them."""

import random
from collections import defaultdict

from checks.verification import read_table


class QAgent:
    """Chooses and learns in separate calls."""

    def __init__(self, n_actions, lr, discount, eps):
        self.q = defaultdict(lambda: [0.0] * n_actions)
        self.lr, self.discount, self.eps = lr, discount, eps

    def act(self, state):
        row = self.q[state]
        return random.randrange(len(row)) if random.random() < self.eps else row.index(max(row))

    def learn(self, state, action, next_state, reward, done):
        target = reward if done else reward + self.discount * max(self.q[next_state])
        self.q[state][action] += self.lr * (target - self.q[state][action])


class Adapter:
    def __init__(self, setup):
        self.agent = QAgent(setup.n_actions, setup.alpha, setup.gamma, setup.epsilon)
        self.choose, self.shape = self.agent.act, (setup.n_states, setup.n_actions)

    def update(self, step):
        self.agent.learn(step.state, step.action, step.next_state, step.reward, step.terminated)

    def table(self):
        return read_table(self.agent.q, *self.shape)


class SarsaAgent(QAgent):
    """Learns from the last step and chooses the next action in one call."""

    def step(self, state, action, reward, next_state, done):
        next_action = self.act(next_state)
        target = reward if done else reward + self.discount * self.q[next_state][next_action]
        self.q[state][action] += self.lr * (target - self.q[state][action])
        return next_action


class FusedAdapter(Adapter):
    fused = True  # call update first: that is where this agent picks its next action

    def __init__(self, setup):
        self.agent = SarsaAgent(setup.n_actions, setup.alpha, setup.gamma, setup.epsilon)
        self.picked, self.shape = {}, (setup.n_states, setup.n_actions)

    def choose(self, state):
        return self.picked.pop(state) if state in self.picked else self.agent.act(state)

    def update(self, step):
        action = self.agent.step(step.state, step.action, step.reward, step.next_state, step.terminated)
        self.picked = {} if step.terminated or step.truncated else {step.next_state: action}
