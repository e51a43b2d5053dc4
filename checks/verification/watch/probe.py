"""The world for code that has none. Any of its runs could have come from some MDP.

It has self-loops, ties, time limits and rewards of every sign and size. Some episodes end on the observation
of a live state. Few of its states are live, so that every entry is updated many times.
"""

from __future__ import annotations

from functools import lru_cache
from random import Random
from typing import Any

import numpy as np

SHAPE = 16, 4
EPISODES, STEPS = 400, 2000
"""The budget that a training function is given."""
_LIVE = 6
_FIRST_STEPS, _LONG_EPISODE, _LONG_STEPS = 30, 20, 130  # One runs on, to show a step cap of the code's own.
_TIED_EPISODES = range(2, 8)


class _Discrete:
    """For an environment that has no Gymnasium."""

    def __init__(self, n: int, seed: int) -> None:
        self.n, self._random = n, Random(seed)

    def sample(self) -> int:
        return self._random.randrange(self.n)


def _base_and_space() -> tuple[Any, Any]:
    try:
        import gymnasium
    except ImportError:
        return object, _Discrete
    return gymnasium.Env, gymnasium.spaces.Discrete


def policies(shape: tuple[int, int]) -> tuple[Any, Any]:
    """π and μ, which differ between neighbouring states."""
    state, action = np.indices(shape)
    rank = (action + state % 3) % shape[1]
    policy, behavior = (1.0 + rank) ** 1.5, 1.3 * shape[1] - rank
    return policy / policy.sum(axis=1, keepdims=True), behavior / behavior.sum(axis=1, keepdims=True)


class _Script:
    """Chooses each outcome. The last state is terminal, and the one before it is kept for ties."""

    def __init__(self, shape: tuple[int, int], seed: int) -> None:
        self._random, self.terminal, self._tied = Random(seed), shape[0] - 1, shape[0] - 2
        self._live = range(min(_LIVE, self._tied))
        self._episode = self._age = 0

    def start(self) -> int:
        self._episode += self._age > 0 or self._episode == 0
        self._age = 0
        return self._tied if self._episode in _TIED_EPISODES else self._random.choice(self._live)

    def outcome(self, state: int) -> tuple[int, float, bool, bool]:
        random = self._random
        self._age += 1
        if state == self._tied:  # Equal rewards leave two actions tied for the best, if both are tried.
            return self.terminal, -2.0, True, False
        # States differ in their mean, so that some rows are all negative and some all positive.
        reward = 0.0 if random.random() < 0.1 else round(random.uniform(-4, 4) + 3 * (state % 3) - 4, 2)
        reward *= 20 if random.random() < 0.01 else 1
        length = {1: _FIRST_STEPS, _LONG_EPISODE: _LONG_STEPS}.get(self._episode)
        ends = self._age >= length if length else random.random() < 0.25
        terminated = ends and random.random() < 0.65
        truncated = ends and (not terminated or random.random() < 0.15)  # both, on the last step allowed
        if terminated and random.random() < 0.8:
            return self.terminal, reward, True, truncated
        reads_tie = not ends and not length and random.random() < 0.03
        return self._tied if reads_tie else random.choice(self._live), reward, terminated, truncated


@lru_cache(maxsize=None)
def probe_class() -> Any:
    """Made late, so that the watcher hears it, and so that Gymnasium is imported only if it is needed."""
    base, discrete = _base_and_space()

    class Probe(base):  # type: ignore[misc, valid-type]
        def __init__(self, shape: tuple[int, int], seed: int) -> None:
            states, actions = self._shape = shape
            self.observation_space, self.action_space = (
                discrete(states, seed=seed),
                discrete(actions, seed=seed),
            )
            self.nS = self.n_states = self.num_states = states
            self.nA = self.n_actions = self.num_actions = actions
            self._script = _Script(shape, seed)
            self.tampered: dict[str, Any] = {}
            self.s: int | None = None
            # Only says which state is terminal: a learner has no use for the rest.
            self.P = {s: {a: [(1.0, s, 0.0, s == states - 1)] for a in range(actions)} for s in range(states)}

        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            self.s = self._script.start()
            return self.s, self._info()

        def step(self, action: Any) -> Any:
            index = action.item() if hasattr(action, "item") else action
            if not (isinstance(index, int) and 0 <= index < self.nA):
                raise ValueError(
                    f"the code took the action {action!r}, but the actions are 0 to {self.nA - 1}"
                )
            if self.s is None:
                raise ValueError("the code called step before reset")
            self.s, reward, terminated, truncated = self._script.outcome(self.s)
            self.tampered = {"reward": True}
            if terminated and self.s != self._script.terminal:
                self.tampered["ending"] = "forced"
            return self.s, reward, terminated, truncated, self._info()

        def _info(self) -> dict[str, Any]:
            return {"action_mask": (((self.s or 0) + np.arange(self.nA)) % 3 != 0).astype(np.int8)}

        def render(self, *_: Any, **__: Any) -> None:
            """There is nothing to draw."""

        def close(self) -> None:
            """There is nothing to close."""

    return Probe


def discrete_env() -> Any:
    """Old Gym's base class for a world that is given by its table, `P`."""
    base, discrete = _base_and_space()

    class DiscreteEnv(base):  # type: ignore[misc, valid-type]
        def __init__(self, nS: int, nA: int, P: Any, isd: Any) -> None:
            self.P, self.isd, self.nS, self.nA = P, isd, nS, nA
            self.lastaction: int | None = None
            self.observation_space, self.action_space = discrete(nS), discrete(nA)
            self.s = self._draw(isd)

        def _draw(self, chances: Any) -> int:
            return int(np.argmax(np.cumsum(chances) > np.random.random()))

        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            self.s, self.lastaction = self._draw(self.isd), None
            return self.s, {}

        def step(self, action: int) -> Any:
            outcomes = self.P[self.s][action]
            chance, self.s, reward, terminated = outcomes[self._draw([outcome[0] for outcome in outcomes])]
            self.lastaction = action
            return self.s, reward, bool(terminated), False, {"prob": chance}

    return DiscreteEnv
