"""Whole programs, written as people write them, and what the tests ask of a result."""

import pytest

LAKE = """
import gymnasium as gym
import numpy as np

env = gym.make("FrozenLake-v1")
Q = np.zeros((16, 4))
alpha, gamma, epsilon = 0.3, 0.9, 0.25
for episode in range(10**9):
    s, _ = env.reset()
    while True:
        a = env.action_space.sample() if np.random.rand() < epsilon else int(Q[s].argmax())
        s2, r, terminated, truncated, _ = env.step(a)
        Q[s, a] += alpha * (r + gamma * Q[s2].max() * (not terminated) - Q[s, a])
        s = s2
        if terminated or truncated:
            break
"""

CORRIDOR = """
import random
from dataclasses import dataclass

@dataclass
class Settings:
    lr: float = 0.25
    discount: float = 0.8
    eps: float = 0.3

class Corridor:
    def reset(self):
        self.room = "a"
        return self.room

    def step(self, move):
        place = "abcde".index(self.room) + (1 if move == "on" and random.random() < 0.8 else -1)
        self.room = "abcde"[max(0, place)]
        return self.room, -1, self.room == "e"

class Walker:
    def __init__(self, settings):
        self.settings, self.notes = settings, {}

    def value(self, room, move):
        return self.notes.get((room, move), 0.0)

    def pick(self, room):
        if random.random() < self.settings.eps:
            return random.choice(["on", "back"])
        return max(["on", "back"], key=lambda move: self.value(room, move))

    def learn(self, room, move, reward, after, then, done):
        target = reward if done else reward + self.settings.discount * self.value(after, then)
        self.notes[room, move] = self.value(room, move) + self.settings.lr * (target - self.value(room, move))

if __name__ == "__main__":
    world, walker = Corridor(), Walker(Settings())
    while True:
        room, done = world.reset(), False
        move = walker.pick(room)
        while not done:
            after, reward, done = world.step(move)
            then = walker.pick(after)
            walker.learn(room, move, reward, after, then, done)
            room, move = after, then
"""

CARDS = """
from collections import defaultdict
import gym
import numpy as np

env = gym.make("Blackjack-v0")
gamma = 0.9
V, returns = defaultdict(float), defaultdict(list)
for game in range(500_000):
    hand, over, played = env.reset(), False, []
    while not over:
        after, reward, over, _ = env.step(int(hand[0] < 18))
        played.append((hand, reward))
        hand = after
    G = 0
    for t in reversed(range(len(played))):
        hand, reward = played[t]
        G = reward + gamma * G
        if hand not in [seen for seen, _ in played[:t]]:
            returns[hand].append(G)
            V[hand] = np.mean(returns[hand])
"""

OFF_POLICY = """
import gymnasium as gym, numpy as np
from collections import defaultdict
env, gamma = gym.make("Blackjack-v1"), 0.9
Q, C = defaultdict(lambda: np.zeros(2)), defaultdict(float)
while True:
    (s, _), played, over = env.reset(), [], False
    while not over:
        a = np.random.randint(2)
        s2, r, over, _, _ = env.step(a)
        played.append((s, a, r))
        s = s2
    G, W = 0, 1
    for s, a, r in reversed(played):
        G = r + gamma * G
        C[s, a] += W
        Q[s][a] += W / C[s, a] * (G - Q[s][a])
        if a != Q[s].argmax():
            break
        W /= 0.5
"""

POLE = """
import gymnasium as gym
import numpy as np

env = gym.make("CartPole-v1")
Q = np.zeros((5, 5, 2))
LEARNING_RATE, DISCOUNT, EPSILON = 0.2, 0.95, 0.3

def binned(seen):
    return int(np.digitize(seen[2], [-0.1, -0.02, 0.02, 0.1])), int(np.digitize(seen[3], [-1, -0.2, 0.2, 1]))

for episode in range(50_000):
    state, done = binned(env.reset()[0]), False
    while not done:
        action = np.random.randint(2) if np.random.random() < EPSILON else int(np.argmax(Q[state]))
        seen, reward, terminated, truncated, _ = env.step(action)
        ahead = 0 if terminated else Q[binned(seen)].max()
        Q[state][action] += LEARNING_RATE * (reward + DISCOUNT * ahead - Q[state][action])
        state, done = binned(seen), terminated or truncated
"""

# With no mask. The goal is at 0.5, inside the last bin but one.
CAR = (
    POLE.replace("CartPole-v1", "MountainCar-v0")
    .replace("0 if terminated else ", "")
    .replace("(5, 5, 2)", "(5, 5, 3)")
    .replace("randint(2)", "randint(3)")
    .replace("seen[2], [-0.1, -0.02, 0.02, 0.1]", "seen[0], [-0.7, -0.3, 0.2, 0.55]")
    .replace("seen[3], [-1, -0.2, 0.2, 1]", "seen[1], [-0.02, -0.005, 0, 0.002]")
)

INLINE = """
import random

Q = [[0.0, 0.0] for _ in range(6)]
alpha, gamma = 0.4, 0.9
for episode in range(10**9):
    here = 0
    while here != 5:
        move = random.randrange(2)
        there = max(0, here + (1 if move else -1))
        reward = 3 if there == 5 else -0.5
        Q[here][move] += alpha * (reward + gamma * max(Q[there]) - Q[here][move])
        here = there
"""


def names(result, kind=None):
    return [found.name for found in result.findings if kind in (None, found.kind)]


def faults(result):
    """Their names, having checked that each example's sums are true and differ."""
    for found in result.findings:
        if found.kind == "fault":
            assert found.file and found.line, found
        if (example := found.example) and example.expected is not None:
            assert example.expected != example.observed
            sums = (
                (example.expected_arithmetic, example.expected),
                (example.observed_arithmetic, example.observed),
            )
            for arithmetic, value in sums:
                if arithmetic:  # Each number in it is printed to six digits.
                    assert eval(arithmetic) == pytest.approx(value, rel=1e-3, abs=2e-3), example
    return names(result, "fault")
