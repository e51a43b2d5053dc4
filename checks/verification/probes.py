"""Scripted episodes, and the Gymnasium environment that plays them and records what the code does.

A script fixes states, rewards and endings; the code picks the actions. Any script could have come from
some MDP, so a right learner must make the right updates on it. States come in *rooms* of three that no
episode leaves, which makes one call to the code hold many short, separate runs. When the script is used
up, one-step episodes in a spare state absorb the rest of the code's budget.
"""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from random import Random
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from mdps.arrays import Floats
from mdps.errors import InputError
from mdps.oldcode import users_line

ROOM = 3
Model = dict[int, dict[int, list[tuple[float, int, float, bool]]]]


class Shape(NamedTuple):
    states: int
    actions: int

    @property
    def spare(self) -> int:
        return self.states - 2

    @property
    def terminal(self) -> int:
        return self.states - 1

    @property
    def rooms(self) -> int:
        return self.spare // ROOM


class Move(NamedTuple):
    """One scripted step. A tuple of rewards has one for each action."""

    state: int
    reward: float | tuple[float, ...]
    next_state: int
    terminated: bool = False
    truncated: bool = False


@dataclass(slots=True)
class Step:
    """One recorded step. Episodes and ticks count from 1; `next_action` is -1 at an episode's end."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool
    episode: int
    tick: int
    first_state: int
    next_action: int = -1
    following: "Step | None" = None


class SteppedPastEnd(BaseException):
    """Stops the code. Not an Exception, so that the code's own handlers let it through."""


def random_room(rng: Random, room: int, shape: Shape, length: int) -> list[Move]:
    """Episodes with self-loops, time limits and rewards of every sign; some end on a live state's index."""
    states = range(ROOM * room, ROOM * (room + 1))[: rng.choice((2, 3, 3))]
    scale, aliased = rng.choice((1, 1, 1, 100)), rng.random() < 0.2
    # A long room is mostly negative, so that some rows come to hold no zero.
    low, high = (-9, 3) if length > 20 else (-4, 6)
    moves, state, age = [], rng.choice(states), 0
    for left in range(length, 0, -1):
        reward = 0.0 if rng.random() < 0.1 else round(rng.uniform(low, high), 2) * scale
        next_state, age = rng.choice(states), age + 1
        ends = left == 1 or age == 6 or rng.random() < 0.3
        terminated = ends and rng.random() < 0.65
        # Gymnasium sets both flags when the last allowed step terminates.
        truncated = ends and (not terminated or rng.random() < 0.15)
        if terminated and not aliased:
            next_state = shape.terminal
        moves.append(Move(state, reward, next_state, terminated, truncated))
        state, age = (rng.choice(states), 0) if ends else (next_state, age)
    return moves


def tied_room(room: int, shape: Shape) -> list[Move]:
    """Two equal rewards, which make two different actions tie for the best, and a step that reads them."""
    state = ROOM * room
    return [*[Move(state, 2.0, shape.terminal, True)] * 2, Move(state + 1, 1.0, state, truncated=True)]


