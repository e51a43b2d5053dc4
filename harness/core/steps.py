"""One step of experience, and a store for those whose updates are still to come."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from harness.core.arrays import Reals, Whole

NO_ACTION = -1
_WHOLE, _REALS = 7, 2  # the fields of a step


class Step(NamedTuple):
    """What an update is made from. `next_action` is NO_ACTION after termination, or if not yet chosen."""

    state: int
    action: int
    reward: float
    discount: float
    next_state: int
    next_action: int
    terminated: bool
    truncated: bool
    ticks: int


def followed_by(step: Step, next_action: int) -> Step:
    state, action, reward, discount, next_state, _, terminated, truncated, ticks = step
    return Step(state, action, reward, discount, next_state, next_action, terminated, truncated, ticks)


@dataclass(slots=True)
class StepRing:
    """Up to `capacity` steps, oldest first, for compiled code."""

    capacity: int
    whole: Whole
    reals: Reals
    oldest: int = 0
    size: int = 0

    @classmethod
    def of(cls, capacity: int) -> Self:
        return cls(capacity, np.zeros(_WHOLE * capacity, np.int32), np.zeros(_REALS * capacity))  # type: ignore[arg-type]

    def count(self) -> int:
        return self.size

    def slot(self, place: int) -> int:
        slot = self.oldest + place
        return slot if slot < self.capacity else slot - self.capacity

    def append(self, step: Step) -> None:
        whole, reals, slot = self.whole, self.reals, self.slot(self.size)
        i, j = _WHOLE * slot, _REALS * slot
        whole[i], whole[i + 1], whole[i + 2] = step.state, step.action, step.next_state
        whole[i + 3], whole[i + 4], whole[i + 5] = step.next_action, step.terminated, step.truncated
        whole[i + 6], reals[j], reals[j + 1] = step.ticks, step.reward, step.discount
        self.size += 1

    def at(self, place: int) -> Step:
        whole, reals, slot = self.whole, self.reals, self.slot(place)
        i, j = _WHOLE * slot, _REALS * slot
        state, action, next_state, next_action = whole[i], whole[i + 1], whole[i + 2], whole[i + 3]
        terminated, truncated, ticks = whole[i + 4] > 0, whole[i + 5] > 0, whole[i + 6]
        return Step(
            state, action, reals[j], reals[j + 1], next_state, next_action, terminated, truncated, ticks
        )

    def pop_oldest(self) -> Step:
        step = self.at(0)
        self.oldest = self.slot(1)
        self.size -= 1
        return step

    def pop_newest(self) -> Step:
        self.size -= 1
        return self.at(self.size)


class StepDeque:
    """The same for Python, where a deque is faster and needs no capacity."""

    __slots__ = ("append", "at", "count", "pop_newest", "pop_oldest")

    def __init__(self, capacity: int = 0) -> None:
        steps: deque[Step] = deque()
        self.count, self.append, self.at = steps.__len__, steps.append, steps.__getitem__
        self.pop_oldest, self.pop_newest = steps.popleft, steps.pop


Steps: TypeAlias = StepRing | StepDeque
