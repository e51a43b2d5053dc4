import copy
import random
from collections import deque

import gymnasium as gym
import numpy as np
import torch
from torch import nn


class Dueling(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.value, self.advantage = nn.Linear(4, 16), nn.Linear(16, 1), nn.Linear(16, 2)

    def forward(self, states):
        features = torch.tanh(self.body(states))
        advantages = self.advantage(features)
        return self.value(features) + advantages - advantages.mean(1, keepdim=True)


class Agent:
    def __init__(self, gamma=0.97, n=3):
        self.gamma, self.n, self.window, self.memory = gamma, n, deque(), []
        self.online = Dueling()
        self.target = copy.deepcopy(self.online)
        self.optimizer = torch.optim.SGD(self.online.parameters(), lr=0.01)

    def remember(self, state, action, reward, next_state, terminated, truncated):
        self.window.append((state, action, reward))
        while len(self.window) == self.n or (self.window and (terminated or truncated)):
            paid = sum(self.gamma**k * each[2] for k, each in enumerate(self.window))
            discount = self.gamma ** len(self.window) * (not terminated)
            first_state, first_action, _ = self.window.popleft()
            self.memory.append((first_state, [first_action], [paid], next_state, [discount]))

    def learn(self):
        batch = zip(*random.choices(self.memory, k=64), strict=True)
        states, actions, paid, lasts, discounts = (torch.tensor(np.array(x)).float() for x in batch)
        with torch.no_grad():
            picks = self.online.forward(lasts).argmax(1, keepdim=True)
            targets = paid + discounts * self.target.forward(lasts).gather(1, picks)
        predictions = self.online.forward(states).gather(1, actions.long())
        losses = nn.SmoothL1Loss(reduction="none")(predictions, targets)
        self.optimizer.zero_grad()
        (torch.rand(64, 1) * losses).mean().backward()
        self.optimizer.step()
        self.blend()

    def blend(self):
        for slow, fast in zip(self.target.parameters(), self.online.parameters(), strict=True):
            slow.data.lerp_(fast.data, 0.05)


def main():
    env, agent = gym.make("CartPole-v1", max_episode_steps=60), Agent()
    for _ in range(1000):
        state, _ = env.reset(seed=3)
        terminated = truncated = False
        while not (terminated or truncated):
            action = random.randrange(2)
            next_state, reward, terminated, truncated, _ = env.step(action)
            agent.remember(state, action, reward, next_state, terminated, truncated)
            state = next_state
            if len(agent.memory) > 100 and random.random() < 0.25:
                agent.learn()


main()
