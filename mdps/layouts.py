"""MDPs from the arrays of other libraries. Each layout has its own function, so none is ever guessed."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from mdps.errors import InputError
from mdps.model import MDP
from mdps.validation import LIMITS, indices, numbers, require_size


def from_mdptoolbox(transitions: Any, reward: Any, *, start: int | ArrayLike = 0, name: str = "mdp") -> MDP:
    """From pymdptoolbox's layout: `transitions[action][state, next_state]`, dense or sparse.

    `reward` is indexed by [state], by [state, action], or by [action][state, next_state].
    """
    kernel, n_actions = _stacked("transitions", transitions)
    n_states = kernel.shape[1]
    row, next_state, probability = _entries(kernel)
    action, state = np.divmod(row, n_states)
    if _is_stack(reward):
        rewards, _ = _stacked("reward", reward)
        if rewards.shape != kernel.shape:
            raise InputError(
                f"reward must be {n_actions} matrices of {n_states} by {n_states}, like transitions"
            )
        earned = rewards[row, next_state]
    else:
        table = numbers("reward", reward.toarray() if hasattr(reward, "toarray") else reward)
        if table.shape not in ((n_states,), (n_states, n_actions)):
            wanted = f"[state] is ({n_states},) and [state, action] is {n_states, n_actions}"
            raise InputError(f"reward has shape {table.shape}, but {wanted}")
        earned = table[state] if table.ndim == 1 else table[state, action]
    return MDP.from_outcomes(
        state,
        action,
        next_state,
        probability,
        earned,
        states=n_states,
        actions=n_actions,
        start=start,
        name=name,
    )


def from_quantecon(
    reward: ArrayLike,
    transitions: Any,
    s_indices: ArrayLike | None = None,
    a_indices: ArrayLike | None = None,
    *,
    start: int | ArrayLike = 0,
    name: str = "mdp",
) -> MDP:
    """From the `R` and `Q` of QuantEcon's `DiscreteDP`. A reward of -inf marks an unavailable action.

    Without indices they are [state, action] and [state, action, next_state]. With indices they are [pair] and
    [pair, next_state], dense or sparse.
    """
    rewards = numbers("reward", reward)
    if s_indices is None and a_indices is None:
        if sparse.issparse(transitions):
            raise InputError("sparse transitions need s_indices and a_indices")
        cube = numbers("transitions", transitions)
        if rewards.ndim != 2 or cube.shape != (*rewards.shape, len(rewards)):
            raise InputError(
                f"reward has shape {rewards.shape} and transitions {cube.shape}, "
                "but they must be [state, action] and [state, action, next_state]"
            )
        s_indices, a_indices = np.indices(rewards.shape).reshape(2, rewards.size)
        rewards, transitions = rewards.ravel(), cube.reshape(rewards.size, len(rewards))
    elif s_indices is None or a_indices is None:
        raise InputError("give both s_indices and a_indices, or neither")
    kernel = _matrix("transitions", transitions)
    n_pairs, n_states = kernel.shape
    state, action = (
        indices("s_indices", s_indices, n_states),
        indices("a_indices", a_indices, LIMITS["actions"]),
    )
    if not rewards.shape == state.shape == action.shape == (n_pairs,):
        raise InputError(
            f"reward, s_indices and a_indices must each have {n_pairs} entries, as transitions has"
        )
    pair, next_state, probability = _entries(kernel)
    offered = rewards[pair] != -np.inf
    pair = pair[offered]
    stuck = np.flatnonzero(np.bincount(state[pair], minlength=n_states) == 0)
    if len(stuck):
        raise InputError(f"state {stuck[0]} has no available action, which this layout does not allow")
    return MDP.from_outcomes(
        *(state[pair], action[pair], next_state[offered], probability[offered], rewards[pair]),
        states=n_states,
        actions=int(action.max(initial=0)) + 1,
        start=start,
        name=name,
    )


def _is_stack(value: Any) -> bool:
    """Whether it is a sequence of matrices."""
    listed = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return (
        listed and len(value) > 0 and (sparse.issparse(value[0]) or numbers("a matrix", value[0]).ndim == 2)
    )


def _matrix(name: str, value: Any) -> sparse.csr_array:
    matrix: Any = value if sparse.issparse(value) else numbers(name, value)
    if matrix.ndim != 2:
        raise InputError(f"{name} must be a matrix, but has shape {matrix.shape}")
    require_size(states=matrix.shape[1], outcomes=matrix.shape[0])
    kernel: sparse.csr_array = sparse.csr_array(
        matrix if matrix.dtype == np.float32 else matrix.astype(float)
    )
    return kernel


def _stacked(name: str, matrices: Any) -> tuple[sparse.csr_array, int]:
    """Square matrices, one on top of the other, and how many there are."""
    if not _is_stack(matrices):
        raise InputError(f"{name} must hold one matrix [state, next_state] for each action")
    blocks = [_matrix(f"{name}[{action}]", matrix) for action, matrix in enumerate(matrices)]
    for action, block in enumerate(blocks):
        if block.shape != (blocks[0].shape[1],) * 2:
            raise InputError(
                f"{name}[{action}] has shape {block.shape}, but each action needs the same square "
                "[state, next_state]; for [state, action, next_state], use from_quantecon"
            )
    return sparse.csr_array(sparse.vstack(blocks)), len(blocks)


def _entries(kernel: sparse.csr_array) -> tuple[NDArray[Any], ...]:
    """Row, column and value. An empty row gets a zero, so that it fails to sum to 1 rather than vanishing."""
    entries, empty = kernel.tocoo(), np.flatnonzero(np.diff(kernel.indptr) == 0)
    padding = len(empty)
    return (
        np.append(entries.row, empty),
        np.pad(entries.col, (0, padding)),
        np.pad(entries.data, (0, padding)),
    )
