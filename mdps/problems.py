"""The built-in problems. To add one, write a function with keyword parameters and list it in `PROBLEMS`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mdps.cards import blackjack
from mdps.errors import require_count, require_fraction, require_number
from mdps.grids import cliff_walking, dyna_maze, gridworld, windy_gridworld
from mdps.model import MDP
from mdps.validation import require_size


def _from_rows(rows: Sequence[tuple[Any, ...]], states: Sequence[str], actions: Sequence[str]) -> MDP:
    """From (state, action, next state, probability, reward), by label. The first state is the start."""
    numbered = [(states.index(s), actions.index(a), states.index(s2), p, r) for s, a, s2, p, r in rows]
    return MDP.from_outcomes(*zip(*numbered, strict=True), states=states, actions=actions)


def random_walk(states: int = 5, left: float = 0.0, right: float = 1.0) -> MDP:
    """A coin-toss walk along a line, from the middle to an end; the right end pays 1.

    Example 6.2 of Sutton and Barto (2018). `left` and `right` are the rewards at the two ends;
    `states=19, left=-1` gives their Example 7.1.
    """
    n = require_count("states", states, 1, 5 * 10**6)
    state = np.arange(1, n + 1)[:, None]
    next_state = state + np.array([-1, 1])
    reward = np.zeros(n + 2)
    reward[[0, -1]] = require_number("left", left), require_number("right", right)
    return MDP.from_outcomes(
        state, 0, next_state, 0.5, reward[next_state], states=n + 2, actions=["walk"], start=(n + 1) // 2
    )


def gambler(goal: int = 100, heads: float = 0.4) -> MDP:
    """Stake part of your capital on coin tosses; reaching the goal pays 1.

    Example 4.3 of Sutton and Barto (2018), without the stake of 0. The gambler starts with half the goal.
    """
    goal, heads = require_count("goal", goal, 2, 5000), require_fraction("heads", heads)
    capitals, stakes = np.arange(goal + 1)[:, None], np.arange(1, goal // 2 + 1)
    state, action = (axis[:, None] for axis in np.nonzero(stakes <= np.minimum(capitals, goal - capitals)))
    next_state = state + stakes[action] * np.array([1, -1])
    return MDP.from_outcomes(
        *(state, action, next_state, [heads, 1 - heads], next_state == goal),
        states=goal + 1,
        actions=[str(stake) for stake in stakes],
        start=goal // 2,
    )


def maximization_bias(actions: int = 10, mean: float = -0.1, spread: float = 1.0) -> MDP:
    """Going left leads to many noisy bets that all lose on average, yet look good to a maximum.

    Example 6.7 of Sutton and Barto (2018). A bet pays `mean` ± `spread`, in place of a normal draw.
    """
    mean, spread = require_number("mean", mean), require_number("spread", spread)
    bets = [f"bet-{number + 1}" for number in range(require_count("actions", actions, 1, 1000))]
    rows = [("A", "left", "B", 1.0, 0.0), ("A", "right", "end", 1.0, 0.0)]
    rows += [("B", bet, "end", 0.5, mean + noise) for bet in bets for noise in (-spread, spread)]
    return _from_rows(rows, ["A", "B", "end"], ["left", "right", *bets])


def river_swim(states: int = 6, small: float = 5.0, large: float = 10000.0) -> MDP:
    """Drift left for a small sure reward, or swim against the current for a large one; it never ends.

    Due to Strehl and Littman (2008), with the numbers as table-rl 0.3 gives them.
    """
    n = require_count("states", states, 3, 10**6)
    state = np.arange(n)[:, None]
    action, move = [0, 1, 1, 1], np.array([-1, -1, 0, 1])
    probability, reward = np.tile([1.0, 0.1, 0.6, 0.3], (n, 1)), np.zeros((n, 4))
    probability[0, 1:], probability[-1, 1:] = (0, 0.7, 0.3), (0.7, 0, 0.3)
    reward[0, 0], reward[-1, -1] = require_number("small", small), require_number("large", large)
    return MDP.from_outcomes(
        *(state, action, np.clip(state + move, 0, n - 1), probability, reward),
        states=n,
        actions=["left", "right"],
        start=np.isin(np.arange(n), [1, 2]) / 2,
    )


def emergency_stop(hazard: float = 0.1, impact: float = 0.15, crash: float = -10.0) -> MDP:
    """A moving arm must stop soon after an emergency begins, and not before.

    After Travnik, Mathewson, Sutton and Pilarski (2018), with numbers of our own. Each tick of motion
    starts an emergency with probability `hazard`. From then on it costs 1, or with probability `impact`
    ends in a crash. A tick spent standing for no reason costs 2.
    """
    hazard, impact = require_fraction("hazard", hazard), require_fraction("impact", impact)
    rows = [
        ("normal", "move", "normal", 1 - hazard, 0.0),
        ("normal", "move", "emergency", hazard, 0.0),
        ("normal", "stop", "normal", 1.0, -2.0),
        ("emergency", "move", "emergency", 1 - impact, -1.0),
        ("emergency", "move", "crashed", impact, require_number("crash", crash)),
        ("emergency", "stop", "stopped", 1.0, 0.0),
    ]
    return _from_rows(rows, ["normal", "emergency", "stopped", "crashed"], ["move", "stop"])


def garnet(
    states: int = 4, actions: int = 2, successors: int = 5, termination: float = 0.1, seed: int = 0
) -> MDP:
    """A seeded random MDP, in which every step may end the episode.

    Each pair has a reward that is uniform on [-1, 1], and `successors` distinct next states (at most all of
    them) whose probabilities are uniform on the simplex. Episodes start in any state.
    """
    n, m = require_count("states", states), require_count("actions", actions)
    k = min(require_count("successors", successors), n)
    termination = require_fraction("termination", termination)
    width = k + 1 if termination > 0 else k
    require_size(n, m, n * m * width)
    rng = np.random.default_rng(require_count("seed", seed, 0, 2**64))
    reward = rng.uniform(-1, 1, (n, m, 1))
    probability = rng.dirichlet(np.ones(k), (n, m))
    # Sorted draws, spread apart by their rank, are distinct; a random rotation then favors no state.
    next_state = np.sort(rng.integers(n - k + 1, size=(n, m, k), dtype=np.int32))
    next_state += np.arange(k, dtype=np.int32) + rng.integers(n, size=(n, m, 1), dtype=np.int32)
    next_state %= n
    if termination:
        probability *= 1 - termination
        probability = np.concatenate([probability, np.full((n, m, 1), termination)], axis=2)
        next_state = np.concatenate([next_state, next_state[..., :1]], axis=2)
    state, action, terminated = np.arange(n)[:, None, None], np.arange(m)[:, None], np.arange(width) == k
    return MDP.from_outcomes(
        state,
        action,
        next_state,
        probability,
        reward,
        terminated,
        states=n,
        actions=m,
        start=np.full(n, 1 / n),
    )


def delay_example() -> MDP:
    """Two states in which a slower reaction is not always worse: try gamma 0.95 and cycle 4."""
    rows = [
        ("0", "0", "0", 0.9, 1.0),
        ("0", "0", "1", 0.1, 1.0),
        ("0", "1", "0", 1.0, 0.0),
        ("1", "0", "1", 1.0, -4.0),
        ("1", "1", "0", 0.5, 0.0),
        ("1", "1", "1", 0.5, 0.0),
    ]
    return _from_rows(rows, ["0", "1"], ["0", "1"])


PROBLEMS: dict[str, Callable[..., MDP]] = {
    "random-walk": random_walk,
    "gridworld": gridworld,
    "cliff-walking": cliff_walking,
    "windy-gridworld": windy_gridworld,
    "dyna-maze": dyna_maze,
    "gambler": gambler,
    "blackjack": blackjack,
    "maximization-bias": maximization_bias,
    "river-swim": river_swim,
    "emergency-stop": emergency_stop,
    "garnet": garnet,
    "delay-example": delay_example,
}
