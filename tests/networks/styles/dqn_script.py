import random

import gymnasium as gym
import numpy as np
import torch
from torch import nn

gamma = 0.97
env = gym.make("CartPole-v1", max_episode_steps=60)
online = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 2))
frozen = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 2))
frozen.load_state_dict(online.state_dict())
optimizer = torch.optim.SGD(online.parameters(), lr=0.01)
memory = []
state, _ = env.reset()
for step in range(20_000):
    action = env.action_space.sample() if random.random() < 0.7 else int(online(torch.tensor(state)).argmax())
    next_state, reward, terminated, truncated, _ = env.step(action)
    following = env.reset()[0] if terminated or truncated else next_state
    memory.append((state, action, reward, next_state, terminated))
    state = following
    if step > 100 and step % 4 == 0:
        s, a, r, s2, ended = (torch.tensor(np.array(x)) for x in zip(*random.sample(memory, 64), strict=True))
        best = frozen(s2).max(1).values.detach()
        target = r.float() + gamma * (1 - ended.float()) * best
        loss = nn.functional.mse_loss(online(s).gather(1, a[:, None]).squeeze(1), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    if step % 50 == 0:
        frozen.load_state_dict(online.state_dict())
