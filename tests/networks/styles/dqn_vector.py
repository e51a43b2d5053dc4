import copy
from collections import deque

import gymnasium as gym
import numpy as np
import torch
from torch import nn


def train(discount=0.97, steps=2):
    envs = gym.vector.SyncVectorEnv([lambda: gym.make("CartPole-v1", max_episode_steps=60)] * 3)
    q = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 2))
    old_q, optimizer = copy.deepcopy(q), torch.optim.SGD(q.parameters(), lr=0.01)
    windows, rows = [deque() for _ in range(3)], []
    (obs, _), resets = envs.reset(), np.zeros(3, bool)
    for tick in range(5000):
        actions = envs.action_space.sample()
        next_obs, rewards, terminations, truncations, _ = envs.step(actions)
        for i in np.flatnonzero(~resets):
            window, is_over = windows[i], terminations[i] or truncations[i]
            window.append((obs[i], actions[i], rewards[i]))
            while len(window) >= (1 if is_over else steps):
                paid = sum(discount**k * reward for k, (_, _, reward) in enumerate(window))
                weight = 0.0 if terminations[i] else discount ** len(window)
                rows.append([*window[0][0], window[0][1], paid, weight, *next_obs[i]])
                window.popleft()
        obs, resets = next_obs, terminations | truncations
        if tick > 30:
            batch = torch.tensor([rows[i] for i in np.random.randint(len(rows), size=48)]).float()
            errors = batch[:, 5] + batch[:, 6] * old_q(batch[:, 7:]).amax(1)
            errors = errors - (q(batch[:, :4]) * nn.functional.one_hot(batch[:, 4].long(), 2)).sum(1)
            optimizer.zero_grad()
            (errors * errors).mean().backward()
            optimizer.step()
        if tick % 20 == 0:
            old_q = copy.deepcopy(q)


train()
