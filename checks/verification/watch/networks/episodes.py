"""Records a program's steps, and arranges its episodes so that a few hundred steps show every kind of ending.

Each step gets an observation and an unround reward of its own, so a row of a batch names its step. Most
episodes are ended early. Some run to their own end, and one is kept alive until the real time limit.
"""

from __future__ import annotations

import inspect
import itertools
import re
from contextlib import suppress
from functools import lru_cache
from random import Random
from types import CodeType, FrameType
from typing import Any, Callable, Iterator, NamedTuple

import numpy as np

from .. import old_gym
from ..labels import as_number
from ..lines import names_receiving
from ..worlds import Call, Listener, Worlds

UNKNOWN = -1
"""The number of an observation that was never seen, or was seen more than once."""

_PLANS = ("terminate", "truncate", "natural", "truncate", "terminate", "truncate")
_SHORT_LENGTHS, _NATURAL_LENGTH = (4, 14), 130  # Random play crashes a lunar lander within that.
_LONGEST = 2000  # A later time limit takes too long to reach.
_EPISODES_BEFORE_LONG = 6
_NUDGE = 1e-3  # Enough to tell two observations apart in float32.
_ONE_REWARD = re.compile(r"(?i)r|(?!.*(total|sum|ep|score|avg|mean|running|cum|best|max)).*reward_?[a-z]*")


def as_row(observation: Any) -> Any:
    """As a network would get it, or None if it is no array of numbers."""
    with suppress(TypeError, ValueError, RuntimeError):
        return np.asarray(observation, dtype=np.float32).ravel() + np.float32(0)  # -0.0 becomes 0.0
    return None


class Lane:
    """One world, which may be one of a vector."""

    def __init__(self, world: Any, number: int) -> None:
        self.world, self.number = world, number
        self.observation = UNKNOWN
        self.plan, self.age, self.length = "natural", 0, _NATURAL_LENGTH
        self.is_forced = False
        self.last_step: dict[str, Any] | None = None


class Receiver(NamedTuple):
    """The frame that took the latest step, and its variables for the reward and the observation."""

    step: dict[str, Any]
    frame: FrameType
    reward: str
    observation: str


