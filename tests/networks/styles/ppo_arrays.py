import gymnasium as gym
import numpy as np
import torch
from torch import nn

gamma, gae_lambda, horizon, width = 0.97, 0.9, 40, 3
envs = [gym.make("CartPole-v1", max_episode_steps=60) for _ in range(width)]
critic = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 1))
optimizer = torch.optim.SGD(critic.parameters(), lr=0.01)
now = [env.reset()[0] for env in envs]
advantages = torch.zeros(horizon, width)
for _ in range(200):
    obs, finals = torch.zeros(horizon + 1, width, 4), torch.zeros(horizon, width, 4)
    rewards, terminals, ends = torch.zeros(3, horizon, width)
    for t in range(horizon):
        obs[t] = torch.tensor(np.array(now))
        for i, env in enumerate(envs):
            final, reward, terminated, truncated, _ = env.step(env.action_space.sample())
            finals[t, i], rewards[t, i] = torch.tensor(final), reward
            terminals[t, i], ends[t, i] = terminated, terminated or truncated
            now[i] = env.reset()[0] if terminated or truncated else final
    obs[horizon] = torch.tensor(np.array(now))
    with torch.no_grad():
        values, next_values = critic(obs).squeeze(-1), critic(finals).squeeze(-1)
    carry = 0
    for t in reversed(range(horizon)):
        delta = rewards[t] + gamma * (1 - terminals[t]) * next_values[t] - values[t]
        advantages[t] = carry = delta + gamma * gae_lambda * (1 - ends[t]) * carry
    returns = advantages + values[:-1]
    for rows in torch.cat([torch.randperm(horizon * width) for _ in range(2)]).split(30):
        new, old = critic(obs[:-1].reshape(-1, 4)[rows]).view(-1), values[:-1].reshape(-1)[rows]
        wanted, clipped = returns.reshape(-1)[rows], old + (new - old).clamp(-0.2, 0.2)
        optimizer.zero_grad()
        torch.max((new - wanted) ** 2, (clipped - wanted) ** 2).mean().backward()
        optimizer.step()
