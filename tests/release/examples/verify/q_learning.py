import numpy as np


def train(env, episodes, alpha, gamma, epsilon):
    q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        state, _ = env.reset()
        done = False
        while not done:
            action = env.action_space.sample() if np.random.random() < epsilon else q[state].argmax()
            next_state, reward, terminated, truncated, _ = env.step(action)
            done = terminated or truncated
            target = reward if terminated else reward + gamma * q[next_state].max()
            q[state, action] += alpha * (target - q[state, action])
            state = next_state
    return q
