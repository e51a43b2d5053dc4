"""The MDP in motion, and what an agent sees of it when its actions land late."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from harness.core.arrays import Reals, Shape, Whole, shared
from harness.core.draws import Purpose, Sampler, Stream
from mdps.arrays import Floats
from mdps.model import MDP

NO_LIMIT = 2**62  # ticks; more than any run takes, and adding to it does not overflow

Observation: TypeAlias = tuple[int, float, float, bool, bool, int]
"""State, reward, discount, terminated, truncated, and the ticks that the world moved for."""


@dataclass(slots=True)
class World:
    """Makes one transition each time that it is told to."""

    outcomes: Sampler
    next_state: Whole  # stored as ~state when the outcome terminates
    reward: Reals
    starts: Sampler
    start_state: Whole
    width: Shape
    random: Shape  # 0 if every pair has one outcome, which is then stored under the pair and needs no draw
    time_limit: int
    draws: Stream
    state: int = 0
    moves_left: int = 0
    ticks: int = 1  # that a step lasts

    @classmethod
    def of(cls, mdp: MDP, time_limit: int | None, start: Floats) -> Self:
        starts, random = np.flatnonzero(start), np.diff(mdp.first).max() > 1
        outcomes = slice(None) if random else np.minimum(mdp.first[:-1], len(mdp.reward) - 1)
        return cls(
            Sampler.of(mdp.first, mdp.probability),
            shared(np.where(mdp.terminated, ~mdp.next_state, mdp.next_state)[outcomes], np.int32),
            shared(mdp.reward[outcomes], float),
            Sampler.of(np.array([0, len(starts)]), start[starts]),
            shared(starts, np.int32),
            mdp.n_actions,
            int(random),
            min(time_limit or NO_LIMIT, NO_LIMIT),
            Stream(Purpose.WORLD),
        )

    def reset(self) -> int:
        self.state = self.start_state[self.starts.sample(0, self.draws.draw())]
        self.moves_left = self.time_limit
        return self.state

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        """(next state, reward, terminated, truncated). Termination on the last move is not truncation."""
        pair = self.state * self.width + action
        outcome = self.outcomes.sample(pair, self.draws.draw()) if self.random else pair
        state = self.next_state[outcome]
        if state < 0:
            return ~state, self.reward[outcome], True, False
        self.state = state
        self.moves_left -= 1
        return state, self.reward[outcome], False, self.moves_left == 0


@dataclass(slots=True)
class Memory:
    """The last few actions chosen, as digits with the newest lowest: the one held, and those in flight.

    The numbering is that of `mdps.delayed`.
    """

    base: int
    length: int
    size: int  # base ** length
    all_idle: int
    seen: int  # 0 for an agent that sees the world's state alone
    digits: int = 0

    def clear(self) -> None:
        self.digits = self.all_idle

    def push(self, action: int) -> None:
        self.digits = (self.digits * self.base + action) % self.size

    def land(self, age: int) -> None:
        """The choice made `age` steps ago is now held, so it takes the place of all older ones."""
        if age < self.length and self.base > 1:
            place = self.base ** (age - 1)
            held = self.digits // place % self.base
            self.digits = self.digits % place + held * ((self.size - place) // (self.base - 1))

    def oldest(self) -> int:
        return self.digits * self.base // self.size

    def joint(self, state: int) -> int:
        return state * self.size + self.digits if self.seen else state


@dataclass(slots=True)
class Cycle:
    """A cycle's rewards, discounted by γ for each tick."""

    gamma: float
    reward: float = 0.0
    weight: float = 1.0

    def add(self, reward: float) -> None:
        self.reward += self.weight * reward
        self.weight *= self.gamma

    def take(self) -> float:
        reward, self.reward, self.weight = self.reward, 0.0, 1.0
        return reward
