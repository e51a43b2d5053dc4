"""rlberry-scool's learners. It pins an old Gymnasium, so install tdcheck after it.

pip install rlberry-scool && pip install .
tdcheck verify examples/libraries/check_rlberry_scool.py:q_learning --as q-learning
"""

from functools import partial

import gymnasium


def train(kind, env, steps, alpha, gamma, epsilon):
    gymnasium.logger.set_level = lambda level: None  # Gymnasium has dropped it, but rlberry calls it.
    from rlberry_scool.agents import tabular_rl

    agent = getattr(tabular_rl, kind)(env, gamma, alpha, exploration_type="epsilon", exploration_rate=epsilon)
    agent.fit(steps)
    return agent.Q


q_learning = partial(train, "QLAgent")
sarsa = partial(train, "SARSAAgent")
