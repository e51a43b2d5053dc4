"""What each phase costs, how late messages arrive, and whether the world waits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice, repeat
from numbers import Real
from typing import Any

import numpy as np

from harness.core.draws import SPAN, Sampler, blocks
from harness.orders import Order, Phase
from mdps.durations import MAX_TICKS, Ticks, distribution
from mdps.errors import InputError, require_count

DURATIONS = ("observe", "choose", "act", "update", "observation_delay", "action_delay")


def option_for(name: str) -> str:
    """What the command line and experiment files call a field of `Timing`."""
    return f"{name}_cost" if name in tuple(Phase) else name


@dataclass(frozen=True)
class Timing:
    """Durations in ticks. A draw from a distribution is rounded up, and a negative one counts as zero."""

    cycle: int | None = None
    """Ticks between observations in a real-time environment. None is a world that waits for the agent."""
    observe: Ticks = 0
    choose: Ticks = 0
    act: Ticks = 0
    update: Ticks = 0
    observation_delay: Ticks = 0
    action_delay: Ticks = 0
    idle: int | str = 0
    """The action held when an episode starts: an index, or a label."""
    blind: bool = False
    """The agent sees the world's state alone, and not the actions that are held or in flight."""
    queue: int | None = None
    """Run the learner as its own process, behind a queue of this many transitions."""
    sync: int = 1
    """With a queue, the actor's table is refreshed after this many updates."""

    def __post_init__(self) -> None:
        for name in DURATIONS:
            given = getattr(self, name)
            if isinstance(given, str) and given.strip().lstrip("-").isdecimal():
                object.__setattr__(self, name, given := int(given))
            called = option_for(name).replace("_", " ")
            if isinstance(given, Real):
                require_count(called, given, 0, MAX_TICKS)
            else:
                distribution(called, given)
        if self.cycle is not None:
            require_count("cycle", self.cycle, 1, MAX_TICKS)
        if self.queue is not None:
            require_count("queue", self.queue, 1, 10**7)
        if require_count("sync", self.sync) > 1 and self.queue is None:
            raise InputError(
                "sync refreshes the table of an actor whose learner runs apart, so it needs a queue"
            )
        if self.cycle is None and (self.blind or self.idle != 0):
            raise InputError("blind and idle apply to a real-time environment, so they need a cycle")

    @property
    def fixed(self) -> bool:
        return not any(map(self.is_random, DURATIONS))

    @property
    def needs_clock(self) -> bool:
        """Whether what is learned depends on the time of each event, and not just on their order."""
        return self.queue is not None or (self.cycle is not None and not self.fixed)

    def is_random(self, name: str) -> bool:
        return not isinstance(getattr(self, name), Real)

    def spent(self, order: Order) -> list[Phase]:
        """The phases whose cost the actor pays in each step."""
        apart = self.queue is not None or order.lag is None
        return [phase for phase in order.phases if not (apart and phase is Phase.UPDATE)]

    def typical(self, name: str) -> int:
        given = getattr(self, name)
        ticks: Any = given if isinstance(given, Real) else distribution(name, given).median()
        return max(0, math.ceil(float(ticks)))

    def sampler(self, name: str) -> Sampler:
        """Its items are numbers of ticks. That of a fixed duration is never drawn from."""
        return _sampler(name, getattr(self, name) if self.is_random(name) else None)

    def longest(self, name: str) -> int:
        """The most ticks that a draw can give."""
        return len(self.sampler(name).threshold) - 1 if self.is_random(name) else self.typical(name)

    def durations(self, name: str, key: int, repeats: int = 1) -> Callable[[], int] | None:
        """A source of successive durations, each the sum of `repeats` draws; None when they are all zero."""
        if not self.is_random(name):
            return repeat(repeats * self.typical(name)).__next__ if getattr(self, name) else None
        threshold = np.asarray(self.sampler(name).threshold)
        drawn = (threshold.searchsorted(block.astype(np.int64), side="right") for block in blocks(key))
        ticks = chain.from_iterable(block.tolist() for block in drawn)
        return ticks.__next__ if repeats == 1 else lambda: sum(islice(ticks, repeats))


@lru_cache(maxsize=64)
def _sampler(name: str, given: Ticks) -> Sampler:
    """A tail that is too unlikely for any draw to select is cut off."""
    chances = np.ones(1)
    if given is not None:
        frozen, longest = distribution(name, given), 1
        while longest < MAX_TICKS and frozen.sf(longest) * SPAN >= 1:
            longest = min(2 * longest, MAX_TICKS)
        at_most = np.maximum.accumulate(frozen.cdf(np.arange(longest)).clip(0, 1))
        chances = np.diff(at_most[(1 - at_most) * SPAN >= 1], prepend=0, append=1)
    return Sampler.of(np.array([0, len(chances)]), chances)