class Episodes(Listener):
    def __init__(self, worlds: Worlds, random: Random, clock: Iterator[int], *, tamper: bool) -> None:
        self._worlds, self._random, self._clock, self._tamper = worlds, random, clock, tamper
        self.on_call: Callable[[FrameType], None] = lambda frame: None
        self.steps: list[dict[str, Any]] = []
        self.step_from: dict[int, dict[str, Any]] = {}
        self.numbers: dict[bytes, int] = {}
        self.size = 0
        """Of one observation."""
        self.world: dict[str, Any] = {}
        self.flags: list[str] = []
        """The kinds of ending that the world's `step` can report."""
        self.wants_long_episode = True
        self._lanes: dict[int, Lane] = {}
        self._lane: Lane | None = None
        self._unrecorded: Lane | None = None
        self._given: set[bytes] = set()
        self._count, self._plans = itertools.count(), itertools.cycle(_PLANS)
        self._episodes = self._next_long = 0
        self._receiver: Receiver | None = None

    def before(self, frame: FrameType, *, resetting: bool) -> None:
        if self._unrecorded:  # Its step was inside a function that has turned out to be no world.
            self._unrecorded.observation, self._unrecorded = UNKNOWN, None
        self.note_own_reward()
        self.note_own_observation()
        # Code may reset its world first, and work out the last step's reward afterwards.
        is_awaited = resetting and self._receiver and self._is_own_reward_stale()
        self._receiver = self._receiver._replace(observation="") if self._receiver and is_awaited else None
        self.on_call(frame)

    def note_own_reward(self) -> None:
        """Programs often replace the reward, in the variable that received it or in another."""
        if self._receiver:
            step, frame, name, _ = self._receiver
            variables = frame.f_locals
            held = [as_number(variables.get(each)) for each in (name, *_reward_names(frame.f_code))]
            step["own_reward"] = next((x for x in held if x is not None and x != step["reward"]), None)

    def _is_own_reward_stale(self) -> bool:
        own = [step.get("own_reward") for step in self.steps[-2:]]
        return len(own) == 2 and own[0] is not None and own[0] == own[1]

    def note_own_observation(self) -> None:
        """If the program has normalised the last observation, that form names the step too."""
        if self._receiver:
            step, frame, _, name = self._receiver
            row = as_row(frame.f_locals.get(name))
            if row is not None and row.size == self.size and row.any():
                self.numbers.setdefault(row.tobytes(), step["next_observation"])

    # The innermost world, which is tampered with.

    def tamper_with_reset(self, world: Any, result: Any) -> Any:
        lane = self._lane = self._lane_of(world)
        if lane.plan == "long" and lane.age and not self.flags:
            self.wants_long_episode = False
        if lane.age:
            self._plan_episode(lane)
        if _is_pair(result):
            return self._unique(world, result[0]), result[1]
        return self._unique(world, result)

    def _lane_of(self, world: Any) -> Lane:
        if id(world) not in self._lanes:
            self._lanes[id(world)] = Lane(world, len(self._lanes))
            self._plan_episode(self._lanes[id(world)])
        return self._lanes[id(world)]

    def _plan_episode(self, lane: Lane) -> None:
        self._episodes += 1
        limit = self.world.get("time_limit") or _LONGEST // 2
        is_due = self._episodes > _EPISODES_BEFORE_LONG and len(self.steps) >= self._next_long
        if self.wants_long_episode and is_due and self.steps and limit <= _LONGEST:
            lane.plan, lane.length = "long", limit + 1
            self._next_long = len(self.steps) + 3 * limit
        else:
            lane.plan = next(self._plans)
            lane.length = _NATURAL_LENGTH if lane.plan == "natural" else self._random.randint(*_SHORT_LENGTHS)
        lane.age = 0

    def tamper_with_step(self, call: Call, result: Any) -> Any:
        lane, layout = self._lane_of(call.world), call.layout
        self._lane = self._unrecorded = lane
        lane.is_forced = False
        lane.age += 1
        if not self._tamper or layout.reward is None or len(layout.state) != 1:
            return result
        parts, seen = list(result), layout.state[0]
        if layout.terminated is None:
            parts[layout.reward] = self._unround(float(parts[layout.reward]))
        elif parts[layout.terminated] and self._keeps_alive(lane):
            parts[seen], parts[layout.terminated] = self._restart(call.world), False
        # Code may know a real ending by its reward.
        if layout.terminated is not None and not parts[layout.terminated]:
            parts[layout.reward] = self._unround(float(parts[layout.reward]))
            if lane.age == lane.length and not (layout.truncated and parts[layout.truncated]):
                is_time_limit = lane.plan != "terminate" and layout.truncated
                parts[is_time_limit or layout.terminated] = lane.is_forced = True
            elif lane.age == lane.length + _SHORT_LENGTHS[0]:  # The code has ignored that flag.
                parts[layout.terminated] = lane.is_forced = True
        parts[seen] = self._unique(call.world, parts[seen])
        return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)

    def _keeps_alive(self, lane: Lane) -> bool:
        return lane.plan == "long" and lane.age < lane.length and bool(self.world["time_limit"])

    def _restart(self, world: Any) -> Any:
        """To the program, and to the wrapper that counts the steps, the episode goes on."""
        self._worlds.is_deaf = True
        try:
            result = world.reset()
        finally:
            self._worlds.is_deaf = False
        return result[0] if _is_pair(result) else result

    def _unround(self, reward: float) -> float:
        size = (100 * self._random.randint(10, 98) + self._random.randint(10, 90)) / 10_000
        return -size if reward < 0 else size

    def _unique(self, world: Any, observation: Any) -> Any:
        if not (self._tamper and isinstance(observation, np.ndarray) and observation.dtype.kind == "f"):
            return observation
        if as_row(observation).tobytes() in self._given:
            nudge = np.random.default_rng(self._random.getrandbits(32)).uniform(0, _NUDGE, observation.shape)
            highest = getattr(getattr(world, "observation_space", None), "high", np.inf)
            has_room = observation + nudge <= highest if np.shape(highest) == observation.shape else True
            observation = (observation + np.where(has_room, nudge, -nudge)).astype(observation.dtype)
        self._given.add(as_row(observation).tobytes())
        return observation

    # The outermost world, which is what the program sees.

    def reset(self, frame: FrameType, world: Any, options: dict[str, Any], result: Any) -> Any:
        self._unrecorded = None
        if self._lane and result is not None:
            self._lane.observation = self._number(result[0] if _is_pair(result) else result)
            last = self._lane.last_step
            if last:
                last.setdefault("reset_to", self._lane.observation)
        return result

    def step(self, frame: FrameType, call: Call, result: Any) -> Any:
        lane, layout = self._lane, call.layout
        if lane and call.world is not lane.world and not _is_a(call.world, ("gym.", "gymnasium.")):
            # An agent's own `step` may store `terminated` and return `done`. So it is no world.
            self._worlds._not_worlds.add(call.step)
            return result
        if lane is None or layout.reward is None:
            return result
        self._unrecorded = None
        self.world = self.world or _described(call, lane.world, frame)
        self.flags = [flag for flag in ("terminated", "truncated") if getattr(layout, flag) is not None]
        terminated = layout.terminated is not None and bool(result[layout.terminated])
        truncated = layout.truncated is not None and bool(result[layout.truncated])
        if layout.info is not None and result[layout.info].get("TimeLimit.truncated"):
            terminated, truncated = False, True
        action = as_row(call.action)
        reached = self._number(layout.next_state(result))
        step = {
            "time": next(self._clock),
            "lane": lane.number,
            "observation": lane.observation,
            "action": None if action is None else action.tolist(),
            "reward": float(result[layout.reward]),
            "next_observation": reached,
            "terminated": terminated,
            "truncated": truncated,
            "is_forced": lane.is_forced,
            **({} if lane.age else {"reset_to": reached}),  # The world has reset itself.
            "is_long": lane.plan == "long",
        }
        self.steps.append(step)
        lane.last_step = step
        if lane.observation != UNKNOWN:
            self.step_from[lane.observation] = step
        lane.observation = reached
        names = names_receiving(frame.f_code, frame.f_lasti)
        if len(names) > layout.reward:
            self._receiver = Receiver(step, frame, names[layout.reward], names[0])
        return result

    def _number(self, observation: Any) -> int:
        number, row = next(self._count), as_row(observation)
        if row is not None:
            self.size, key = row.size, row.tobytes()
            self.numbers[key] = UNKNOWN if key in self.numbers else number
        return number