def random_script(rng: Random, shape: Shape) -> list[Move]:
    """Up to 100 short rooms, and one long one among them. That has state 0, which code can take for False."""
    rooms = list(range(1, min(shape.rooms, 100)))
    rooms.insert(len(rooms) // 2, 0)
    long = 0 if len(rooms) > 1 or rng.random() < 0.2 else None
    script = []
    for room in rooms:
        length = 200 if room == long else rng.choice((2, 3, 5, 7, 8, 9, 10))
        script += tied_room(room, shape) if room % 8 == 3 else random_room(rng, room, shape, length)
    return script


def policies(shape: Shape, *, sparse: bool = False) -> tuple[Floats, Floats]:
    """π and μ, which differ between the states of a room. A sparse π never takes one of its actions."""
    state, action = np.indices(shape)
    rank = (action + state % ROOM) % shape.actions
    policy = (1.0 + rank) ** 1.5 * ~(sparse & (rank == 0))
    behavior = 1.3 * shape.actions - rank
    return policy / policy.sum(axis=1, keepdims=True), behavior / behavior.sum(axis=1, keepdims=True)


def allowed(state: Any, action: Any) -> Any:
    """The action mask of a masked run, which differs between the states of a room."""
    return (state + action) % ROOM != 0


class ModelEnv(gym.Env[Any, Any]):
    """The attributes that tabular code reads from an environment."""

    P: Model

    def __init__(self, shape: Shape, seed: int = 0) -> None:
        self.observation_space = gym.spaces.Discrete(shape.states, seed=seed)
        self.action_space = gym.spaces.Discrete(shape.actions, seed=seed)
        self.nS = self.n_states = self.num_states = shape.states
        self.nA = self.n_actions = self.num_actions = shape.actions

    @property
    def env(self) -> Self:
        return self

    def render(self, *_: Any, **__: Any) -> None:
        """There is nothing to draw."""

    def another(self) -> "ModelEnv":
        """What `gym.make` or a deep copy gives. A model has no state, so it can be shared."""
        return self

    def __deepcopy__(self, _: object) -> "ModelEnv":
        return self.another()


class Recorder(ModelEnv):
    """Plays a script. With `old_gym`, `step` gives four values, and time limits are left out."""

    def __init__(self, shape: Shape, script: Sequence[Move], seed: int, old_gym: bool) -> None:
        super().__init__(shape, seed)
        self._shape, self._old_gym, self._moves = shape, old_gym, list(reversed(script))
        self._padding = Move(shape.spare, 0.0, shape.terminal, terminated=True)
        self._fresh, self._episode = False, 0
        self._seed: object = None
        self.steps: list[Step] = []
        self.seeds: list[object] = []  # one for each episode
        self.cuts: list[int] = []  # the lengths of episodes that the code left unfinished
        self.overran = False
        self._began = 0
        self.supply: Callable[[], ModelEnv] = super().another
        self.masked, self._everything = False, np.ones(shape.actions, dtype=np.int8)

    @cached_property
    def P(self) -> Model:  # type: ignore[override]
        """Only says which state is terminal: a learner has no use for the rest."""
        actions, end = range(self._shape.actions), self._shape.terminal
        return {s: {a: [(1.0, s, 0.0, s == end)] for a in actions} for s in range(self._shape.states)}

    @property
    def s(self) -> int:
        return self._upcoming().state if self._fresh or not self.steps else self.steps[-1].next_state

    def another(self) -> ModelEnv:
        return self.supply()

    def _upcoming(self) -> Move:
        return self._moves[-1] if self._moves else self._padding

    def seed(self, seed: object = None) -> None:
        self._seed = seed

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        last = self.steps[-1] if self.steps and not self._fresh else None
        if last and not (last.terminated or last.truncated):
            last.truncated = True
            self.cuts.append(last.tick - self._began)
            while self._moves and not any(self._moves.pop()[3:]):
                pass
        elif last and self._old_gym and not last.terminated:
            self.cuts.append(last.tick - self._began)
        self._fresh, self._seed = True, self._seed if seed is None else seed
        return self.s if self._old_gym else (self.s, self._info(self.s))

    def step(self, action: Any) -> Any:
        action, last = self._checked(action), self.steps[-1] if self.steps else None
        if self._fresh:
            move = self._moves.pop() if self._moves else self._padding
            self.seeds.append(self._seed)
            self._fresh, self._seed, self._episode, self._began = (
                False,
                None,
                self._episode + 1,
                len(self.steps),
            )
            first_state = move.state
        elif last is None:
            raise InputError("the code called step before reset")
        elif last.terminated:
            raise SteppedPastEnd(users_line(traceback.extract_stack()))
        else:
            if last.truncated:
                move = Move(last.next_state, 0.5, self._shape.terminal, terminated=True)
                last.truncated, self.overran = False, not self._old_gym
            else:
                move = self._moves.pop()
            last.next_action, first_state = action, last.first_state
        state, reward, next_state, terminated, truncated = move
        reward = reward[action] if isinstance(reward, tuple) else reward
        tick = len(self.steps) + 1
        step = Step(
            state, action, reward, next_state, terminated, truncated, self._episode, tick, first_state
        )
        self.steps.append(step)
        if last:
            last.following = step
        return self._outcome(next_state, reward, terminated, truncated)

    def _outcome(self, next_state: int, reward: float, terminated: bool, truncated: bool) -> Any:
        if self._old_gym:
            return next_state, reward, terminated, {}
        return next_state, reward, terminated, truncated, self._info(next_state)

    def _info(self, state: int) -> dict[str, Any]:
        mask = self._everything
        return {"action_mask": mask * allowed(state, np.arange(len(mask))) if self.masked else mask}

    def _checked(self, action: Any) -> int:
        index = action.item() if hasattr(action, "item") else action
        if not (isinstance(index, int | Integral) and 0 <= int(index) < self._shape.actions):
            raise InputError(
                f"the code took the action {action!r}, but the actions are 0 to {self._shape.actions - 1}"
            )
        return int(index)
