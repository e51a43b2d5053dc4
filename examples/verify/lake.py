"""Q-learning on the 8x8 FrozenLake, with one common bug. docs/tutorial.md finds it."""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

env = gym.make("FrozenLake8x8-v1")
alpha, gamma, epsilon = 0.1, 0.99, 0.2
rng = np.random.default_rng(0)
q = np.zeros((env.observation_space.n, env.action_space.n))
wins = []

for _ in range(100_000):
    state, _ = env.reset()
    done = False
    while not done:
        if rng.random() < epsilon:
            action = env.action_space.sample()
        else:
            action = rng.choice(np.flatnonzero(q[state] == q[state].max()))
        next_state, reward, terminated, truncated, _ = env.step(action)
        done = terminated or truncated
        target = reward if done else reward + gamma * q[next_state].max()
        q[state, action] += alpha * (target - q[state, action])
        state = next_state
    wins.append(reward)

np.save("q.npy", q)
plt.plot(np.convolve(wins, np.ones(1000) / 1000, "valid"))
plt.show()
