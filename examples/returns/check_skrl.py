"""Verify the GAE of skrl's PPO, under both values of `time_limit_bootstrap`: pip install skrl"""

import torch
from skrl.agents.torch.ppo.ppo import compute_gae

import checks


def with_time_limit_bootstrap(rewards, values, last_values, final_values, terminated, truncated, gamma, lam):
    """With this option on, the agent adds the final observation's value to the reward as it stores a step."""
    returns, advantages = compute_gae(
        rewards=rewards + gamma * torch.where(truncated, final_values, 0),
        terminated=terminated,
        truncated=truncated,
        values=values,
        last_values=last_values,
        discount_factor=gamma,
        lambda_coefficient=lam,
        time_limit_bootstrap=True,
    )
    return returns, advantages


FUNCTIONS = [(compute_gae, "gae"), (with_time_limit_bootstrap, "gae")]

if __name__ == "__main__":
    for function, kind in FUNCTIONS:
        print(checks.verify(function, kind), end="\n\n")
