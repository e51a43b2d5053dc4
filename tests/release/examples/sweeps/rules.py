"""A rule of your own is a function that gives the target of a step that did not terminate."""

import math

SHARPNESS = 5.0


def mellow(q, reward, discount, next_state, next_action):
    """Q-learning with the maximum softened to a logarithm of a mean of exponentials."""
    values = [value for value in q[next_state] if value > -math.inf]
    best = max(values)
    mean = sum(math.exp(SHARPNESS * (value - best)) for value in values) / len(values)
    return reward + discount * (best + math.log(mean) / SHARPNESS)
