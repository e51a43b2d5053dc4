"""Policies as tables of probabilities [state, action]. A terminal state's row is all zero."""

import numpy as np
from numpy.typing import ArrayLike

from mdps.arrays import Bools, Floats
from mdps.errors import InputError
from mdps.model import MDP
from mdps.validation import numbers, sum_tolerance


def _even(chosen: Bools) -> Floats:
    return np.asarray(chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1), dtype=float)


def uniform_policy(mdp: MDP) -> Floats:
    """Every available action with equal probability."""
    return _even(mdp.available)


def epsilon_greedy(mdp: MDP, q: Floats, epsilon: float) -> Floats:
    """Any available action with probability ε, otherwise a best one; ties share equally."""
    values = np.where(mdp.available, q, -np.inf)
    best = mdp.available & (values == values.max(axis=1, keepdims=True))
    return epsilon * uniform_policy(mdp) + (1 - epsilon) * _even(best)


def as_policy(mdp: MDP, policy: ArrayLike, name: str = "policy") -> Floats:
    """Validate probabilities [state, action], or one action index for each state."""
    given = numbers(name, policy)
    table: Floats = given.astype(float)
    if table.shape == (mdp.n_states,):
        table = (table[:, None] == np.arange(mdp.n_actions)).astype(float)
    if table.shape != mdp.available.shape:
        raise InputError(f"{name} has shape {table.shape}, but [state, action] is {mdp.available.shape}")
    table[mdp.terminal] = 0
    improper = ~(table >= 0) | ((table > 0) & ~mdp.available)
    if improper.any():
        state, action = np.argwhere(improper)[0]
        cause = "the action is unavailable there" if table[state, action] > 0 else "it is not a probability"
        place = f"state {mdp.states[state]}, action {mdp.actions[action]}"
        raise InputError(f"{name}, {place}: found {table[state, action]}, but {cause}")
    total = np.where(mdp.terminal, 1, table.sum(axis=1))
    unbalanced = abs(total - 1) > sum_tolerance(given)
    if unbalanced.any():
        state = unbalanced.argmax()
        raise InputError(
            f"{name}, state {mdp.states[state]}: probabilities sum to {total[state]:.12g}, not 1"
        )
    return np.asarray(table / total[:, None], dtype=float)
