"""The problems that the claims are tried on. Each named one loads from the command line too."""

from collections.abc import Iterator
from functools import cache

import numpy as np

import mdps
from harness.experiment import Experiment
from harness.learner import Learner
from harness.policies import PolicyLike
from harness.rules import Rule
from harness.timing import Timing
from mdps.model import MDP

# Of the first 1,500 three-state Garnets, this has the widest gap between q* and q_ε for its noise.
DENSE, GAMMA = "garnet:states=3,seed=562", 0.7
EPSILON = 0.4
PI, MU = "optimal:0.4", "uniform"
FADING = "5/(4+n)"

# Walls make self-loops and close values make the greedy action change often, so orders that differ soon part.
GRID, COSTS = "gridworld:slip=0.1", Timing(choose=1, update=2)

GENERATED = 6
STATES, ACTIONS = 5, 3
ANY_MOVES, NO_SELF_LOOPS, NO_RETURN_IN_TWO = (0, 1, 2, 3, 4), (1, 2, 3, 4), (1, 2)

load = cache(mdps.load)


def dense(
    rule: str | Rule, *, epsilon: float | str | None = None, policy: PolicyLike | None = None,
    behavior: PolicyLike | None = None, order: str = "textbook",
) -> Experiment:  # fmt: skip
    """A learner with a fading step size, on the problem where limits are judged."""
    learner = Learner(rule, alpha=FADING, epsilon=epsilon, policy=policy, behavior=behavior)
    return Experiment(load(DENSE), learner, GAMMA, order=order)


def grid(
    rule: str | Rule, *, policy: PolicyLike | None = None, behavior: PolicyLike = "epsilon-greedy:0.2",
    order: str = "textbook",
) -> Experiment:  # fmt: skip
    """A learner with a large step size, and a time limit, on the problem where runs are compared."""
    learner = Learner(rule, alpha=0.45, policy=policy, behavior=behavior)
    return Experiment(load(GRID), learner, 0.9, order=order, timing=COSTS, time_limit=30)


def generated(seed: int, moves: tuple[int, ...] = ANY_MOVES) -> Iterator[MDP]:
    """Random MDPs on a ring of states. A step goes forward by one of `moves`, and may end the episode."""
    rng = np.random.default_rng(seed)
    state, action, shape = np.arange(STATES)[:, None, None], np.arange(ACTIONS)[:, None], (STATES, ACTIONS, 3)
    for number in range(1, GENERATED + 1):
        yield MDP.from_outcomes(
            *(state, action, (state + rng.choice(moves, shape)) % STATES),
            probability=rng.dirichlet([4, 4, 1], shape[:2]),
            reward=rng.normal(-0.5, 1, shape),
            terminated=(np.arange(3) == 2) & (rng.random(shape) < 0.7),
            states=STATES,
            actions=ACTIONS,
            start=rng.dirichlet(np.ones(STATES)),
            name=f"generated MDP {number}",
        )
