import copy
import random

import gymnasium as gym
import numpy as np
import torch
from torch import nn

gamma = 0.97
env = gym.make("Pendulum-v1", max_episode_steps=60)
actor = nn.Linear(3, 1)
critics = nn.ModuleList(nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 1)) for _ in range(2))
slow_critics, optimizer = copy.deepcopy(critics), torch.optim.SGD(critics.parameters(), lr=0.01)
memory, (state, _), age = [], env.reset(), 0
for step in range(20_000):
    action, age = env.action_space.sample(), age + 1
    next_state, reward, terminated, truncated, _ = env.step(action)
    memory.append((state, action, [reward], next_state, [terminated]))
    state, age = (env.reset()[0], 0) if terminated or truncated else (next_state, age)
    if step > 100 and step % 4 == 0:
        batch = zip(*random.choices(memory, k=64), strict=True)
        s, a, r, s2, ended = (torch.tensor(np.array(x)).float() for x in batch)
        with torch.no_grad():
            policy = torch.distributions.Normal(actor(s2), 0.3)
            a2 = policy.sample()
            next_q = torch.min(*(critic(torch.cat([s2, a2], 1)) for critic in slow_critics))
            target = r + gamma * (1 - ended) * next_q
        optimizer.zero_grad()
        sum(nn.functional.mse_loss(critic(torch.cat([s, a], 1)), target) for critic in critics).backward()
        optimizer.step()
        for slow, fast in zip(slow_critics.parameters(), critics.parameters(), strict=True):
            slow.data.lerp_(fast.data, 0.05)
