"""bettermdptools' learners and planners. They own their loops, so they need no adapter.

pip install bettermdptools
tdcheck verify examples/libraries/check_bettermdptools.py:RL.q_learning --as q-learning
tdcheck verify examples/libraries/check_bettermdptools.py:Planner.value_iteration --as value-iteration
"""

from bettermdptools.algorithms.planner import Planner
from bettermdptools.algorithms.rl import RL

__all__ = ["RL", "Planner"]
