import gymnasium as gym
import torch
from torch import nn

GAMMA = 0.97
env = gym.make("CartPole-v1", max_episode_steps=60)
baseline = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 1))
optimizer = torch.optim.SGD(baseline.parameters(), lr=0.001)
for _ in range(1000):
    (state, _), values, rewards, done = env.reset(), [], [], False
    while not done:
        values.append(baseline(torch.tensor(state)))
        state, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        rewards.append(reward)
        done = terminated or truncated
    returns, later = [], 0.0
    for reward in rewards[::-1]:
        later = reward + GAMMA * later
        returns.insert(0, later)
    returns = torch.tensor(returns)
    losses = [nn.functional.smooth_l1_loss(v, g[None]) for v, g in zip(values, returns, strict=True)]
    optimizer.zero_grad()
    torch.stack(losses).sum().backward()
    optimizer.step()
