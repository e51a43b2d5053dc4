import gymnasium as gym
import torch
from torch import nn


class ActorCritic(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.actor, self.critic = nn.Linear(4, 16), nn.Linear(16, 2), nn.Linear(16, 1)

    def policy(self, state):
        return torch.distributions.Categorical(logits=self.actor(self.body(torch.tensor(state)).tanh()))

    def v(self, state):
        return self.critic(self.body(torch.tensor(state)).tanh())[0]


def lambda_returns(steps, gamma, lam):
    returns, later = [], steps[-1][1]
    for reward, next_value, terminated, truncated in reversed(steps):
        onward = next_value if truncated else (1 - lam) * next_value + lam * later
        later = reward + gamma * onward * (not terminated)
        returns.insert(0, later)
    return torch.stack(returns)


def run(config):
    env, model = gym.make("CartPole-v1", max_episode_steps=60), ActorCritic()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    state, _ = env.reset()
    for _ in range(1000):
        steps, values, log_chances = [], [], []
        for _ in range(16):
            policy = model.policy(state)
            action = policy.sample()
            values.append(model.v(state))
            log_chances.append(policy.log_prob(action))
            state, reward, terminated, truncated, _ = env.step(int(action))
            steps.append((reward, model.v(state).detach(), terminated, truncated))
            if terminated or truncated:
                state, _ = env.reset()
        returns = lambda_returns(steps, config["gamma"], config["lam"])
        advantages = returns - torch.stack(values)
        loss = advantages.pow(2).mean() - (torch.stack(log_chances) * advantages.detach()).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


run({"gamma": 0.97, "lam": 0.9})
