"""Makes a program's own world show more in few steps, without leaving what that world could do.

Sparse rewards move nothing, so most ordinary ones are replaced by unround ones of a sign that the world pays.
Episodes are ended early in three ways: by an ending that the world really has, by a time limit, and by a
termination on a live observation. The last proves no fault, but shows what the code assumes.
"""

from __future__ import annotations

import copy
import time
from contextlib import suppress
from random import Random
from typing import Any, NamedTuple

import numpy as np

from .labels import as_number
from .outcomes import Layout
from .worlds import Call, Worlds

_LONG_EPISODE, _LONG_STEPS = 2, 130  # One runs on, to show a step cap of the code's own.
_MEAN_LENGTH = 9
_SCOUTING_SECONDS, _ENDINGS_KEPT, _NEAR_ENDINGS = 0.06, 30, 6
_SECONDS_FOR_FIRST_ENDINGS = 0.4
_REAL_EPISODES, _REAL_REWARDS = 0.3, 0.15  # The shares that keep the world's own rewards.
_STARTS = 4


class RealEnding(NamedTuple):
    """Two observations of the world's own, on either side of a step that terminates."""

    before: Any
    after: Any
    reward: float


class Tampering:
    """For one world. `last` says what was done to the latest step."""

    def __init__(self, worlds: Worlds, random: Random) -> None:
        self._worlds, self._random = worlds, random
        self.may_end = True
        self.last: dict[str, Any] = {}
        self._endings: list[RealEnding] = []
        self._approaching: RealEnding | None = None
        self._most_endings = _ENDINGS_KEPT
        self._actions: list[Any] = []
        self._lowest = self._highest = 0.0
        self._episode = self._age = self._length = 0
        self._observation: Any = None
        self._is_scouted = False
        self.begin_episode()

    def begin_episode(self) -> None:
        self._episode += self._age > 0 or self._episode == 0
        self._age, self._observation, self._approaching = 0, None, None
        self._real_share = 1.0 if self._random.random() < _REAL_EPISODES else _REAL_REWARDS
        usual = 1 + int(self._random.expovariate(1 / _MEAN_LENGTH))
        self._length = _LONG_STEPS if self._episode == _LONG_EPISODE else usual

    def start_seed(self) -> int | None:
        """Coming back to a few starts fills their rows, so that the next values are not all zero."""
        return self._random.randrange(_STARTS) if self._random.random() < 0.8 else None

    def step(self, call: Call, result: Any) -> Any:
        layout, parts = call.layout, list(result) if call.layout.state else []
        self.last = {}
        if not parts:
            return result
        self._age += 1
        has_ended = self._learn_from(call, result)
        if not has_ended and self._age >= self._length and self.may_end and layout.terminated is not None:
            self._end(call, parts)
        is_real_ending = has_ended or self.last.get("ending") == "borrowed"
        if layout.reward is not None and not is_real_ending and self._random.random() > self._real_share:
            parts[layout.reward] = self._unround_reward()
            self.last["reward"] = True
        self._observation = copy.copy(layout.next_state(result))
        if has_ended or "ending" in self.last:
            self.begin_episode()
        return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)

    def _learn_from(self, call: Call, result: Any) -> bool:
        layout = call.layout
        reward = as_number(result[layout.reward]) if layout.reward is not None else None
        self._note_reward(reward or 0.0)
        terminated = layout.terminated is not None and bool(result[layout.terminated])
        truncated = layout.truncated is not None and bool(result[layout.truncated])
        is_time_limit = layout.info is not None and result[layout.info].get("TimeLimit.truncated")
        if (
            terminated
            and reward is not None
            and not is_time_limit
            and len(self._endings) < self._most_endings
        ):
            after = copy.deepcopy(layout.next_state(result))
            self._endings.append(RealEnding(self._observation, after, result[layout.reward]))
        self._actions = [*self._actions[-50:], call.action]
        if not self._is_scouted and (hasattr(call.world, "action_space") or len(self._actions) > 30):
            self._is_scouted = True
            self._scout(call)
        return terminated or truncated

    def _note_reward(self, reward: float) -> None:
        self._lowest, self._highest = min(self._lowest, reward), max(self._highest, reward)

    def _unround_reward(self) -> float:
        size = round(self._random.uniform(0.1, 0.99), 3)
        pays_both = self._lowest < 0 < self._highest
        is_cost = self._random.random() < 0.6 if pays_both else self._lowest < 0
        return -size if is_cost else size

    def _end(self, call: Call, parts: list[Any]) -> None:
        layout, draw = call.layout, self._random.random()
        assert layout.terminated is not None
        can_borrow = self._endings and len(layout.state) == 1 and layout.reward is not None
        if self._approaching or (draw < 0.5 and can_borrow):
            self._borrow(layout, parts)
            return
        is_time_limit = draw > 0.7 and layout.truncated is not None
        parts[layout.truncated if layout.truncated and is_time_limit else layout.terminated] = True
        self.last["ending"] = "forced"
        # A continuous observation never comes again, so its row would stay unknown. The last one's is known.
        if _is_continuous(self._observation):
            parts[layout.state[0]] = self._observation.copy()

    def _borrow(self, layout: Layout, parts: list[Any]) -> None:
        """A continuous ending comes after its own last live observation, which may share its bin."""
        assert layout.reward is not None and layout.terminated is not None
        ending, self._approaching = self._approaching or self._random.choice(self._endings), self._approaching
        if self._approaching is None and _is_continuous(ending.before):
            parts[layout.state[0]], self._approaching = ending.before.copy(), ending
            return
        parts[layout.state[0]], parts[layout.reward] = copy.deepcopy(ending.after), ending.reward
        parts[layout.terminated], self.last["ending"] = True, "borrowed"

    def _scout(self, call: Call) -> None:
        """Find the world's real endings and rewards, from its model or by wandering in a copy."""
        self._worlds.is_deaf = True
        try:
            with suppress(Exception):
                self._read_model(call.world)
            if not self._endings and call.state is None and call.layout.terminated is not None:
                with suppress(Exception):
                    self._wander(call, copy.deepcopy(call.world))
        finally:
            self._worlds.is_deaf = False
        # A bin that an ending shares shows only once all of its actions have been tried, so keep few.
        near = [ending for ending in self._endings if _is_continuous(ending.before)]
        if near:
            self._endings = sorted(near, key=lambda ending: abs(ending.after - ending.before).sum())[
                :_NEAR_ENDINGS
            ]
            self._most_endings = len(self._endings)

    def _read_model(self, world: Any) -> None:
        model = vars(world)["P"]
        outcomes = [(state, *outcome) for state, row in dict.items(model) for a in row for outcome in row[a]]
        ends = {after for _, _, after, _, terminated in outcomes if terminated}
        real = [
            RealEnding(state, after, reward)
            for state, _, after, reward, ended in outcomes
            if ended and state not in ends
        ]
        for _, _, _, reward, _ in outcomes:
            self._note_reward(reward)
        if isinstance(vars(world).get("s"), (int, np.integer)):  # so its observations are the model's states
            self._endings += self._random.sample(real, min(len(real), _ENDINGS_KEPT))

    def _wander(self, call: Call, twin: Any) -> None:
        layout, began = call.layout, time.process_time()
        count = getattr(getattr(twin, "action_space", None), "n", 0)
        actions = list(range(count)) or self._actions
        assert layout.reward is not None and layout.terminated is not None
        twin.reset()
        before = None
        while len(self._endings) < _ENDINGS_KEPT:
            seconds = _SCOUTING_SECONDS if len(self._endings) >= _NEAR_ENDINGS else _SECONDS_FOR_FIRST_ENDINGS
            if time.process_time() > began + seconds:
                break
            action = self._random.choice(actions)
            for _ in range(self._random.choice((1, 1, 1, 2, 5, 40))):  # A car needs a long push.
                result = call.step(twin, action)
                self._note_reward(float(result[layout.reward]))
                after = copy.copy(layout.next_state(result))
                if result[layout.terminated]:
                    self._endings.append(RealEnding(before, after, result[layout.reward]))
                    twin.reset()
                    before = None
                    break
                before = after


def _is_continuous(observation: Any) -> bool:
    return isinstance(observation, np.ndarray) and observation.dtype.kind == "f"
