"""A small DQN with a common fault: it stores `terminated or truncated` as the end flag."""

import copy
import random

import gymnasium as gym
import numpy as np
import torch
from torch import nn

gamma, epsilon, batch_size = 0.99, 0.2, 64
env = gym.make("CartPole-v1")
online = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 2))
target = copy.deepcopy(online)
optimizer = torch.optim.Adam(online.parameters(), lr=1e-3)
memory = []


def learn():
    batch = zip(*random.sample(memory, batch_size), strict=True)
    states, actions, rewards, next_states, ends = (torch.tensor(np.array(each)).float() for each in batch)
    with torch.no_grad():
        targets = rewards + gamma * (1 - ends) * target(next_states).max(dim=1).values
    loss = nn.functional.smooth_l1_loss(online(states)[range(batch_size), actions.long()], targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


for _ in range(500):
    (state, _), done = env.reset(), False
    while not done:
        explores = random.random() < epsilon
        action = env.action_space.sample() if explores else int(online(torch.tensor(state)).argmax())
        next_state, reward, terminated, truncated, _ = env.step(action)
        done = terminated or truncated
        memory.append((state, action, reward, next_state, done))
        state = next_state
        if len(memory) >= batch_size:
            learn()
    target.load_state_dict(online.state_dict())
