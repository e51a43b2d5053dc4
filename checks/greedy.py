"""What the greedy policy of a learned table earns, exactly."""

import math

import numpy as np

import mdps
from checks.limits import paid_only_in
from mdps.arrays import Floats
from mdps.errors import InputError
from mdps.model import MDP


def greedy_policy(mdp: MDP, q: Floats) -> Floats:
    """[state, action]: the best actions of q, with ties shared equally, as the built-in agents share them."""
    return mdps.epsilon_greedy(mdp, np.where(np.isnan(q), -np.inf, q), 0.0)


def earned(mdp: MDP, policy: Floats, gamma: float) -> float:
    """The policy's value at the start. NaN if, at γ = 1, it can go on being paid or charged for ever."""
    # Rewards that it never meets are left out, since a huge one would widen the solver's bound on the rest.
    met = mdp.reachable(policy)[:, None] & (policy > 0)
    try:
        return mdps.evaluate(paid_only_in(mdp, met), policy, gamma).start_value
    except InputError:
        return math.nan
