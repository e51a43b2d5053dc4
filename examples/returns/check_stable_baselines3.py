"""Verify a buffer through an adapter: pip install stable-baselines3"""

import torch
from gymnasium.spaces import Discrete
from stable_baselines3.common.buffers import RolloutBuffer

import checks


def gae(rewards, values, episode_starts, last_values, dones, gamma, lam):
    steps, envs = rewards.shape
    buffer = RolloutBuffer(steps, Discrete(1), Discrete(1), "cpu", gae_lambda=lam, gamma=gamma, n_envs=envs)
    buffer.rewards[:], buffer.values[:], buffer.episode_starts[:] = rewards, values, episode_starts
    buffer.compute_returns_and_advantage(torch.as_tensor(last_values), dones)
    return buffer.advantages, buffer.returns


FUNCTIONS = [(gae, "gae")]

if __name__ == "__main__":
    for function, kind in FUNCTIONS:
        print(checks.verify(function, kind), end="\n\n")
