"""stable-baselines3 as it comes. Name the algorithm after `--`: dqn, n-step-dqn, a2c, ppo, td3 or sac."""

import sys

from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env

ALGORITHMS = {
    "dqn": lambda: DQN("MlpPolicy", "CartPole-v1"),
    "n-step-dqn": lambda: DQN("MlpPolicy", "CartPole-v1", n_steps=3),
    "a2c": lambda: A2C("MlpPolicy", make_vec_env("CartPole-v1", n_envs=4)),
    "ppo": lambda: PPO("MlpPolicy", "CartPole-v1"),
    "td3": lambda: TD3("MlpPolicy", "Pendulum-v1"),
    "sac": lambda: SAC("MlpPolicy", "Pendulum-v1"),
}
ALGORITHMS[sys.argv[1]]().learn(100_000)
