"""table-rl's learners.

pip install table-rl
tdcheck verify examples/libraries/check_table_rl.py:q_learning --as q-learning
"""

from functools import partial
from types import SimpleNamespace

from table_rl import explorers, learners
from table_rl.step_size_schedulers import ConstantStepSize


def adapt(kind, tables, setup):
    sizes = [ConstantStepSize(setup.alpha) for _ in tables]
    explorer = explorers.ConstantEpsilonGreedy(setup.epsilon, setup.n_actions)
    agent = kind(setup.n_states, setup.n_actions, *sizes, explorer, setup.gamma)
    return SimpleNamespace(
        fused=True,
        choose=lambda state: agent.act(state, True),
        update=lambda step: agent.observe(
            step.next_state, step.reward, step.terminated, step.truncated, True
        ),
        table=lambda: sum(getattr(agent, name) for name in tables) / len(tables),
    )


q_learning = partial(adapt, learners.QLearning, ["q"])
sarsa = partial(adapt, learners.SARSA, ["q"])
expected_sarsa = partial(adapt, learners.ExpectedSarsa, ["q"])
double_q = partial(adapt, learners.DoubleQLearning, ["q1", "q2"])
