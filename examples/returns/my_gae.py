"""GAE for vector environments, twice: with a common fault, and mended."""

import numpy as np


def compute_gae(rewards, values, next_values, terminated, truncated, gamma=0.99, lam=0.95):
    done = terminated | truncated
    deltas = rewards + gamma * ~done * next_values - values
    advantages = np.zeros_like(rewards)
    carry = 0.0
    for t in reversed(range(len(rewards))):
        carry = deltas[t] + gamma * lam * ~done[t] * carry
        advantages[t] = carry
    return advantages


def mended_gae(rewards, values, next_values, terminated, truncated, gamma=0.99, lam=0.95):
    done = terminated | truncated
    deltas = rewards + gamma * ~terminated * next_values - values
    advantages = np.zeros_like(rewards)
    carry = 0.0
    for t in reversed(range(len(rewards))):
        carry = deltas[t] + gamma * lam * ~done[t] * carry
        advantages[t] = carry
    return advantages
