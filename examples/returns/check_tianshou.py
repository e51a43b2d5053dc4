"""Verify Tianshou's returns, which read a replay buffer, through adapters: pip install tianshou"""

import torch
from tianshou.algorithm import Algorithm
from tianshou.data import Batch, ReplayBuffer

import checks


def filled(rewards, terminated, truncated):
    """A buffer that holds the steps, and their indices."""
    buffer = ReplayBuffer(len(rewards) + 1)
    for t in range(len(rewards)):
        step = {"rew": float(rewards[t]), "terminated": terminated[t], "truncated": truncated[t]}
        buffer.add(Batch(obs=0, act=0, **step))
    return buffer, buffer.sample_indices(0)


def gae(rewards, values, next_values, terminated, truncated, gamma, lam):
    buffer, indices = filled(rewards, terminated, truncated)
    returns, advantages = Algorithm.compute_episodic_return(
        buffer[indices], buffer, indices, next_values, values, gamma, lam
    )
    return returns, advantages


def n_step(rewards, next_values, terminated, truncated, gamma, n):
    buffer, indices = filled(rewards, terminated, truncated)

    def target_q(buffer, last):
        return torch.as_tensor(next_values[last])

    return Algorithm.compute_nstep_return(buffer[indices], buffer, indices, target_q, gamma, n).returns


FUNCTIONS = [(gae, "gae"), (n_step, "n-step-return")]

if __name__ == "__main__":
    for function, kind in FUNCTIONS:
        print(checks.verify(function, kind), end="\n\n")
