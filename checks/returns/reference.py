"""The returns that TD methods learn from, each written as its equation.

Every array is [step, ...]: further axes, such as environments, are independent. Step t leads from s_t to
s'_t and pays `rewards[t]`. `values[t]` is v(s_t) and `next_values[t]` is v(s'_t); where an episode ends at
step t, s'_t is its final observation, and s_{t+1} starts the next one.

A `terminated` step has no future. A `truncated` step has one that was not seen, as has the last step of the
arrays, so a return stops there and bootstraps. A step with both flags is terminated.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdps.errors import InputError, require_count

Floats: TypeAlias = NDArray[np.float64]


def td_errors(
    rewards: ArrayLike, values: ArrayLike, next_values: ArrayLike, terminated: ArrayLike, gamma: float
) -> Floats:
    """δ_t = r_t + γ v(s'_t) - v(s_t), where v(s'_t) is 0 after termination."""
    r, v, next_v, terminal = _steps(
        rewards=rewards, values=values, next_values=next_values, terminated=terminated
    )
    return r + gamma * np.where(terminal, 0, next_v) - v


def n_step_return(
    rewards: ArrayLike,
    next_values: ArrayLike,
    terminated: ArrayLike,
    truncated: ArrayLike,
    gamma: float,
    n: int,
) -> Floats:
    """G_t(n) = r_t + γ G_{t+1}(n - 1), with G_t(1) = r_t + γ v(s'_t). Sutton and Barto (2018), eq. 7.1."""
    r, next_v, terminal, timed_out = _steps(
        rewards=rewards, next_values=next_values, terminated=terminated, truncated=truncated
    )
    next_v = np.where(terminal, 0, next_v)
    stops = _stops(terminal, timed_out)
    returns = r + gamma * next_v
    for _ in range(min(require_count("n", n), len(r)) - 1):
        following = np.roll(returns, -1, axis=0)  # The last step stops, so what wraps round is not read.
        returns = r + gamma * np.where(stops, next_v, following)
    return returns


def lambda_return(
    rewards: ArrayLike,
    next_values: ArrayLike,
    terminated: ArrayLike,
    truncated: ArrayLike,
    gamma: float,
    lam: float,
) -> Floats:
    """G_t = r_t + γ ((1 - λ) v(s'_t) + λ G_{t+1}). Sutton and Barto (2018), eq. 12.18."""
    r, next_v, terminal, timed_out = _steps(
        rewards=rewards, next_values=next_values, terminated=terminated, truncated=truncated
    )
    next_v = np.where(terminal, 0, next_v)
    stops = _stops(terminal, timed_out)
    returns = np.zeros((len(r) + 1, *r.shape[1:]))
    for t in reversed(range(len(r))):
        mixture = (1 - lam) * next_v[t] + lam * returns[t + 1]
        returns[t] = r[t] + gamma * np.where(stops[t], next_v[t], mixture)
    return returns[:-1]


def gae(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    terminated: ArrayLike,
    truncated: ArrayLike,
    gamma: float,
    lam: float,
) -> Floats:
    """The advantages A_t = δ_t + γ λ A_{t+1}; A + v is the λ-return. Schulman et al. (2016)."""
    delta = td_errors(rewards, values, next_values, terminated, gamma)
    delta, terminal, timed_out = _steps(rewards=delta, terminated=terminated, truncated=truncated)
    stops = _stops(terminal, timed_out)
    advantages = np.zeros((len(delta) + 1, *delta.shape[1:]))
    for t in reversed(range(len(delta))):
        advantages[t] = delta[t] + gamma * lam * np.where(stops[t], 0, advantages[t + 1])
    return advantages[:-1]


def v_trace(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    terminated: ArrayLike,
    truncated: ArrayLike,
    ratios: ArrayLike,
    gamma: float,
    lam: float = 1.0,
    rho_bar: float = 1.0,
    c_bar: float = 1.0,
) -> Floats:
    """The value targets v(s_t) + E_t, with E_t = ρ_t δ_t + γ c_t E_{t+1}. Espeholt et al. (2018).

    `ratios[t]` is π(a_t | s_t) / μ(a_t | s_t), ρ_t = min(rho_bar, ratio) and c_t = λ min(c_bar, ratio).
    """
    delta = td_errors(rewards, values, next_values, terminated, gamma)
    v, ratio, terminal, timed_out = _steps(
        values=values, ratios=ratios, terminated=terminated, truncated=truncated
    )
    stops = _stops(terminal, timed_out)
    rho, c = np.minimum(rho_bar, ratio), lam * np.minimum(c_bar, ratio)
    errors = np.zeros((len(v) + 1, *v.shape[1:]))
    for t in reversed(range(len(v))):
        errors[t] = rho[t] * delta[t] + gamma * c[t] * np.where(stops[t], 0, errors[t + 1])
    return v + errors[:-1]


def _stops(terminated: Floats, truncated: Floats) -> NDArray[np.bool_]:
    """The steps that no later step of the same episode follows."""
    stops: NDArray[Any] = np.logical_or(terminated, truncated)
    stops[-1] = True
    return stops


def _steps(**named: ArrayLike) -> list[Floats]:
    """The arrays as floats. Broadcasting [T] against [T, 1] is a classic fault, so shapes must be equal."""
    arrays = [np.asarray(array, dtype=np.float64) for array in named.values()]
    if len({array.shape for array in arrays}) > 1 or arrays[0].ndim == 0 or len(arrays[0]) == 0:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in zip(named, arrays, strict=True))
        raise InputError(f"the arrays must have one shape, [step, ...], with at least one step; got {shapes}")
    return arrays
