"""MushroomRL's learners.

pip install mushroom-rl
tdcheck verify examples/libraries/check_mushroom_rl.py:q_learning --as q-learning
"""

from functools import partial
from types import SimpleNamespace

import numpy as np
from mushroom_rl.algorithms import value
from mushroom_rl.core import MDPInfo
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils.parameters import Parameter
from mushroom_rl.utils.spaces import Discrete


def adapt(kind, setup):
    info = MDPInfo(Discrete(setup.n_states), Discrete(setup.n_actions), setup.gamma, np.inf)
    agent = kind(info, EpsGreedy(Parameter(setup.epsilon)), Parameter(setup.alpha))

    def update(step):
        state, action, next_state = np.array([[step.state], [step.action], [step.next_state]])
        agent.fit(
            [(state, action, step.reward, next_state, step.terminated, step.terminated or step.truncated)]
        )
        if step.terminated or step.truncated:
            agent.next_action = None  # as the library's own loop does

    def table():
        return np.mean([model.table for model in getattr(agent.Q, "model", [agent.Q])], axis=0)

    return SimpleNamespace(
        fused=True, choose=lambda s: agent.draw_action(np.array([s]))[0], update=update, table=table
    )


q_learning = partial(adapt, value.QLearning)
sarsa = partial(adapt, value.SARSA)
expected_sarsa = partial(adapt, value.ExpectedSARSA)
double_q = partial(adapt, value.DoubleQLearning)