@lru_cache(maxsize=None)
def _reward_names(code: CodeType) -> list[str]:
    return [name for name in (*code.co_varnames, *code.co_names) if _ONE_REWARD.fullmatch(name)]


def _is_a(world: Any, packages: tuple[str, ...]) -> bool:
    return any(kind.__module__.startswith(packages) for kind in type(world).__mro__)


def _is_pair(result: Any) -> bool:
    return isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)


def _described(call: Call, innermost: Any, frame: FrameType) -> dict[str, Any]:
    limits, layer = [], call.world
    while layer is not None and hasattr(layer, "__dict__"):
        limits.append(vars(layer).get("_max_episode_steps"))
        layer = vars(layer).get("env")
    is_gym = _is_a(call.world, ("gymnasium.",))
    actions = as_number(getattr(getattr(call.world, "action_space", None), "n", None))
    return {
        "name": getattr(getattr(call.world, "spec", None), "id", None) or type(innermost).__name__,
        "time_limit": min(map(int, filter(None, limits)), default=None),
        "actions": actions and int(actions),
        "tells_time_limits": call.layout.truncated is not None and not (is_gym and old_gym.interface.is_old),
        "is_gyms": type(innermost).__module__.startswith(("gym.", "gymnasium.")),
        "is_vector": hasattr(frame.f_locals.get("self"), "num_envs"),
        "may_terminate": call.layout.terminated is not None and _may_set(innermost, "terminated|done"),
        "may_truncate": _may_set(innermost, "truncated"),
    }


def _may_set(world: Any, flag: str) -> bool:
    """Whether the world's `step` ever gives such a variable another value than False."""
    with suppress(OSError, TypeError, AttributeError):
        source = inspect.getsource(world.step)
        return bool(re.search(rf"\b({flag})\b[\w, ]*=(?!=|\s*False\s*$)|return .*True", source, re.MULTILINE))
    return True
